"""Dates give the parts of the calendar that vary, as pandas reads them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNRegressor
from dask_wnn._data.containers import as_features
from dask_wnn._model.sources import Source
from tests.model.conftest import encode, inputs


def random_times(n_rows, start, days, seed=0):
    seconds = np.random.default_rng(seed).integers(days * 86_400, size=n_rows)
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kathmandu"])
def test_the_parts_are_those_of_local_time(zone):
    def frame(times):
        return (times.dt.tz_localize("UTC").dt.tz_convert(zone)).to_frame("at")

    encoder, _ = encode(frame(random_times(3000, "2019-01-01", 1000)))
    X = frame(random_times(20_000, "1950-01-01", 50_000))
    found, at = inputs(encoder, X), X["at"].dt
    expected = {
        "hour": at.hour + 1,
        "weekday": at.day_of_week + 1,
        "day of month": at.day,
        "month": at.month,
        "day of year": 31 * (at.month - 1) + at.day,
    }
    for part, values in expected.items():
        assert_array_equal(found[Source(0, "calendar", part)], values)
    angle = 2 * np.pi * (at.hour * 3600 + at.minute * 60 + at.second) / 86_400
    assert_allclose(
        found[Source(0, "calendar", "day", 86_400)], np.sin(angle), atol=1e-5
    )
    assert_allclose(
        found[Source(0, "calendar", "day", -86_400)], np.cos(angle), atol=1e-5
    )


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        ("min", 600, set()),
        ("h", 100, {"day", "hour"}),
        ("D", 20, {"week", "weekday"}),
        ("W", 60, {"year", "day of month", "date"}),
        ("MS", 48, {"year", "month"}),
        ("YS", 30, set()),
    ],
)
def test_only_parts_that_vary_and_recur_are_used(step, count, parts):
    dates = pd.date_range("2001-01-01", periods=count, freq=step).repeat(40)
    encoder, _ = encode(pd.DataFrame({"at": dates}))
    found = {source.part for source in encoder.sources} - {""}
    assert found - {"date"} == parts - {"date"}


def test_missing_and_sentinel_dates_do_not_widen_the_span():
    times = random_times(2000, "2020-01-06", 5).astype("M8[s]")
    times[:300], times[300:600] = pd.NaT, np.datetime64("9999-12-31")
    encoder, _ = encode(times.to_frame("at"))
    assert {source.part for source in encoder.sources} == {"", "day", "hour"}
    found = inputs(encoder, times[:1].to_frame("at"))
    assert [source.role for source, value in found.items() if value[0]] == ["missing"]


def test_a_weekly_and_daily_pattern_holds_for_later_dates():
    at = random_times(4000, "2021-01-01", 300).sort_values()
    X, y = at.to_frame("at"), (at.dt.day_of_week == 2) + np.sin(at.dt.hour / 4)
    model = WNNRegressor((32,), max_iter=20, random_state=0).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.95


@pytest.mark.parametrize(
    "zones",
    [["America/Chicago"], ["Europe/Oslo"], ["Asia/Kathmandu", "America/Lima", "UTC"]],
)
@pytest.mark.parametrize(
    "hold",
    [lambda X: X, lambda X: X.to_dict("records"), lambda X: dd.from_pandas(X, 4)],
)
def test_times_written_with_several_offsets_keep_the_hour_on_their_clock(zones, hold):
    moments = random_times(1500, "2021-01-01", 500).sort_values().dt.tz_localize("UTC")
    times = [t.tz_convert(zones[i % len(zones)]) for i, t in enumerate(moments)]
    X = pd.DataFrame({"at": [t.isoformat() for t in times]})
    hours = np.array([t.hour for t in times])
    model = WNNRegressor((8,), max_iter=1, random_state=0).fit(hold(X), hours)
    for rows in slice(None), slice(1), slice(200, 201):
        for given in X[rows], X[rows].to_dict("records"):
            found = inputs(model._model.encoder, as_features(given))
            assert_array_equal(found[Source(0, "calendar", "hour")], hours[rows] + 1)
