"""A column's kind follows from all its values, however they were saved or cut."""

import datetime
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn._data.containers import as_features
from dask_wnn._data.schema import Schema
from tests.data.schemas import infer

N = 300
WHOLE = np.arange(N) * 37 - 500
FRACTIONS = WHOLE / 8
SECONDS = 1_500_000_000 + 86_400 * np.arange(N) + 60 * np.arange(N)
DAYS = SECONDS // 86_400 * 86_400
CLOCK = 60 * np.arange(N) * 4
MOMENTS = pd.to_datetime(SECONDS, unit="s")
ZONED = MOMENTS.tz_localize("UTC").tz_convert("Asia/Tokyo")
TIMES = pd.to_datetime(CLOCK, unit="s")
SPANS = pd.to_timedelta(SECONDS, "s")


def arrow(values, kind):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


def objects(values):
    return pd.Series(list(values), dtype=object)


def frame(column):
    return pd.DataFrame({"x": column})


QUANTITIES = {
    "decimals as text": (FRACTIONS.astype(str), "number", FRACTIONS),
    "exponents": ([f"{v:.6e}" for v in FRACTIONS], "number", FRACTIONS),
    "signs and spaces": ([f" {v:+} " for v in FRACTIONS], "number", FRACTIONS),
    "whole numbers as text": (WHOLE.astype(str), "number", WHOLE),
    "wide digits": (["１２.５"] * N, "number", [12.5] * N),
    "bytes": (objects(FRACTIONS.astype("S")), "number", FRACTIONS),
    "Decimal": (objects(map(Decimal, FRACTIONS)), "number", FRACTIONS),
    "truths": (["TRUE", "false", "True"] * 100, "number", [1, 0, 1] * 100),
    "ISO": (MOMENTS.strftime("%Y-%m-%dT%H:%M:%S"), "date", SECONDS),
    "year first": (MOMENTS.strftime("%Y/%m/%d"), "date", DAYS),
    "month names": (MOMENTS.strftime("%d-%b-%Y"), "date", DAYS),
    "in words": (MOMENTS.strftime("%B %d, %Y %I:%M %p"), "date", SECONDS),
    "offsets": (ZONED.astype(str), "date", SECONDS),
    "Z": (MOMENTS.strftime("%Y-%m-%dT%H:%M:%SZ"), "date", SECONDS),
    "zoned": (ZONED, "date", SECONDS),
    "zoned objects": (objects(ZONED.to_pydatetime()), "date", SECONDS),
    "date objects": (MOMENTS.date, "date", DAYS),
    "periods": (MOMENTS.to_period("D"), "date", DAYS),
    "Arrow nanoseconds": (arrow(MOMENTS, pa.timestamp("ns")), "date", SECONDS),
    "Arrow zoned": (arrow(ZONED, pa.timestamp("ns", "Asia/Tokyo")), "date", SECONDS),
    "Arrow days": (arrow(MOMENTS.date, pa.date32()), "date", DAYS),
    "time objects": (TIMES.time, "time", CLOCK),
    "clock": (TIMES.strftime("%H:%M"), "time", CLOCK),
    "twelve hours": (TIMES.strftime("%I:%M:%S %p"), "time", CLOCK),
    "Arrow times": (arrow(TIMES.time, pa.time64("ns")), "time", CLOCK),
    "durations": (SPANS, "duration", SECONDS),
    "durations as text": (SPANS.astype(str), "duration", SECONDS),
    "Arrow durations": (arrow(SPANS, pa.duration("ns")), "duration", SECONDS),
    "string_view": (
        arrow(WHOLE.astype(str).tolist(), pa.string_view()),
        "number",
        WHOLE,
    ),
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_quantities_are_read_alike_in_bulk_and_row_by_row(name):
    column, kind, expected = QUANTITIES[name]
    X = frame(column)
    schema = infer(X)
    assert schema.kinds == infer(X[:40]).kinds == (kind,)
    assert_allclose(schema.read(X).numbers[:, 0], expected, rtol=1e-12)
    for few in X[:3], as_features(X[:3].to_dict("records")):
        assert_allclose(schema.read(few).numbers[:, 0], expected[:3], rtol=1e-12)


@pytest.mark.parametrize("gap", ["", " ", "n/a", "?", "NULL", "-", None, np.nan, pd.NA])
def test_placeholders_among_numbers_are_missing(gap):
    X = frame(objects([gap, *FRACTIONS.astype(str)]))
    schema = infer(X)
    assert (schema.kinds, schema.categorical) == (("number",), [])
    assert_array_equal(schema.read(X).numbers[:, 0], [np.nan, *FRACTIONS])


@pytest.mark.parametrize(
    "column",
    [
        [f"{v:05}" for v in range(N)],
        [*FRACTIONS.astype(str), "refused"],
        objects([*FRACTIONS, "refused"]),
        ["1.1", "1.10", "1.2"],
        [*MOMENTS.strftime("%Y-%m-%d"), "never"],
    ],
    ids=["codes", "a word", "a word among objects", "versions", "a word among dates"],
)
def test_what_may_be_amounts_or_labels_is_read_as_both(column):
    schema = infer(frame(column))
    assert schema.numeric == schema.categorical == [0]
    keys = schema.read(frame(column)).keys
    assert len(set(keys.texts[keys.codes[:, 0]])) == len(column)


LABELS = {
    "hexadecimal": [f"{v * 2654435761 % 2**32:08x}" for v in range(N)],
    "seats": [f"{v // 10}{'ABCDEFGHJK'[v % 10]}" for v in range(N)],
    "addresses": [f"10.0.{v // 7}.{v % 256}" for v in range(N)],
    "postcodes": [f"{1000 + v} {chr(65 + v % 26)}{chr(65 + v % 7)}" for v in range(N)],
    "seasons": [f"{v}-{(v + 1) % 100:02}" for v in range(1950, 1999)],
    "names": [f"Ann{v} Lee" for v in range(N)],
    "stars": ["*" * (1 + v % 5) for v in range(N)],
    "few terms": ["36 months", "60 months"] * 50,
    "few sentences": ["I do not agree at all", "I agree to some extent"] * 50,
    "declared": pd.Categorical([f"${v}" for v in range(N)]),
}


@pytest.mark.parametrize("name", LABELS)
def test_labels_are_categories(name):
    assert infer(frame(LABELS[name])).kinds == ("category",)


def test_all_unclear_columns_are_refused_in_one_error():
    X = pd.DataFrame(
        {
            "price": [f"${v}" for v in range(N)],
            "opened": MOMENTS.strftime("%m/%d/%Y"),
            "share": [f"{v / 3:.1f}%" for v in range(N)],
            "comma": [f"{v},5" for v in range(N)],
            "thousands": [f"{v * 5:,}" for v in range(N)],
            "load": [f"{v} kg" for v in range(N)],
            "speed": [f"{v}mph" for v in range(N)],
            "length": [f"{v // 60}h {v % 60}m" for v in range(N)],
            "log": ZONED.strftime("%d/%b/%Y:%H:%M:%S %z"),
            "ctime": MOMENTS.strftime("%a %b %d %H:%M:%S %Y"),
            "lakhs": [f"1,{v % 90 + 10},{v + 100}" for v in range(N)],
            "quoted": [f"'{v / 8}'" for v in range(N)],
            "rent": [f"${v} per month" for v in range(N)],
            "place": [f"({v / 8}, -{v / 4})" for v in range(N)],
            "file": MOMENTS.strftime("%Y-%m-%d_%H-%M-%S"),
            "short year": MOMENTS.strftime("%d-%b-%y"),
            "zones": [*ZONED[1:].astype(str), "2020-01-01 10:00"],
            "mixture": objects([*MOMENTS[1:], 1.5]),
        }
    )
    with pytest.raises(ValueError, match="to_numeric") as error:
        infer(X.assign(fine=1.0))
    assert all(f"Column {name!r}" in str(error.value) for name in X)
    assert "'fine'" not in str(error.value)


@pytest.mark.parametrize("rows", [slice(1), slice(None)])
def test_zoned_and_naive_times_do_not_mix(rows):
    zoned, naive = frame(ZONED), frame(MOMENTS)
    assert infer(zoned).zones == ("Asia/Tokyo",)
    assert infer(frame(ZONED.astype(str))).zones == ("+09:00",)
    assert infer(naive).zones == (None,)
    for first, later in (zoned, naive), (naive, zoned), (naive, zoned.astype(str)):
        with pytest.raises(ValueError, match=r"Column 'x'.*time zone"):
            infer(first).read(later[rows])
    elsewhere = frame(ZONED.tz_convert("America/Lima"))[rows]
    assert_array_equal(infer(zoned).read(elsewhere).numbers[:, 0], SECONDS[rows])


cells = st.sampled_from(
    [None, "", "n/a", "7", "007", "1.5", "true", "red", "2024-01-01", "10:30"]
)


@given(st.lists(cells, min_size=1, max_size=12), st.integers(1, 5))
def test_neither_order_nor_cuts_change_the_evidence(values, size):
    X = frame(objects(values))
    blank, backwards = Schema.blank(X), X[::-1]
    profiles = blank.profiles
    for start in range(0, len(X), size):
        profiles = blank.source(backwards[start : start + size]).add_to(profiles)
    assert blank.with_profiles(profiles) == infer(X)


def test_partitions_that_alone_suggest_other_kinds_give_the_kinds_of_all(regressor):
    X = pd.DataFrame(
        {
            "late": [None] * 200 + ["a", "b"] * 50,
            "amount": [*WHOLE[:200].astype(str), *FRACTIONS[200:].astype(str)],
            "item": [f"{v} kg" for v in range(100)] + [f"i{v}" for v in range(200)],
            "never": None,
        }
    )
    whole = regressor(max_iter=1).fit(X, WHOLE).columns_
    assert whole["kind"].tolist() == ["category", "number", "category", "undecided"]
    assert_allclose(whole["missing"], [2 / 3, 0, 0, 1])
    assert whole["values"]["late"] == 3
    lazy = regressor(max_iter=1).fit(dd.from_pandas(X, 3), WHOLE).columns_
    pd.testing.assert_frame_equal(lazy, whole)


def test_partitions_that_agree_are_read_twice_in_all(regressor):
    reads = []

    def read(i):
        reads.append(i)
        return frame(FRACTIONS[i::3].astype(str)).assign(site=["a", "b"] * 50)

    with dask.config.set(scheduler="synchronous"):
        X = dd.from_map(read, range(3), meta=read(0))
        y = X["x"].astype(float)
        reads.clear()
        regressor(max_iter=1).fit(X, y)
    assert sorted(reads) == [0, 0, 1, 1, 2, 2]


def test_dates_before_and_after_pandas_nanoseconds_are_read():
    days = [datetime.date(1500, 1, 1), datetime.date(9999, 12, 31)] * 100
    expected = [86_400 * (day - datetime.date(1970, 1, 1)).days for day in days]
    for X in frame(days), frame([*map(str, days)]):
        assert_array_equal(infer(X).read(X).numbers[:, 0], expected)
