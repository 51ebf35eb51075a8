"""Columns are read by value, whatever their type."""

import datetime
import decimal
import io
import unicodedata

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numba.core import event
from numpy.testing import assert_array_equal
from sklearn.metrics import r2_score

from tests.data.schemas import infer

RETYPINGS = {
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype({"site": "category"}),
    "reordered categories": lambda X: X.astype(
        {"site": pd.CategoricalDtype(["unused", "south", "Zürich", "north"])}
    ),
    "dictionary": lambda X: X.astype(
        {"site": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}
    ),
    "string_view": lambda X: X.assign(
        site=pd.arrays.ArrowExtensionArray(pa.array(X["site"]).cast(pa.string_view()))
    ),
    "records": lambda X: X.to_dict("records"),
    "bytes": lambda X: X.assign(site=X["site"].astype(object).str.encode("utf-8")),
    "decimals": lambda X: X.assign(count=X["count"].map(decimal.Decimal)),
    "sparse": lambda X: X.astype({"count": pd.SparseDtype(int, 0)}),
    "stray spaces": lambda X: X.assign(site=" " + X["site"].fillna("") + "\xa0"),
    "decomposed accents": lambda X: X.replace(
        "Zürich", unicodedata.normalize("NFD", "Zürich")
    ),
}


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_the_same_values_in_other_types_give_the_same_model(retype, mixed, regressor):
    X, y = mixed
    model = regressor().fit(X, y)
    assert model.score(X, y) > 0.95
    assert_array_equal(model.predict(retype(X)), model.predict(X))
    assert_array_equal(regressor().fit(retype(X), y).predict(X), model.predict(X))


def test_numbers_that_arrive_as_text_are_parsed_at_predict(mixed, regressor):
    X, y = mixed
    model = regressor().fit(X, y)
    text = X.map(lambda value: " " if pd.isna(value) else f" {value}")
    text["open"] = text["open"].str.upper()
    assert_array_equal(model.predict(text), model.predict(X))
    with pytest.raises(ValueError, match=r"Column 'count'.*'many'"):
        model.predict(X.assign(count="many"))


def test_numeric_codes_match_as_integers_floats_or_text(regressor):
    codes = pd.DataFrame({"code": np.arange(300) % 3})
    model = regressor().fit(codes.astype("category"), codes["code"] % 2)
    expected = model.predict(codes)
    assert r2_score(codes["code"] % 2, expected) > 0.95
    for X in (codes.astype(float), codes.astype(str), codes.astype(float).astype(str)):
        assert_array_equal(model.predict(X), expected)


def test_categories_may_differ_in_each_partition(mixed, regressor):
    X, y = mixed
    order = X["site"].sort_values().index
    X, y = X.loc[order].reset_index(drop=True), y[order].to_numpy()
    lazy = dd.from_pandas(X, 5).astype({"site": "category"})
    model = regressor().fit(lazy, y)
    assert model.score(X, y) > 0.95
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_unseen_categories_and_gaps_give_finite_predictions(mixed, regressor):
    X, y = mixed
    model = regressor().fit(X, y)
    odd = X.assign(site="Atlantis", count=pd.NA, open=None)
    assert (
        y.min() - 2 < model.predict(odd).min() < model.predict(odd).max() < y.max() + 2
    )


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_being_missing_can_be_learned(gap, numbers, classifier):
    missing = numbers[0][:, 1] > 0.5
    X = numbers[0][:, :1].astype(object)
    X[missing] = gap
    assert classifier().fit(X, missing).score(X, missing) > 0.98


def test_masked_cells_are_missing(numbers, regressor):
    X, y = numbers
    model = regressor().fit(X, y)
    masked = np.ma.masked_greater(X, 1)
    assert_array_equal(model.predict(masked), model.predict(masked.filled(np.nan)))


@pytest.mark.parametrize("hold", [lambda X: X, lambda X: dd.from_pandas(X, 3)])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused_by_column(hold, value, mixed, regressor):
    X, y = mixed
    model = regressor(max_iter=1).fit(X, y)
    X.loc[500, "flow"] = value
    for call in (regressor().fit, model.partial_fit, model.score):
        with pytest.raises(ValueError, match="Column 'flow' of X holds infinity"):
            call(hold(X), y)


