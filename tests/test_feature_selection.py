import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import ttest_ind
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from dask_wnn import TStatisticSelector, WNNClassifier, load, make_indexable, save


def make_data(n_rows=120, n_columns=20, n_classes=2, seed=0):
    """Columns 3 and 7 tell class 1 from the rest; the rows are sorted by class."""
    rng = np.random.default_rng(seed)
    y = np.sort(np.arange(n_rows) % n_classes)
    X = rng.normal(size=(n_rows, n_columns)) * (1 + y[:, None] / 4)
    X[y == 1, 3] += 5
    X[y == 1, 7] -= 5
    return X, y


def named(X):
    return pd.DataFrame(X).add_prefix("g")


def welch(X, y):
    tests = [
        ttest_ind(X[y == c], X[y != c], equal_var=False, nan_policy="omit")
        for c in np.unique(y)
    ]
    return np.array([t.statistic for t in tests]), np.array([t.pvalue for t in tests])


@estimator_checks.parametrize_with_checks([TStatisticSelector(k=2)])
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_passes_the_checks_of_feature_names(name):
    getattr(estimator_checks, name)("TStatisticSelector", TStatisticSelector(k=2))


@given(
    n_classes=st.integers(2, 5),
    n_rows=st.integers(60, 150),
    chunk=st.integers(7, 200),
    order=st.sampled_from("CF"),
    dtype=st.sampled_from(["float32", "float64"]),
    missing=st.sampled_from([0, 0.1]),
)
def test_matches_scipy(n_classes, n_rows, chunk, order, dtype, missing):
    rng = np.random.default_rng(n_rows)
    X, y = make_data(n_rows, 19, n_classes)
    X[rng.random(X.shape) < missing] = np.nan
    rows = rng.permutation(n_rows)
    X, y = np.array(X[rows], dtype, order=order), y[rows]
    t, p = welch(X.astype(float), y)
    for given_X in X, da.from_array(X, chunks=(chunk, 10)):
        selector = TStatisticSelector().fit(given_X, y)
        assert_allclose(selector.statistics_, t, atol=1e-10)
        assert_allclose(selector.scores_, abs(t).max(axis=0), atol=1e-10)
        assert_allclose(selector.pvalues_, p[abs(t).argmax(axis=0), range(19)])


def test_matches_scipy_on_data_that_is_read_in_pieces():
    X, y = make_data(300, 4200)
    expected = ttest_ind(X[y == 1], X[y == 0], equal_var=False).statistic
    assert_allclose(TStatisticSelector().fit(X, y).statistics_[1], expected, atol=1e-10)


def test_sorted_and_empty_partitions_give_the_in_memory_result(scheduler):
    X, y = make_data(n_classes=3)
    frame = named(X).assign(label=np.array(["a", "b", "c"])[y])
    lazy = dd.from_pandas(frame, npartitions=12)
    lazy = lazy.map_partitions(lambda part: part[part.index >= 10])
    selector = TStatisticSelector(k=2).fit(lazy.drop(columns="label"), lazy["label"])
    assert_allclose(selector.statistics_, welch(X[10:], y[10:])[0])
    assert selector.classes_.tolist() == ["a", "b", "c"]
    assert selector.get_feature_names_out().tolist() == ["g3", "g7"]


def test_fit_reads_each_block_once_and_transform_reads_none():
    X, y = make_data()
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    lazy = da.from_array(X, chunks=(30, -1)).map_blocks(read, meta=X[:0])
    with dask.config.set(scheduler="synchronous"):
        selected = TStatisticSelector(k=2).fit_transform(lazy, y)
        assert reads == [30] * 4
        assert_array_equal(selected.compute(), X[:, [3, 7]])


@pytest.mark.parametrize("frame", [False, True])
def test_a_pipeline_stays_lazy(frame):
    X, y = make_data()
    lazy = dd.from_pandas(named(X), npartitions=3) if frame else da.from_array(X, 40)
    network = WNNClassifier((8,), max_iter=30, batch_size=16, random_state=0)
    model = make_pipeline(TStatisticSelector(k=2), network).fit(lazy, y)
    predictions = model.predict(lazy)
    assert dask.is_dask_collection(predictions)
    assert_array_equal(predictions.compute(), model.predict(lazy.compute()))
    assert model.score(lazy, y) > 0.95
    assert cross_val_score(model, *make_indexable(lazy, y), cv=2).min() > 0.9


def test_large_offsets_and_spikes_cost_no_precision():
    X, y = make_data(n_classes=3)
    X = X.round(2) * 100
    X[0, 5] = 1e12  # The rest of class 0 must not be found by subtraction.
    far = TStatisticSelector().fit(da.from_array(X + 1.7e9, chunks=25), y)
    assert_allclose(far.statistics_, welch(X, y)[0], atol=1e-6)


