"""Importing this gives every streamz stream ``wnn_learn`` and ``wnn_predict``."""

from .._streaming.learner import SlidingWindowLearner
from .._streaming.results import BatchResult
from ._nodes import wnn_learn, wnn_predict
from ._worker import Rejected

__all__ = [
    "BatchResult",
    "Rejected",
    "SlidingWindowLearner",
    "wnn_learn",
    "wnn_predict",
]
