"""Importing this gives every streamz stream ``wnn_learn`` and ``wnn_predict``."""

from ._stream.learner import SlidingWindowLearner
from ._stream.nodes import wnn_learn, wnn_predict
from ._stream.results import BatchResult
from ._stream.worker import Rejected

__all__ = [
    "BatchResult",
    "Rejected",
    "SlidingWindowLearner",
    "wnn_learn",
    "wnn_predict",
]
