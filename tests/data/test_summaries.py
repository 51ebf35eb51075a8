"""Summaries and predictions depend on the rows, not on their chunks, order or types."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from dask_wnn._data.dataset import Dataset, executor_for
from dask_wnn._data.schema import PIECE
from dask_wnn._data.summaries import summarise_data
from dask_wnn._model.objectives import Classification, Regression

TYPES = {
    "number": ["float64", "float32", "Float64", "double[pyarrow]", object],
    "word": ["string", "category", object],
    "flag": ["boolean", "bool[pyarrow]", "float32", object],
}
records = st.lists(
    st.tuples(
        st.none() | st.floats(width=32, allow_nan=False, allow_infinity=False),
        st.sampled_from([None, "a", "b", "é", "=1+1"]),
        st.none() | st.booleans(),
        st.integers(-3, 3),
    ),
    max_size=30,
).map(lambda rows: [(1.0, "a", True, 0), (2.0, "a", False, 1), *rows])
typings = st.fixed_dictionaries({k: st.sampled_from(v) for k, v in TYPES.items()})
cuts = st.lists(st.integers(0, 32), max_size=10).map(sorted)


def table(rows, types):
    frame = pd.DataFrame(rows, columns=[*TYPES, "y"], dtype=object)
    return frame[[*TYPES]].astype(types), frame["y"].to_numpy(int)


def chunked(X, cuts):
    parts = [X.iloc[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda i: parts[i], range(len(parts)), meta=X[:0])


def summary_of(X, y, kind, weights=None):
    with executor_for(X, y, n_jobs=1) as executor:
        data = Dataset(executor, X, y, weights)
        return summarise_data(data, kind)


@given(records, typings, typings, cuts, st.randoms())
def test_summaries_ignore_chunks_order_and_types(
    rows, types, other_types, cuts, random
):
    X, y = table(rows, types)
    other_X, other_y = table(random.sample(rows, len(rows)), other_types)
    expected = summary_of(X, y, Classification())
    found = summary_of(chunked(other_X, cuts), other_y, Classification())
    assert found.n_rows == len(rows)
    assert found.schema.layout == expected.schema.layout
    assert found.categories == expected.categories
    assert_equal(found.target, expected.target)
    for ours, theirs in zip(found.numbers, expected.numbers, strict=True):
        assert_array_equal(ours, theirs)
    assert_array_equal(found.numbers.missing, X[["number", "flag"]].isna().sum())
    assert found.numbers.high[0] == X["number"].astype("Float64").max()


@pytest.fixture(scope="module")
def model(regressor):
    rows = [(i / 4, "abé"[i % 3], i % 2 == 0, i % 5) for i in range(60)]
    types = {name: options[0] for name, options in TYPES.items()}
    return regressor().fit(*table([*rows, (None, None, None, 0)] * 2, types))


@given(records, typings, typings, cuts)
def test_predictions_ignore_chunks_and_types(model, rows, types, other_types, cuts):
    expected = model.predict(table(rows, types)[0])
    assert np.isfinite(expected).all()
    lazy = model.predict(chunked(table(rows, other_types)[0], cuts))
    assert_array_equal(lazy.compute(scheduler="synchronous"), expected)


def test_a_block_of_several_pieces_agrees_with_numpy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3 * PIECE // 50, 50))
    y, weights = 1e9 + rng.normal(size=len(X)), rng.integers(3, size=len(X))
    found, used = summary_of(X, y, Regression(), weights), weights > 0
    assert_array_equal(found.numbers.low, X[used].min(axis=0))
    assert_array_equal(
        found.numbers.rows,
        summary_of(X[used][::-1], y[used], Regression()).numbers.rows,
    )
    weight, mean, scatter = found.target.moments
    assert_allclose(mean - 1e9, np.average(y - 1e9, weights=weights), atol=1e-6)
    assert_allclose(scatter / weight, np.cov(y - 1e9, fweights=weights, ddof=0), 1e-6)
