import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
    train_test_split,
)

from dask_wnn import WNNClassifier, WNNRegressor, make_indexable

SMALL = {
    "hidden_layer_sizes": (8,),
    "learning_rate_init": 0.05,
    "batch_size": 8,
    "max_iter": 3,
    "early_stopping": False,
    "n_replicas": 1,
    "random_state": 0,
}
MODEL = WNNClassifier(**SMALL)
GRID = {"learning_rate_init": [1e-9, 0.05]}
FOLDS = StratifiedKFold(2, shuffle=True, random_state=0)
NUMBERS = np.random.default_rng(0).normal(size=(400, 2))
TABLE = pd.DataFrame(NUMBERS, columns=["a", "b"]).assign(
    word=pd.Categorical(np.tile(["on", "off"], 200)),
    y=np.where(NUMBERS.sum(axis=1) > 0, "up", "down"),
)


def view_of_frame(n_partitions=3):
    frame = dd.from_pandas(TABLE, n_partitions)
    return make_indexable(frame.drop(columns="y"), frame["y"])


INPUTS = {
    "memory": lambda: (NUMBERS, TABLE["y"]),
    "arrays": lambda: (
        da.from_array(NUMBERS, (200, 2)),
        da.from_array(TABLE["y"].to_numpy() == "up", 150),
    ),
    "view": view_of_frame,
}


def run_every_search(X, y, n_jobs):
    options = {"cv": FOLDS, "n_jobs": n_jobs, "error_score": "raise"}
    for search in (
        GridSearchCV(MODEL, GRID, scoring="roc_auc", **options),
        RandomizedSearchCV(MODEL, GRID, n_iter=2, random_state=0, **options),
        HalvingGridSearchCV(MODEL, GRID, factor=2, random_state=0, **options),
    ):
        search.fit(X, y)
        assert search.best_params_ == {"learning_rate_init": 0.05}
        assert search.best_score_ > 0.85
    return cross_validate(MODEL, X, y, **options)["test_score"]


@pytest.fixture(scope="module")
def worker_processes():
    """Stop the processes that ``n_jobs`` starts."""
    yield
    joblib.externals.loky.get_reusable_executor().shutdown()


@pytest.mark.parametrize("backend", ["sequential", "loky", "dask"])
@pytest.mark.parametrize("kind", INPUTS)
def test_searches_work_on_any_input_and_backend(kind, backend, request):
    X, y = INPUTS[kind]()
    expected = cross_validate(MODEL, X, y, cv=FOLDS)["test_score"]
    if backend != "sequential":
        request.getfixturevalue("client" if backend == "dask" else "worker_processes")
    with joblib.parallel_config(backend):
        scores = run_every_search(X, y, 1 if backend == "sequential" else 2)
    assert_array_equal(scores, expected)
    assert scores.min() > 0.85


@pytest.mark.parametrize("as_view", [False, True])
def test_persisted_data_in_other_processes_names_the_dask_backend(
    as_view, client, worker_processes
):
    X, y = da.from_array(NUMBERS, (200, 2)).persist(), TABLE["y"]
    X, y = make_indexable(X, y) if as_view else (X, y)
    search = GridSearchCV(MODEL, GRID, cv=2, n_jobs=2, error_score="raise")
    with pytest.raises(RuntimeError, match="joblib's Dask backend"):
        search.fit(X, y)
    with joblib.parallel_config("dask"):
        assert search.fit(X, y).best_score_ > 0.85


@given(st.lists(st.integers(-400, 399), max_size=30), st.integers(1, 7))
def test_a_view_gives_its_rows_in_the_order_asked_for(rows, n_partitions):
    view, expected = view_of_frame(n_partitions)[0], TABLE.drop(columns="y").iloc[rows]
    rows = np.array(rows, int)
    assert view[rows].shape == expected.shape
    pd.testing.assert_frame_equal(
        view[rows].compute(), expected, check_categorical=False
    )
    assert_array_equal(view[rows][::-2, [1]].compute()["b"], expected["b"].iloc[::-2])


def test_shuffled_folds_keep_labels_and_weights_with_their_rows():
    X = da.from_array(NUMBERS, (90, 1))
    X = X.map_blocks(np.copy, chunks=((np.nan,) * 5, (1, 1)))
    weights = np.arange(400) % 3
    y = np.where(weights, NUMBERS[:, 0], 1e6)  # A misplaced weight would show.
    view, y = make_indexable(X, y)
    found = cross_validate(
        WNNRegressor(**SMALL),
        view,
        y,
        cv=ShuffleSplit(2, test_size=0.3, random_state=0),
        params={"sample_weight": weights},
        return_estimator=True,
        return_indices=True,
    )
    for model, rows in zip(found["estimator"], found["indices"]["test"], strict=True):
        predicted = model.predict(NUMBERS[rows])
        assert_array_equal(model.predict(view[rows]), predicted)
        expected = r2_score(y[rows], predicted, sample_weight=weights[rows])
        assert model.score(view[rows], y[rows], weights[rows]) == pytest.approx(
            expected
        )
        assert expected > 0.95


def test_other_tools_take_a_view():
    X, y = view_of_frame()
    with pytest.raises(TypeError, match="takes positions"):
        X[["a", "b"]]
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, stratify=y, random_state=0
    )
    model = clone(MODEL).fit(X_train, y_train)
    assert model.feature_names_in_.tolist() == ["a", "b", "word"]
    assert model.score(X_test, y_test) > 0.85
    chances = cross_val_predict(MODEL, X, y, cv=FOLDS, method="predict_proba")
    assert_allclose(chances.sum(axis=1), 1)
    assert np.mean((chances[:, 1] > 0.5) == (y == "up")) > 0.85
    assert CalibratedClassifierCV(MODEL, cv=2).fit(X, y).score(X, y) > 0.85


def test_a_shuffled_fold_stays_distributed_and_costs_linear_tasks():
    model = clone(MODEL).set_params(max_iter=1)
    rows = np.random.default_rng(0).permutation(400)[:300]

    def results(n_partitions):
        (X, y), found = view_of_frame(n_partitions), []
        with Callback(posttask=lambda key, result, *_: found.append(result)):
            model.fit(X[rows], y.iloc[rows]).predict(X[rows])
        return found

    few, many = results(10), results(40)
    assert len(many) < 4.5 * len(few)
    assert max(len(part) for part in many if isinstance(part, pd.DataFrame)) == 10


def test_parquet_columns_stay_paired_in_a_view(tmp_path):
    dd.from_pandas(TABLE.assign(y=TABLE["a"]), 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    X, y = make_indexable(frame[["a"]], frame["y"])
    assert_array_equal(X[::-3].compute()["a"], y.iloc[::-3])


def test_rows_that_change_order_are_refused():
    frame = dd.from_pandas(TABLE, 2).map_partitions(lambda part: part.sample(frac=1))
    X, y = make_indexable(frame[["a", "b"]], frame["y"])
    with pytest.raises(RuntimeError, match="Persist the data"):
        clone(MODEL).fit(X, y)
    (frame,) = dask.persist(frame)
    X, y = make_indexable(frame[["a", "b"]], frame["y"])
    assert clone(MODEL).fit(X, y).score(X, y) > 0.85


def test_data_in_memory_passes_through_and_lengths_are_checked():
    X, y = make_indexable(NUMBERS, TABLE["y"])
    assert X is NUMBERS
    with pytest.raises(ValueError, match="X has 400 rows, but y has 399"):
        make_indexable(da.from_array(NUMBERS), y[1:])
