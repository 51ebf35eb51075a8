import numpy as np
import pytest
from sklearn.datasets import make_blobs

from dask_wnn import ReorderingEnsembleClassifier, WNNClassifier


@pytest.fixture(scope="session")
def blobs():
    """600 rows of three classes that overlap a little, sorted by class."""
    centres = 3.5 * np.eye(3, 4)
    X, y = make_blobs(600, centers=centres, shuffle=False, random_state=0)
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def network():
    """Make a small network whose settings do not depend on the defaults."""

    def make(**parameters):
        small = {
            "hidden_layer_sizes": (12,),
            "max_iter": 4,
            "batch_size": 16,
            "learning_rate_init": 0.03,
            "weight_decay": 0.0,
            "dropout": 0.0,
            "early_stopping": False,
            "n_replicas": 1,
        }
        return WNNClassifier(**small | parameters)

    return make


@pytest.fixture(scope="session")
def ensemble(network):
    """Make a seeded ensemble, by default of three small networks."""

    def make(estimator=None, n_estimators=None, **parameters):
        if estimator is None:
            estimator = network()
        if n_estimators is None and not isinstance(estimator, list):
            n_estimators = 3
        parameters = {"random_state": 0} | parameters
        return ReorderingEnsembleClassifier(estimator, n_estimators, **parameters)

    return make
