"""Target statistics tell what other rows know, and nothing of a row's own target."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dask_wnn._model.encoder import MAX_MEANS
from dask_wnn._model.objectives import Classification
from dask_wnn._model.sources import Source
from dask_wnn._model.target_statistics import cross_fit, merge_tallies, tally
from tests.model.conftest import encode, inputs

MEAN = Source(0, "statistic")


def shops(n_rows=6000, n_shops=600, spread=0.5):
    rng = np.random.default_rng(0)
    shop = (n_shops * rng.random(n_rows) ** 2).astype(int)
    effects = rng.normal(0, spread, n_shops)[shop]
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop]})
    return X, effects + rng.normal(size=n_rows), effects


def fitted(encoder, rows, source=MEAN):
    filled = cross_fit(encoder, tally(encoder, rows), rows)
    return filled.dense[:, encoder.positions[source]]


def test_the_shrinkage_is_that_of_the_true_prior():
    X, y, _ = shops()
    encoder, rows = encode(X, y)
    found = inputs(encoder.with_statistics(tally(encoder, rows)), X)[MEAN]
    groups = pd.Series(y - y.mean()).groupby(X.shop)
    count = groups.transform("size")
    best = groups.transform("sum") / (count + 1 / 0.5**2) * (count > 1)
    assert_allclose(2 * np.sinh(found / 2) * 0.5, best, atol=0.12)


def test_a_rows_statistic_ignores_its_own_fold():
    X, y, effects = shops()
    encoder, rows = encode(X, y)
    found = fitted(encoder, rows)
    assert np.corrcoef(found, effects)[0, 1] > 0.7
    assert abs(np.corrcoef(found, y - effects)[0, 1]) < 0.05


def test_a_useless_column_fades_even_if_rows_are_repeated():
    X, y, _ = shops(spread=0)
    encoder, rows = encode(X, y)
    assert fitted(encoder, rows[np.arange(len(y)).repeat(5)]).std() < 0.3


def test_tallies_of_parts_merge_into_that_of_the_whole():
    X, y, _ = shops()
    encoder, rows = encode(X, y, np.random.default_rng(1).exponential(size=len(y)))
    parts = [tally(encoder, rows[a:b]) for a, b in [(0, 9), (9, 9), (9, 6000)]]
    merged = cross_fit(encoder, merge_tallies(*parts), rows)
    assert_allclose(merged.dense[:, 0], fitted(encoder, rows), atol=1e-5)


def test_rows_outside_the_subset_and_rows_without_weight_say_nothing():
    X, y, _ = shops()
    used = np.arange(len(y)) % 3 > 0
    encoder, rows = encode(X, y, np.where(used, 1, 1e-12))
    (light,), (chosen,) = (
        tally(encoder, rows, subset).statistics for subset in (None, used)
    )
    assert np.corrcoef(light.table[:300, 0], chosen.table[:300, 0])[0, 1] > 0.999


def test_an_unseen_value_gets_the_average():
    X, y, _ = shops()
    encoder, rows = encode(X, y)
    encoder = encoder.with_statistics(tally(encoder, rows))
    found = inputs(encoder, pd.DataFrame({"shop": ["new", "s0"]}))
    assert [values[0] for values in found.values()] == [0, 0, 0]
    assert found[Source(0, "count")][1] > 1


def test_a_column_that_is_the_groups_has_no_statistic():
    X, y, _ = shops()
    encoder, rows = encode(X, y)
    rows = replace(rows, folds=(pd.factorize(X.shop)[0] % 256).astype(np.uint8))
    (statistic,) = tally(encoder, rows).statistics
    assert not statistic.table[:, 0].any()


@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_classes_take_a_bounded_width_and_stay_apart(n_classes):
    y = np.random.default_rng(0).integers(n_classes, size=8000)
    X = pd.DataFrame({"code": [f"{label} {i % 9}" for i, label in enumerate(y)]})
    encoder, rows = encode(X, y, task=Classification())
    found = inputs(encoder.with_statistics(tally(encoder, rows)), X)
    means = np.array([v for source, v in found.items() if source.role == "statistic"])
    assert len(means) == (1 if n_classes == 2 else min(n_classes, MAX_MEANS))
    assert len(np.unique(means.round(1), axis=1).T) >= 0.9 * n_classes


def test_a_days_statistic_holds_its_own_effect_but_no_trend_or_weekday():
    rng = np.random.default_rng(0)
    day, shocks = rng.integers(400, size=20_000), rng.normal(size=400)
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})
    regular = day / 40 + 5 * (day % 7 == 0)
    encoder, rows = encode(X, regular + shocks[day] + rng.normal(size=len(day)))
    found = fitted(encoder, rows, Source(0, "statistic", "date"))
    assert np.corrcoef(found, shocks[day])[0, 1] > 0.85
    assert abs(np.corrcoef(found, regular)[0, 1]) < 0.1


@pytest.mark.parametrize("step", [1, 0.05, 250])
def test_a_numbers_statistic_holds_each_values_own_effect_but_no_smooth_one(step):
    rng = np.random.default_rng(0)
    code, effects = rng.integers(300, size=9000), rng.normal(size=300)
    X = np.c_[1000 + step * code, rng.normal(size=9000), rng.integers(300, size=9000)]
    smooth = 3 * np.sin(code / 40) + X[:, 2] / 100
    encoder, rows = encode(X, smooth + effects[code] + rng.normal(size=9000))
    found = inputs(encoder.with_statistics(tally(encoder, rows)), X.astype(np.float32))
    assert np.corrcoef(found[MEAN], effects[code])[0, 1] > 0.9
    assert abs(np.corrcoef(found[MEAN], smooth)[0, 1]) < 0.1
    assert Source(1, "statistic") not in found
    assert not found[Source(2, "statistic")].any()