def test_constant_and_empty_columns_come_last_and_a_perfect_one_first():
    X, y = make_data()
    X[:, 0], X[:, 1], X[:, 19] = 0.1, np.nan, 0.1 + y
    selector = TStatisticSelector(k=18).fit(da.from_array(X, chunks=25), y)
    assert selector.scores_[[0, 1, 19]].tolist() == [0, 0, np.inf]
    assert_array_equal(selector.pvalues_[[0, 1, 19]], [np.nan, np.nan, 0])
    assert selector.get_support(indices=True).tolist() == list(range(2, 20))
    assert selector.set_params(k=1).get_feature_names_out().tolist() == ["x19"]


def test_a_class_of_one_row_is_only_ever_part_of_the_rest():
    X, y = make_data()
    y[0] = 2
    selector = TStatisticSelector(k=2).fit(X, y)
    assert np.isnan(selector.statistics_[2]).all()
    assert selector.get_support(indices=True).tolist() == [3, 7]


def test_nullable_boolean_and_date_columns_are_tested_as_numbers():
    X, y = make_data()
    X = np.column_stack([X[:, 3].round(), X[:, 7] > 0, X[:, 1].round()])
    X[5, 0] = np.nan
    frame = pd.DataFrame(
        {
            "count": pd.array(X[:, 0]).astype("Int64"),
            "flag": X[:, 1] > 0,
            "day": pd.to_datetime(X[:, 2], unit="D"),
        }
    )
    selector = TStatisticSelector(k="all").fit(frame, y)
    assert_allclose(selector.statistics_, welch(X, y)[0])
    pd.testing.assert_frame_equal(selector.transform(frame), frame)


def test_inverse_transform_puts_columns_back():
    X, y = make_data()
    selector = TStatisticSelector(k=2).fit(X, y)
    expected = X * np.isin(range(20), [3, 7])
    assert_array_equal(selector.inverse_transform(X[:, [3, 7]]), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(g2=np.inf), y), "'g2' of X holds infinity"),
        (lambda X, y: (X.assign(g2="liver"), y), "'g2' of X holds text"),
        (lambda X, y: (X[:0], y[:0]), "no rows"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers"),
        (lambda X, y: (X, y * 0), "one class"),
        (lambda X, y: (X, y + 0.5), "continuous"),
        (lambda X, y: (X, np.arange(len(y))), "No column can be tested"),
        (lambda X, y: (X, np.column_stack([y, y])), "several columns"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(spoil, message):
    X, y = make_data()
    selector = TStatisticSelector(k=2).fit(named(X), y)
    with pytest.raises((ValueError, TypeError), match=message):
        selector.fit(*spoil(named(X), y))
    assert selector.get_feature_names_out().tolist() == ["g3", "g7"]


@pytest.mark.parametrize("k", [0, -1, 2.5, "best", None])
def test_a_bad_k_is_refused(k):
    with pytest.raises(ValueError, match="'k' parameter"):
        TStatisticSelector(k).fit(*make_data())


def test_other_lazy_columns_are_refused_at_the_call():
    X, y = make_data()
    selector = TStatisticSelector(k=2).fit(named(X), y)
    with pytest.raises(ValueError, match="g0"):
        selector.transform(dd.from_pandas(named(X).drop(columns="g0"), npartitions=2))


def test_survives_saving_and_pickling(tmp_path):
    X, y = make_data()
    selector = TStatisticSelector(k=2).fit(named(X), np.array(["no", "yes"])[y])
    save(selector, tmp_path / "selector.wnn")
    for twin in load(tmp_path / "selector.wnn"), pickle.loads(pickle.dumps(selector)):
        assert_array_equal(twin.pvalues_, selector.pvalues_)
        assert twin.transform(named(X)).columns.tolist() == ["g3", "g7"]


def test_pandas_output_names_an_array_and_leaves_a_dask_frame_lazy():
    X, y = make_data()
    selector = TStatisticSelector(k=2).set_output(transform="pandas")
    assert selector.fit_transform(X, y).columns.tolist() == ["x3", "x7"]
    selected = selector.fit_transform(dd.from_pandas(named(X), 3), y)
    pd.testing.assert_frame_equal(selected.compute(), named(X)[["g3", "g7"]])


def test_a_sparse_matrix_is_tested_like_its_dense_form():
    X, y = make_data()
    X[X < 0.5], X[4, 3] = 0, np.nan
    expected = TStatisticSelector(k=2).fit(X, y)
    for matrix in csr_array(X), da.from_array(X, (50, -1)).map_blocks(csr_array):
        selector = TStatisticSelector(k=2).fit(matrix, y)
        assert_allclose(selector.statistics_, expected.statistics_, atol=1e-5)
        (selected,) = dask.compute(selector.transform(matrix))
        assert_array_equal(selected.toarray(), expected.transform(X))
