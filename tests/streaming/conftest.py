import numpy as np
import pandas as pd
import pytest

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