DATES = {
    "naive": lambda dates: dates,
    "nanoseconds": lambda dates: dates.dt.as_unit("ns"),
    "objects": lambda dates: dates.dt.date,
    "arrow": lambda dates: dates.astype("timestamp[ms][pyarrow]"),
    "arrow days": lambda dates: dates.astype(pd.ArrowDtype(pa.date32())),
}


@pytest.mark.parametrize("retype", DATES.values(), ids=DATES)
def test_dates_are_used_as_numbers(retype, regressor):
    days = np.arange(400.0)
    dates = pd.Series(pd.date_range("2020-01-01", periods=400)).mask(days == 7)
    X = pd.DataFrame({"day": retype(dates)})
    model = regressor().fit(X, days)
    assert model.score(X, days) > 0.95
    for same in (dates, dates.dt.strftime("%Y-%m-%d")):
        assert_array_equal(model.predict(same.to_frame("day")), model.predict(X))
    with pytest.raises(ValueError, match=r"Column 'day'.*dates, but now holds"):
        model.predict(pd.DataFrame({"day": days}))


def test_dates_and_durations_become_seconds():
    X = pd.DataFrame(
        {
            "at": [datetime.datetime(1970, 1, 2), None],
            "for": pd.to_timedelta(["90s", None]),
        }
    )
    assert_array_equal(infer(X).read(X).numbers, [[86400, 90], [np.nan] * 2])


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.arange(3000) * 1j, "[Cc]omplex"),
        ([[i] for i in range(3000)], "must be a string or a number"),
        (pd.arrays.ArrowExtensionArray(pa.array([[1]] * 3000)), "a string or a number"),
        ([f"{i},5" for i in range(3000)], "text such as '0,5'"),
    ],
)
def test_unusable_columns_are_refused_by_name(column, cause, regressor):
    X = pd.DataFrame({"fine": 1.0, "odd": column})
    with pytest.raises((TypeError, ValueError), match=cause) as error:
        regressor().fit(X, np.arange(3000))
    assert "'odd'" in str(error.value)


@pytest.mark.parametrize("hold", [lambda X: X, lambda X: dd.from_pandas(X, 3)])
def test_other_columns_are_refused_at_the_call(hold, mixed, regressor):
    X, y = mixed
    model = regressor(max_iter=1).fit(X, y)
    cases = {
        r"same order.*\n.*'flow'": X.iloc[:, ::-1],
        "now missing:\n- site": X.drop(columns="site"),
        "unseen at fit time:\n- extra": X.assign(extra=1),
    }
    for cause, other in cases.items():
        with pytest.raises(ValueError, match=cause):
            model.predict(hold(other))
        with pytest.raises(ValueError, match=cause):
            model.score(hold(other), y)


def test_ambiguous_column_names_are_refused(numbers, regressor):
    X, y = numbers
    with pytest.raises(ValueError, match=r"repeats the column names \['a'\]"):
        regressor().fit(pd.DataFrame(X, columns=list("abca")), y)
    with pytest.raises(TypeError, match="mixes text and other column names"):
        regressor().fit(pd.DataFrame(X, columns=["a", 1, 2, 3]), y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("gap", ["", "NA"])
def test_csv_files_give_the_model_of_the_clean_frame(
    encoding, gap, tmp_path, mixed, regressor
):
    X, y = mixed
    padded = X.assign(site=" " + X["site"] + " ", y=y.round(6))
    path = tmp_path / "table.csv"
    padded.to_csv(
        path, index=False, na_rep=gap, encoding=encoding, lineterminator="\r\n"
    )
    expected = regressor().fit(X, y.round(6)).predict(X)
    for frame in (pd.read_csv(path), dd.read_csv(path)):
        model = regressor().fit(frame.drop(columns="y"), frame["y"])
        assert_array_equal(model.predict(X), expected)
    blocks = dd.read_csv(path, blocksize=4000).drop(columns="y")
    assert_array_equal(model.predict(blocks).compute(), expected)


def test_parquet_from_other_writers_is_read_by_value(tmp_path, regressor):
    def rows(start):
        days = range(start, start + 100)
        return {
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in days],
            "price": [decimal.Decimal(i % 50) / 4 for i in days],
            "paid": [None if start and i % 3 == 0 else i % 2 == 0 for i in days],
            "items": [None if start and i % 5 == 0 else i % 7 for i in days],
        }

    for start in (0, 100):  # Only the second file has gaps.
        pq.write_table(pa.table(rows(start)), tmp_path / f"{start}.parquet")
    lazy, X = dd.read_parquet(tmp_path), pd.read_parquet(tmp_path)
    model = regressor().fit(lazy, np.arange(200))
    assert model.score(X, np.arange(200)) > 0.95
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_partitions_in_which_a_column_is_all_missing(mixed, regressor):
    X, y = mixed
    X = X.astype({"open": object})
    X.loc[:199, ["flow", "site", "open"]] = None
    texts = [X.iloc[i : i + 200].to_csv(index=False) for i in (0, 200, 400)]
    parts = [pd.read_csv(io.StringIO(text)) for text in texts]
    assert parts[0]["site"].dtype == float
    lazy = dd.from_map(
        lambda i: parts[i], range(3), meta=parts[1], enforce_metadata=False
    )
    model = regressor().fit(lazy, y)
    assert model.score(X[200:], y[200:]) > 0.8
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_object_columns_of_a_dask_array_are_told_apart(mixed, regressor):
    X, y = mixed
    X = X.to_numpy(object)
    model = regressor().fit(da.from_array(X, (600, 2)), y)
    assert_array_equal(model.predict(X), regressor().fit(X, y).predict(X))


