from functools import partial

import numpy as np
import pytest

from dask_wnn import WNNClassifier, WNNRegressor

SMALL = {
    "hidden_layer_sizes": (16,),
    "learning_rate_init": 0.02,
    "batch_size": 32,
    "max_iter": 12,
    "weight_decay": 0.01,
    "dropout": 0.0,
    "early_stopping": False,
    "n_replicas": 1,
    "random_state": 0,
}


@pytest.fixture
def classifier():
    return partial(WNNClassifier, **SMALL)


@pytest.fixture
def regressor():
    return partial(WNNRegressor, **SMALL)


@pytest.fixture
def numbers():
    X = np.random.default_rng(0).normal(size=(600, 4))
    return X, 2 * X[:, 0] - X[:, 1] + np.sin(X[:, 2])
