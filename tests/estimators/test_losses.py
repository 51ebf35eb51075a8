"""Each loss estimates what it should, from any container, and survives storage."""

import pickle
from itertools import product

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.metrics import r2_score

from dask_wnn import WNNClassifier, WNNRegressor, load, save

BAND = {"loss": "quantile", "quantile": [0.05, 0.5, 0.95]}
LOSSES = {
    "absolute": {"loss": "absolute_error"},
    "poisson": {"loss": "poisson"},
    "gamma": {"loss": "gamma"},
    "tweedie": {"loss": "tweedie", "power": 1.2},
    "quantile": {"loss": "quantile", "quantile": 0.9},
    "quantiles": BAND,
}


def skewed(n_rows, seed=0):
    """Give X, lognormal targets, and their medians."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 2))
    median = 50 * np.exp(X[:, 0] + X[:, 1] ** 2)
    return X, median * rng.lognormal(0, 0.6, n_rows), median


def truth(params, median):
    if params["loss"] == "quantile":
        return np.multiply.outer(median, np.exp(0.6 * norm.ppf(params["quantile"])))
    return median * (1 if params["loss"] == "absolute_error" else np.exp(0.18))


def coverage(model, X, y):
    bounds = model.predict(X)
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, -1]))


@pytest.mark.parametrize(
    ("loss", "way"),
    [
        *product(LOSSES, ["fit", "partial_fit"]),
        *product(["tweedie", "quantiles"], ["blend", "dask"]),
    ],
)
def test_a_loss_estimates_its_statistic(loss, way, tmp_path):
    (X, y, median), params = skewed(5000), LOSSES[loss]
    model = WNNRegressor((16,), max_iter=12, random_state=0, **params)
    if way == "partial_fit":
        model.set_params(hidden_layer_sizes="auto")
        for rows in np.tile(np.arange(5000), 4).reshape(-1, 500):
            model.partial_fit(X[rows], y[rows])
    elif way == "dask":
        model.fit(dd.from_pandas(pd.DataFrame(X), 3), da.from_array(y, 2000))
    else:
        model.set_params(n_members=2 if way == "blend" else 1).fit(X, y)
    found, expected = model.predict(X), truth(params, median)
    assert found.shape == expected.shape
    assert np.abs(found - expected).sum() < 0.2 * expected.sum()
    save(model, tmp_path / "model.wnn")
    for twin in load(tmp_path / "model.wnn"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict(X), found)
        assert_array_equal(
            twin.partial_fit(X[:50], y[:50]).predict(X),
            model.__copy__().partial_fit(X[:50], y[:50]).predict(X),
        )


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"loss": "absolute_error"}, 5),
        ({"loss": "quantile", "quantile": 0.4}, 5),
        ({"loss": "poisson"}, 4.2),
        ({"loss": "gamma"}, 4.2),
    ],
)
def test_weights_count_as_repeated_rows(params, expected, regressor):
    X, y = np.random.default_rng(0).normal(size=(900, 1)), np.tile([1.0, 1.0, 5.0], 300)
    model = regressor(**params).fit(X, y, np.where(y > 1, 8, 1))
    assert model.predict(X).mean() == pytest.approx(expected, rel=0.06)


def test_a_rate_weighted_by_exposure_gives_the_total_count(regressor):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(6000, 2)), rng.uniform(0.05, 2, 6000)
    claims = rng.poisson(years * (rate := 0.2 * np.exp(0.7 * X[:, 0])))
    found = regressor(loss="poisson").fit(X, claims / years, years).predict(X)
    assert found @ years == pytest.approx(claims.sum(), rel=0.04)
    assert np.corrcoef(np.log(found), np.log(rate))[0, 1] > 0.95


def test_a_blend_of_rates_adds_up_on_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 12))
    y = rng.poisson(np.exp(X[:, 0] / 2) * rng.gamma(0.3, 10, 6000))
    model = WNNRegressor(loss="poisson", n_members=4, random_state=0).fit(
        X[:1500], y[:1500]
    )
    assert model.predict(X[1500:]).mean() == pytest.approx(y[:1500].mean(), rel=0.05)


def test_wild_targets_do_not_move_a_median(numbers, regressor):
    X, y = numbers
    spoiled = np.where(np.arange(600) % 100 == 0, 1e12, y)
    assert regressor(loss="absolute_error").fit(X, spoiled).score(X, y) > 0.97


@pytest.mark.parametrize(("n_rows", "n_members"), [(300, 1), (1500, 2)])
def test_a_band_covers_new_rows_although_the_network_overfits(n_rows, n_members):
    shares = []
    for seed in range(2 if n_rows > 1000 else 4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows + 3000, 20))
        y = X[:, 0] + np.exp(X[:, 1] / 2) * rng.normal(size=len(X))
        model = WNNRegressor((32,), n_members=n_members, random_state=seed, **BAND)
        model.fit(X[:n_rows], y[:n_rows])
        shares.append(coverage(model, X[n_rows:], y[n_rows:]))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03 if n_rows < 1000 else 0.02)


def test_quantiles_keep_the_given_order_and_never_cross(numbers, regressor):
    X, y = numbers
    model = regressor(loss="quantile", quantile=[0.51, 0.49, 0.5], max_iter=1).fit(X, y)
    lazy = model.predict(dd.from_pandas(pd.DataFrame(30 * X), 2)).compute()
    assert lazy.columns.tolist() == [0.51, 0.49, 0.5]
    assert (lazy[0.49] <= lazy[0.5]).all() and (lazy[0.5] <= lazy[0.51]).all()
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X)[:, 2]))
    assert model.set_params(quantile=[0.5]).fit(X, y).predict(X).shape == (600, 1)


def test_a_single_quantile_serves_several_targets(regressor):
    X, y, _ = skewed(3000)
    y = np.column_stack([y, -1e6 * y])
    found = regressor(loss="quantile", quantile=0.8).fit(X, y).predict(X)
    assert_allclose((y <= found).mean(axis=0), 0.8, atol=0.05)
    with pytest.raises(ValueError, match="list of quantiles needs one target"):
        regressor(**BAND).fit(X, y)


@pytest.mark.parametrize("params", [{}, BAND], ids=["mean", "band"])
def test_a_target_that_is_often_zero_is_never_predicted_below_it(
    params, numbers, regressor
):
    X, y = numbers[0], numbers[1].clip(0)
    model = regressor(**params).fit(X, y)
    assert model.predict(3 * X).min() == 0
    assert regressor(**params).fit(X, y - 1e-9).predict(3 * X).min() < -0.01
    assert model.partial_fit(X, y - 1).predict(3 * X).min() < 0


@pytest.mark.parametrize(
    ("params", "value", "cause"),
    [
        (
            {"loss": "poisson"},
            -1,
            "Poisson loss needs every y to be at least 0, but y holds -1",
        ),
        (
            {"loss": "gamma"},
            0,
            "gamma loss needs every y to be above 0.*loss='tweedie'",
        ),
        ({"loss": "tweedie"}, -0.5, r"Tweedie \(power=1.5\) loss"),
        ({"loss": "tweedie", "power": 2.5}, 0, "above 0"),
    ],
)
def test_a_target_outside_the_domain_is_refused(params, value, cause, regressor):
    X, y, _ = skewed(200)
    bad, model = np.append(y[1:], value), regressor(max_iter=1, **params)
    for train in model.fit, model.partial_fit, model.__copy__().fit(X, y).partial_fit:
        with pytest.raises(ValueError, match=cause):
            train(X, bad)
    assert model.fit(X, bad, bad > 0).predict(X).min() > 0


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"loss": "huber"}, "'loss' parameter"),
        ({"loss": "quantile", "quantile": 95}, r"in \(0, 1\)"),
        ({"loss": "quantile", "quantile": [0.1, 0.1]}, "distinct"),
        ({"loss": "quantile", "quantile": []}, "'quantile' parameter"),
        ({"loss": "tweedie", "power": 0.5}, "from 1 to 3"),
        ({"quantile": [0.05, 0.95]}, 'needs loss="quantile"'),
        ({"loss": "poisson", "power": 1.2}, 'needs loss="tweedie"'),
    ],
)
def test_bad_parameters_are_refused(params, cause, numbers, regressor):
    with pytest.raises(ValueError, match=cause):
        regressor(**params).fit(numbers[0], numbers[1] ** 2)


@pytest.mark.parametrize("change", [{"quantile": 0.8}, {"loss": "absolute_error"}])
def test_training_cannot_carry_on_with_another_loss(change, numbers, regressor):
    model = regressor(loss="quantile", max_iter=1, warm_start=True).fit(*numbers)
    model.set_params(**change)
    for train in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match="cannot change"):
            train(*numbers)


@pytest.mark.parametrize("params", [BAND, {"loss": "poisson"}], ids=["band", "poisson"])
def test_a_target_of_zeros_is_predicted_exactly(params, numbers, regressor):
    X = numbers[0]
    assert not regressor(**params).fit(X, np.zeros(600)).predict(X).any()


@pytest.mark.parametrize("lazy", [False, True])
def test_target_columns_are_matched_by_name(lazy, numbers, regressor):
    X = pd.DataFrame(numbers[0])
    y = pd.DataFrame({"a": numbers[1], 7: 9 * numbers[0][:, 3]})
    wrap = (lambda frame: dd.from_pandas(frame, 2)) if lazy else (lambda frame: frame)
    model, swapped = regressor().fit(X, y), wrap(y[[7, "a"]])
    assert model.score(wrap(X), swapped) == pytest.approx(model.score(X, y))
    assert model.partial_fit(wrap(X), swapped).score(X, y) > 0.98
    assert model.predict(dd.from_pandas(X, 2)).columns.tolist() == ["a", 7]
    with pytest.raises(ValueError, match=r"columns \['b', 7\].* are \['a', 7\]"):
        model.score(X, wrap(y.rename(columns={"a": "b"})))


def test_label_columns_are_matched_by_name(numbers):
    X, y = numbers[0], pd.DataFrame(numbers[0][:, :2] > 0, columns=["red", "big"])
    model = WNNClassifier((8,), random_state=0).fit(X, y)
    assert model.score(X, y[["big", "red"]]) == model.score(X, y) > 0.9


def test_one_row_has_no_r2(numbers, regressor):
    X, y = numbers
    assert np.isnan(regressor(max_iter=1).fit(X, y).score(X[:1], y[:1]))


@pytest.mark.parametrize("loss", ["squared_error", "gamma", "poisson"])
@pytest.mark.parametrize("chunks", [None, 250])
def test_a_wild_target_does_not_decide_a_fit(loss, chunks):
    X, y, median = skewed(1000)
    y[17] = 99_999_999
    given = X if chunks is None else da.from_array(X, (chunks, 2))
    found = WNNRegressor(loss=loss, random_state=0).fit(given, y).predict(X)
    assert np.median(found / (median * np.exp(0.18))) == pytest.approx(1, abs=0.2)
    assert y[17] == 99_999_999


@pytest.mark.parametrize(("n_large", "usual"), [(2, 0), (10, 1)])
def test_large_targets_that_recur_or_stand_among_zeros_are_believed(n_large, usual):
    X = (np.arange(400.0) < n_large)[:, None]
    y = np.where(X[:, 0], 1e6, usual * np.random.default_rng(0).random(400))
    model = WNNRegressor((8,), max_iter=200, early_stopping=False, random_state=0)
    assert model.fit(X, y).predict([[1]]) == pytest.approx(1e6, rel=0.2)
