from functools import partial

import numpy as np
import pandas as pd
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


@pytest.fixture(scope="session")
def classifier():
    return partial(WNNClassifier, **SMALL)


@pytest.fixture(scope="session")
def regressor():
    return partial(WNNRegressor, **SMALL)


@pytest.fixture
def numbers():
    """600 rows, whose target can only be learned if they stay paired."""
    X = np.random.default_rng(0).normal(size=(600, 4))
    return X, 2 * X[:, 0] - X[:, 1] + np.sin(X[:, 2])


@pytest.fixture
def mixed():
    """600 rows with gaps, whose target needs every column."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "flow": rng.normal(size=600).round(3),
            "site": rng.choice(["north", "south", "Zürich"], 600),
            "open": rng.random(600) < 0.5,
            "count": rng.integers(0, 40, 600),
        }
    )
    X.loc[::7, "flow"] = np.nan
    X.loc[::11, "site"] = None
    site = X["site"].map({"north": 1.0, "south": -1.0, "Zürich": 0.0}).fillna(2)
    return X, X["flow"].fillna(3) + site + 2 * X["open"] + X["count"] / 10
