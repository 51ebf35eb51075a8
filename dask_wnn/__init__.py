"""Wavelet neural networks as scikit-learn estimators, on Dask and streamz."""

from ._estimators.classifier import WNNClassifier
from ._estimators.regressor import WNNRegressor
from ._streaming.learner import SlidingWindowLearner
from .ensemble.classifier import ReorderingEnsembleClassifier
from .feature_selection import TStatisticSelector
from .model_selection import make_indexable
from .persistence import load, save

__all__ = [
    "ReorderingEnsembleClassifier",
    "SlidingWindowLearner",
    "TStatisticSelector",
    "WNNClassifier",
    "WNNRegressor",
    "load",
    "make_indexable",
    "save",
]
