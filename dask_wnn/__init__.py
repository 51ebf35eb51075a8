"""Wavelet neural networks as scikit-learn estimators, on Dask and streamz."""

from ._ensemble.classifier import ReorderingEnsembleClassifier
from ._estimators.classifier import WNNClassifier
from ._estimators.regressor import WNNRegressor
from ._stream.learner import SlidingWindowLearner
from .export import to_onnx
from .feature_selection import TStatisticSelector
from .model_selection import make_indexable
from .persistence import load, save

__version__ = "0.2.0"
__all__ = [
    "ReorderingEnsembleClassifier",
    "SlidingWindowLearner",
    "TStatisticSelector",
    "WNNClassifier",
    "WNNRegressor",
    "load",
    "make_indexable",
    "save",
    "to_onnx",
]
