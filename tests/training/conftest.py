import dask.array as da
import numpy as np
import pytest

from dask_wnn._training import shards


@pytest.fixture
def waves():
    """Rows of four numbers and a smooth target."""
    X = np.random.default_rng(0).normal(size=(2400, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


@pytest.fixture
def lazy(waves):
    X, y = waves
    return da.from_array(X, (200, 4)), da.from_array(y, 200)


@pytest.fixture
def small_shards(monkeypatch):
    """Make a little data take the way that gigabytes do."""
    monkeypatch.setattr(shards, "SHARD_BYTES", 5000)
