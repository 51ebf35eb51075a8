"""Importing this gives streamz ``wnn_learn``, ``wnn_predict`` and a Kafka source."""

from ._stream.kafka import wnn_from_kafka
from ._stream.learner import SlidingWindowLearner
from ._stream.nodes import wnn_learn, wnn_predict
from ._stream.results import BatchResult
from ._stream.worker import Rejected

__all__ = [
    "BatchResult",
    "Rejected",
    "SlidingWindowLearner",
    "wnn_from_kafka",
    "wnn_learn",
    "wnn_predict",
]
