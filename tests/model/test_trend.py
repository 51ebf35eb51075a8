"""Beyond its data a model carries a steady trend on, and is otherwise calm."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNRegressor, load, save
from dask_wnn._data.dataset import make_block
from dask_wnn._model.trend import with_trends

X = np.random.default_rng(0).uniform(0, 100, (800, 1))
NOISE = np.random.default_rng(1).normal(0, 2, 800)


def fit(X, y, **params):
    model = WNNRegressor((32, 32), max_iter=60, random_state=0, **params).fit(X, y)
    encoder = model._model.encoder
    found = with_trends(model._model, encoder.rows(make_block(X, y)))
    model._fit = replace(model._fit, model=found)
    return model


@pytest.fixture(scope="module")
def line():
    return fit(X, X[:, 0] + NOISE)


def test_a_line_goes_on_both_ways(line):
    far = np.array([-500.0, -50, 130, 400, 1000])
    assert_allclose(line.predict(far[:, None]), far, rtol=0.05)


def test_an_outlier_is_predicted_like_the_nearest_edge(line):
    assert_allclose(line.predict([[1e9], [-1e300]]), [100, 0], atol=4)


def test_predictions_within_the_range_are_the_networks_own(line):
    encoder = replace(line._model.encoder, extrapolation=None)
    plain, table = replace(line._model, encoder=encoder), encoder.schema.read(X)
    assert_array_equal(
        plain.predict(encoder.inputs(table), "predictions"), line.predict(X)
    )


def test_a_trend_is_saved(line, tmp_path):
    save(line, tmp_path / "line.wnn")
    assert load(tmp_path / "line.wnn").predict([[400]]) == line.predict([[400]])


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: 50 * np.sin(x / 8),
        lambda x: x.clip(max=60),
        lambda x: 50 * (x > 50),
        np.zeros_like,
    ],
    ids=["wave", "plateau", "step", "noise"],
)
def test_without_a_steady_trend_predictions_stay_at_the_edge(curve):
    edge, far = fit(X, curve(X[:, 0]) + NOISE).predict([[100], [400]])
    assert far == pytest.approx(edge, abs=10)


def test_a_late_plateau_leaves_little_of_a_trend():
    edge, far = fit(X, X[:, 0].clip(max=88) + NOISE).predict([[100], [200]])
    assert abs(far - edge) < 15  # The whole slope would add 100.


def test_sentinels_and_gaps_take_no_part_in_a_trend():
    marked, y = X.copy(), X[:, 0] + NOISE
    marked[:200], marked[200:300], y[:300] = -999, np.nan, 20
    found = fit(marked, y).predict([[-999], [np.nan], [-200], [300]])
    assert_allclose(found, [20, 20, -200, 300], rtol=0.1)


def test_a_date_carries_on_both_its_trend_and_its_week():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500)})
    y = np.arange(1500.0) / 4 + 40 * (days.day.dt.day_of_week == 5).to_numpy()
    assert_allclose(fit(days[:600], y[:600]).predict(days[600:]), y[600:], atol=15)


def test_growth_by_a_logarithm_is_bounded():
    model = fit(X, np.exp(X[:, 0] / 25 + NOISE / 20), loss="gamma")
    edge, near, far = model.predict([[100], [125], [1000]])
    assert near / edge == pytest.approx(np.e, rel=0.15)
    assert far < 25 * edge
