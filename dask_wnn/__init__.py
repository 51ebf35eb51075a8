"""Wavelet neural networks as scikit-learn estimators, on Dask and streamz."""

from ._estimators.classifier import WNNClassifier
from ._estimators.regressor import WNNRegressor
from ._streaming.learner import SlidingWindowLearner
from .model_selection import make_indexable
from .persistence import load, save

__all__ = [
    "SlidingWindowLearner",
    "WNNClassifier",
    "WNNRegressor",
    "load",
    "make_indexable",
    "save",
]
