"""X, y and weights stay paired by row, whatever holds them."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from dask_wnn._data.dataset import Dataset, executor_for

COLUMNS = list("abcd")


def unknown_chunks(values, rows):
    array = da.from_array(values, (rows, *values.shape[1:]))
    chunks = (np.nan,) * array.numblocks[0], *array.chunks[1:]
    return array.map_blocks(np.copy, chunks=chunks)


def as_dask_frame(values, rows):
    frame = pd.DataFrame(values) if values.ndim == 2 else pd.Series(values)
    return dd.from_pandas(frame, chunksize=rows)


CONTAINERS = {
    "numpy": lambda values, rows: values,
    "list": lambda values, rows: values.tolist(),
    "array": lambda values, rows: da.from_array(values, (rows, 1)[: values.ndim]),
    "unknown": unknown_chunks,
    "frame": as_dask_frame,
}
holders = st.tuples(st.sampled_from(sorted(CONTAINERS)), st.integers(3, 25))


def side_by_side(block):
    return np.column_stack([np.asarray(block.X), block.y, block.weights])


@given(holders, holders, holders)
def test_any_mix_of_containers_and_chunks_is_paired_by_row(X, y, weights):
    rows = np.arange(80.0).reshape(20, 4)
    parts = zip((X, y, weights), (rows[:, :2], rows[:, 2], rows[:, 3]), strict=True)
    data = [CONTAINERS[kind](values, size) for (kind, size), values in parts]
    with executor_for(*data, n_jobs=1) as executor:
        found = Dataset(executor, *data).reduce(side_by_side, lambda *p: np.vstack(p))
    assert_array_equal(found, rows)


@pytest.fixture
def parquet(tmp_path, numbers):
    """Six small files, each with its own index from 0, and columns not needed."""
    X, y = numbers
    frame = pd.DataFrame(X, columns=COLUMNS).assign(y=y, **dict.fromkeys("mnopq", 0.0))
    for i in range(6):
        part = frame.iloc[100 * i : 100 * i + 100]
        part.to_parquet(tmp_path / f"{i}.parquet", index=False)
    return dd.read_parquet(tmp_path)


def test_columns_of_one_parquet_frame_stay_paired(parquet, regressor, scheduler):
    X, y = parquet[COLUMNS], parquet["y"]
    model = regressor(max_iter=4).fit(X, y)
    parquet["p"] = model.predict(X)
    table = parquet.compute()
    assert_array_equal(table["p"], model.predict(table[COLUMNS]))
    assert model.score(X, y) == pytest.approx(r2_score(table["y"], table["p"]))
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    "step",
    [
        lambda frame: frame.shuffle("d", shuffle_method="disk"),
        lambda frame: frame.shuffle("d", shuffle_method="disk").query("c > 0"),
        lambda frame: frame.shuffle("d", ignore_index=True).fillna(0),
        lambda frame: frame.sort_values("y"),
        lambda frame: frame.sample(frac=0.8),
        lambda frame: frame[frame["c"] > 0].repartition(npartitions=4),
        lambda frame: frame.merge(frame[["d"]].assign(z=1), on="d"),
    ],
)
def test_columns_of_a_reordered_frame_stay_paired(parquet, step):
    frame = step(parquet)
    data = frame[["a", "b", "c"]], frame["y"] + 0, frame["a"].abs()
    with executor_for(*data, n_jobs=2) as executor:
        rows = Dataset(executor, *data).reduce(side_by_side, lambda *p: np.vstack(p))
    a, b, c, y, weights = rows.T
    assert len(rows) == len(frame)
    assert_allclose(y, 2 * a - b + np.sin(c))
    assert_array_equal(weights, abs(a))


def test_only_the_selected_columns_are_read(numbers, regressor):
    table = pd.DataFrame(numbers[0], columns=COLUMNS).assign(y=numbers[1])
    asked = set()

    def read(start, columns=None):
        asked.add(frozenset(columns or table))
        return table.iloc[start : start + 300][columns or table.columns]

    frame = dd.from_map(read, [0, 300], meta=table[:0])
    frame = frame[frame["b"] > 0]
    regressor(max_iter=1).fit(frame[["a"]], frame["y"])
    assert asked == {frozenset("aby")}


def test_empty_partitions_train_and_predict_no_rows(numbers, classifier):
    X, y = numbers
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=np.where(y > 0, "up", "down"))
    frame = dd.from_pandas(table.assign(row=range(600)), 4)
    frame = frame[frame["row"] >= 150]
    model = classifier().fit(frame[COLUMNS], frame["y"])
    assert model.score(frame[COLUMNS], frame["y"]) > 0.9
    for method in (model.predict, model.predict_proba):
        empty, full = (method(frame[COLUMNS]).partitions[i].compute() for i in (0, 1))
        assert (len(empty), empty.shape[1:]) == (0, full.shape[1:])
        assert np.all(empty.dtypes == full.dtypes)

    blocks = da.from_array(X, ((0, 400, 0, 200), 4))
    model = classifier().fit(blocks, y > 0)
    assert model.predict(blocks).blocks[0].compute().dtype == bool
    assert model.predict_proba(blocks).blocks[0].compute().shape == (0, 2)


@pytest.mark.parametrize("kind", ["numpy", "array", "unknown", "frame"])
def test_missing_or_unequal_rows_are_named(kind, numbers, classifier):
    X, y = numbers[0], numbers[1] > 0
    hold = CONTAINERS[kind]
    with pytest.raises(ValueError, match="X has 600, y has 599"):
        classifier().fit(hold(X, 200), hold(y[1:], 200))
    with pytest.raises(ValueError, match="sample_weight has 5"):
        classifier().fit(hold(X, 200), y, np.ones(5))
    with pytest.raises(ValueError, match="no rows"):
        classifier().fit(hold(X[:0], 200), hold(y[:0], 200))
    with pytest.raises(ValueError, match="only one class, True"):
        classifier().fit(hold(X, 200), hold(y | True, 200))


def test_chunks_that_lie_about_their_length_are_refused(numbers, regressor):
    X, y = (da.from_array(part, 200) for part in numbers)
    with pytest.raises(ValueError, match="differ from the declared chunks"):
        regressor().fit(X.map_blocks(lambda block: block[1:], dtype=float), y)


def test_pandas_objects_are_paired_by_position_not_index(numbers, regressor):
    X, y = numbers
    model = regressor().fit(pd.DataFrame(X), pd.Series(y, index=range(600)[::-1]))
    assert_array_equal(model.predict(X), regressor().fit(X, y).predict(X))


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda X: X.to_dict("records")]
)
def test_polars_arrow_and_records_give_the_same_model(convert, mixed, regressor):
    X, y = mixed
    model = regressor().fit(convert(X), pl.Series(y.to_numpy()))
    assert_array_equal(model.predict(convert(X)), regressor().fit(X, y).predict(X))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("weight", "cause"),
    [(-1.0, "negative"), (np.nan, "NaN"), (np.inf, "infinity"), (0.0, "zero")],
)
def test_bad_weights_are_named(weight, cause, lazy, numbers, regressor):
    X, y = numbers
    for weights in (weight, np.full(600, weight)):
        with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
            regressor().fit(da.from_array(X, 300) if lazy else X, y, weights)


def test_containers_that_are_not_tables_are_refused(numbers, regressor):
    X, y = numbers
    with pytest.raises(TypeError, match="Expected a Dask array or DataFrame"):
        regressor().fit(dask.delayed(X), y)
    with pytest.raises(ValueError, match="got a LazyFrame"):
        regressor().fit(pl.LazyFrame(X), y)
    with pytest.raises(ValueError, match="Expected 2D array"):
        regressor().fit(as_dask_frame(y, 300), y)


@pytest.mark.parametrize("y_from", ["memory", "another reading"])
def test_rows_that_change_partners_are_refused(y_from, numbers, regressor):
    table = pd.DataFrame(numbers[0], columns=COLUMNS).assign(y=numbers[1])
    frame = dd.from_pandas(table, 3).map_partitions(lambda part: part.sample(frac=1))
    X = frame[COLUMNS]
    y = frame["y"].compute() if y_from == "memory" else frame["y"].to_dask_array()
    with pytest.raises(ValueError, match="persist their source"):
        regressor().fit(X, y)
    assert regressor().fit(X, frame["y"]).score(X, frame["y"]) > 0.95


def test_idle_columns_do_not_hide_rows_that_change_partners(numbers, regressor):
    table = pd.DataFrame(np.insert(numbers[0][:, :3], [0, 1, 2], 0.0, axis=1))
    X = dd.from_pandas(table, 3).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(ValueError, match="persist their source"):
        regressor().fit(X, numbers[1])


def test_values_that_are_drawn_afresh_at_each_reading_still_train(numbers, regressor):
    X, y = numbers
    noisy = da.from_array(X, (300, 4)).map_blocks(lambda x: np.random.normal(x, 1e-3))
    assert regressor().fit(noisy, y).score(X, y) > 0.95
