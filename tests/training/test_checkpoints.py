import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from dask_wnn import WNNRegressor
from dask_wnn._io import archive
from tests.conftest import AfterEachPass

PARAMETERS = {"hidden_layer_sizes": (8,), "max_iter": 10, "n_replicas": 3}
DYING_DRIVER = f"""
import os, signal, sys
import dask.array as da, numpy as np
from dask_wnn import WNNRegressor
from tests.conftest import AfterEachPass

def die(number):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)

X, y = np.load(sys.argv[1]).values()
model = WNNRegressor(**{PARAMETERS}, checkpoint=sys.argv[2], random_state=0)
model.set_callbacks(AfterEachPass(die))
model.fit(da.from_array(X, (200, 4)), da.from_array(y, 200))
"""


@pytest.fixture
def made():
    """An entry for each pass that ``counted`` estimators make."""
    return []


def counted(model, made):
    return model.set_callbacks(AfterEachPass(made.append))


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_a_killed_driver_resumes_on_a_cluster(waves, lazy, tmp_path, client, made):
    data, directory = tmp_path / "data.npz", tmp_path / "checkpoints"
    np.savez(data, *waves)
    ended = subprocess.run([sys.executable, "-c", DYING_DRIVER, data, directory])
    assert ended.returncode == -signal.SIGKILL

    resumed = WNNRegressor(**PARAMETERS, checkpoint=directory, random_state=0)
    counted(resumed, made).fit(*lazy)
    assert len(made) == 6
    unbroken = WNNRegressor(**PARAMETERS, random_state=0).fit(*lazy)
    assert resumed.loss_curve_ == unbroken.loss_curve_
    assert_array_equal(resumed.predict(waves[0]), unbroken.predict(waves[0]))


@pytest.mark.parametrize("early_stopping", [False, True, "auto"])
def test_a_fit_without_a_seed_resumes_with_the_one_it_drew(
    early_stopping, waves, tmp_path, made
):
    def interrupt(number):
        made.append(number)
        if number == 2:
            raise KeyboardInterrupt

    X, y = waves[0][:1500], waves[1][:1500]
    model = WNNRegressor(**PARAMETERS, early_stopping=early_stopping)
    with pytest.raises(KeyboardInterrupt):
        model.set_callbacks(AfterEachPass(interrupt))
        model.set_params(checkpoint=tmp_path).fit(X, y)
    resumed = counted(model, made).fit(X, y).predict(X)
    assert_array_equal(model.fit(X, y).predict(X), resumed)
    assert len(made) == 10
    (file,) = tmp_path.iterdir()
    model.set_params(checkpoint=None, random_state=archive.read(file)["seed"])
    assert_array_equal(model.fit(X, y).predict(X), resumed)


def test_other_data_or_parameters_neither_use_nor_touch_it(waves, tmp_path, made):
    def fit(X, y, weights=None, **changes):
        model = WNNRegressor((8,), max_iter=1, checkpoint=tmp_path, random_state=0)
        counted(model, made).set_params(**changes).fit(X, y, weights)

    X, y = waves
    fit(X, y)
    first, nudged = contents(tmp_path), X.copy()
    nudged[1234, 2] += 1e-6
    others = [(nudged, y), (X, -y), (X[::-1], y[::-1]), (X, y, np.arange(len(y)))]
    for data in others:
        fit(*data)
    changes = {"random_state": 1, "activation": "tanh", "scaling": None, "dropout": 0.1}
    for name, value in changes.items():
        fit(X, y, **{name: value})
    fit(X, y, n_jobs=2)  # This one cannot change the model.
    assert len(made) == len(contents(tmp_path)) == 9
    assert first.items() < contents(tmp_path).items()


def test_a_parallel_search_shares_the_directory(waves, tmp_path):
    def scores(checkpoint, n_jobs):
        model = WNNRegressor(**PARAMETERS, checkpoint=checkpoint, random_state=0)
        search = GridSearchCV(model, {"dropout": [0.0, 0.2]}, cv=2, n_jobs=n_jobs)
        return search.fit(*waves).cv_results_["mean_test_score"].tolist()

    assert scores(tmp_path, 2) == scores(None, 1) == scores(tmp_path, 1)
    assert len(contents(tmp_path)) == 2 * 2 + 1


@pytest.mark.parametrize("last", [1, 4])
def test_a_blend_resumes_in_its_trials_or_after_them(waves, tmp_path, made, last):
    def interrupt(number):
        if number == last:
            raise KeyboardInterrupt

    X, y = waves[0][:300], waves[1][:300]
    model = WNNRegressor(max_iter=3, random_state=0)
    expected = model.fit(X, y).predict(X)
    model.set_params(checkpoint=tmp_path).set_callbacks(AfterEachPass(interrupt))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert_array_equal(counted(model, made).fit(X, y).predict(X), expected)
    assert len(made) == 5 - last
