import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from streamz import RefCounter

from dask_wnn import SlidingWindowLearner, WNNClassifier


@pytest.fixture
def batches():
    """Make (X, y) batches of two classes, or of a quantity, that follow one rule."""

    def make(n_batches=6, size=40, quantity=False, seed=0):
        X = np.random.default_rng(seed).normal(size=(n_batches, size, 3))
        y = X[..., 0] + np.sin(2 * X[..., 1])
        return list(zip(X, y if quantity else (y > 0).astype(int), strict=True))

    return make


@pytest.fixture
def frames(batches):
    """Make frames with a text column, and text labels in the column "y"."""

    def make(n_batches=6, size=40):
        return [
            pd.DataFrame({"a": X[:, 0], "b": X[:, 1]}).assign(
                kind=np.where(X[:, 2] > 0, "up", "down"), y=np.where(y, "yes", "no")
            )
            for X, y in batches(n_batches, size)
        ]

    return make


@pytest.fixture
def new_learner():
    def make(**parameters):
        return SlidingWindowLearner(WNNClassifier(random_state=0), **parameters)

    return make


@pytest.fixture
def assert_alike():
    """Require two learners to have exactly the same model and record."""

    def check(one, other):
        pd.testing.assert_frame_equal(one.history_, other.history_, check_exact=True)
        for ours, theirs in zip(
            one.estimator_.coefs_, other.estimator_.coefs_, strict=True
        ):
            np.testing.assert_array_equal(ours, theirs)

    return check


class _Watch(RefCounter):
    """A counter that calls back at once, and so shows what had happened by then."""

    def __init__(self, callback):
        super().__init__(cb=callback, loop=self)

    def add_callback(self, callback):
        callback()


@pytest.fixture(scope="session")
def watch():
    """Make metadata that calls ``function(*arguments)`` when it is acknowledged."""
    return lambda *call: [{"ref": _Watch(partial(*call))}]


class Broker:
    """librdkafka's mock cluster, on the loopback address."""

    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self.producer.list_topics(timeout=30).brokers.values()
        assert broker.host == "127.0.0.1"
        self.address = f"{broker.host}:{broker.port}"
        self.settings = {"bootstrap.servers": self.address, "group.id": "dask-wnn"}

    def produce(self, messages, partition=0):
        for message in messages:
            value = json.dumps(message) if isinstance(message, dict) else message
            self.producer.produce("rows", value, partition=partition)
        assert self.producer.flush(30) == 0

    def committed(self, partition=0):
        consumer = Consumer(self.settings)
        (found,) = consumer.committed([TopicPartition("rows", partition)], timeout=30)
        consumer.close()
        return max(found.offset, 0)


@pytest.fixture
def broker():
    return Broker()
