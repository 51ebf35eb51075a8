"""Default parameters on kinds of data that trip other networks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, recall_score, root_mean_squared_error

from dask_wnn import WNNClassifier, WNNRegressor


def error(model, X, y, n_train):
    model.fit(X[:n_train], y[:n_train])
    return root_mean_squared_error(y[n_train:], model.predict(X[n_train:]))


@pytest.mark.parametrize("reach", [1.0, 1.5])
@pytest.mark.parametrize("n_rows, n_features", [(300, 5), (600, 12)])
def test_a_linear_target_is_learned_as_well_as_by_ridge(n_rows, n_features, reach):
    ratios = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, size=(n_rows + 3000, n_features))
        X[n_rows:] *= reach
        y = X @ rng.normal(size=n_features) + rng.normal(size=len(X))
        ours = error(WNNRegressor(random_state=seed), X, y, n_rows)
        ratios.append(ours / error(RidgeCV(), X, y, n_rows))
    assert np.mean(ratios) < 1.05 ** (2 * reach - 1)


def irrelevant(rng):
    X = rng.normal(size=(5000, 60))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, 5000)


def heavy_tails(rng):
    Z = rng.normal(size=(5000, 5))
    y = np.sin(Z[:, 0]) + Z[:, 1] * np.tanh(Z[:, 2]) + rng.normal(0, 0.3, 5000)
    return np.exp(2 * Z), y


def categories(rng):
    codes, effects = rng.integers(12, size=(4, 5000)), rng.normal(size=(4, 12))
    a, b, c, _ = np.take_along_axis(effects, codes, axis=1)
    return pd.DataFrame(codes.T).astype("category"), a * b + c + rng.normal(
        0, 0.5, 5000
    )


@pytest.mark.parametrize("make", [irrelevant, heavy_tails, categories])
def test_awkward_features_are_learned_as_well_as_by_boosting(make):
    X, y = make(np.random.default_rng(0))
    ours = error(WNNRegressor(random_state=0), X, y, 3000)
    assert ours < 1.05 * error(HistGradientBoostingRegressor(), X, y, 3000)


def test_a_rare_class_is_found():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 6000, p=[0.6, 0.39, 0.01])
    X = rng.normal(size=(6000, 6)) + 5 * np.eye(3, 6)[y]
    model = WNNClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert recall_score(y[3000:], model.predict(X[3000:]), average=None).min() > 0.9


@pytest.mark.parametrize("n_rows", [500, 3000])
def test_noisy_labels_are_not_learned_by_heart(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 5000, 20))
    y = X[:, :10].sum(axis=1) + rng.normal(0, 4, len(X)) > 0
    ours, linear = (
        1 - model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:])
        for model in (WNNClassifier(random_state=0), LogisticRegression())
    )
    assert ours < 1.1 * linear


@pytest.mark.parametrize("heavy", ["targets", "weights"])
def test_a_few_heavy_rows_are_not_taken_for_overfitting(heavy):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4500, 6))
        y, weights = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], None
        if heavy == "targets":
            y = np.exp(y.clip(max=5))
        else:
            weights = rng.lognormal(0, 2, 1500)
        model = WNNRegressor(random_state=seed).fit(X[:1500], y[:1500], weights)
        assert model.score(X[1500:], y[1500:]) > (0.55 if weights is None else 0.8)


def test_equal_weights_give_the_model_of_none(waves):
    X, y = waves
    plain, weighted = (
        WNNRegressor((16,), max_iter=10, random_state=0).fit(X, y, weights).loss_curve_
        for weights in (None, np.full(len(y), 1e-30))
    )
    assert weighted == pytest.approx(plain, rel=1e-3)


def test_a_lone_networks_decay_rises_on_noise_and_falls_on_signal():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(3000, 40)), rng.normal(size=3000)
    lone = WNNRegressor(n_members=1, random_state=0)
    clean, noisy = (
        clone(lone).fit(X, X.sum(1) / 6 + size * noise).weight_decay_ for size in (0, 2)
    )
    fixed = (
        lone.set_params(early_stopping=False, max_iter=1).fit(X, noise).weight_decay_
    )
    assert clean < fixed < noisy


def test_the_resolved_values_give_the_same_lone_network(waves):
    automatic = WNNRegressor(n_members=1, early_stopping=False, random_state=0)
    automatic.fit(*waves)
    resolved = {
        name: getattr(automatic, f"{name}_")
        for name, value in automatic.get_params().items()
        if value == "auto" and name not in ("n_iter_no_change", "preset")
    }
    assert len(resolved) == 10
    explicit = clone(automatic).set_params(**resolved).fit(*waves)
    assert explicit.loss_curve_ == automatic.loss_curve_


@pytest.mark.parametrize("n_members", ["auto", 1])
@pytest.mark.parametrize("n_rows", [60, 300, 1500, 8000])
def test_pure_noise_is_predicted_about_as_well_as_by_a_constant(n_rows, n_members):
    rng = np.random.default_rng(n_rows)
    X, y = rng.normal(size=(n_rows + 4000, 8)), rng.random(n_rows + 4000) < 0.3
    model = WNNClassifier(n_members=n_members, random_state=0).fit(
        X[:n_rows], y[:n_rows]
    )
    constant = log_loss(y[n_rows:], np.full(4000, y[:n_rows].mean()))
    slack = 0.005 + (6 if n_members == "auto" else 20) / n_rows
    assert log_loss(y[n_rows:], model.predict_proba(X[n_rows:])) < constant * (
        1 + slack
    )


def test_more_rows_never_make_the_default_markedly_worse():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 1, len(X))
    errors = []
    for n_rows in 150, 400, 990, 1010, 2500, 9000:
        model = WNNRegressor(random_state=0).fit(X[:n_rows], y[:n_rows])
        errors.append(root_mean_squared_error(y[9000:], model.predict(X[9000:])))
    assert (np.diff(np.log(errors)) < 0.03).all()
    assert errors[-1] < 1.03


def test_long_tailed_weights_do_not_ruin_a_fit():
    X, y = make_friedman1(6000, noise=0.5, random_state=3)
    weights = 1 / np.random.default_rng(3).permutation(np.arange(1, 4001)) ** 1.5
    model = WNNRegressor(random_state=0).fit(X[:4000], y[:4000], weights)
    assert model.score(X[4000:], y[4000:]) > 0.88