def with_spike(X):
    X = X.copy()
    X[3, 0] = 1e6
    return X


HARMLESS = {
    "constant column": lambda X: np.column_stack([X, np.full(len(X), 5.0)]),
    "empty column": lambda X: np.column_stack([X, np.full(len(X), np.nan)]),
    "huge noise column": lambda X: X * [1, 1, 1, 1e4],
    "spike": with_spike,
    "far from zero": lambda X: 1.7e9 + 300 * X,
    "tiny": lambda X: 1e-30 * X,
    "huge": lambda X: 1e200 * X,
}


@pytest.mark.parametrize("spoil", HARMLESS.values(), ids=HARMLESS)
def test_awkward_scales_cost_no_accuracy(spoil, numbers, regressor):
    X, y = numbers
    clean, spoiled = (
        regressor().fit(rows[:400], y[:400]).score(rows[400:], y[400:])
        for rows in (X, spoil(X))
    )
    assert spoiled > max(0.97, clean - 0.02)


def unaligned(X):
    copy = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    copy[:] = X
    return copy


def test_any_memory_layout_works_unmodified_and_uncompiled(
    tmp_path, numbers, regressor
):
    X, y = np.round(10 * abs(numbers[0])), numbers[1]
    expected = regressor(max_iter=2).fit(X, y).predict(X)
    np.save(tmp_path / "X.npy", X)
    layouts = [
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        unaligned(X),
        *(X.astype(kind) for kind in (">f8", "f4", "f2", "i8", "u1", np.longdouble)),
    ]
    y.flags.writeable = False
    with event.install_recorder("numba:compile") as compiled:
        for layout in layouts:
            found = regressor(max_iter=2).fit(layout, y).predict(layout)
            assert_array_equal(found, expected)
            assert_array_equal(layout, X)
    assert not compiled.buffer


def test_arrow_ids_with_a_gap_are_not_rounded(regressor):
    ids = [2**60, 2**60 + 1] * 50
    X, y = pd.DataFrame({"id": pd.Categorical(ids)}), np.arange(100) % 2
    model = regressor().fit(X, y)
    found = model.predict(pa.table({"id": [*ids[:2], None]}))
    assert found[0] != found[1]
    assert_array_equal(found[:2], model.predict(X[:3])[:2])


@pytest.mark.parametrize("n_rows", [1, 50, 5000])
def test_an_arrow_dictionary_of_times_keeps_its_zone(regressor, n_rows):
    times = pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo").repeat(2500)
    X = pd.DataFrame({"day": pd.Categorical(times)})
    model = regressor().fit(X, times.day)
    table = pa.table({"day": pa.array(times[-n_rows:]).dictionary_encode()})
    for given in table, table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(model.predict(given), model.predict(X[-n_rows:]))
