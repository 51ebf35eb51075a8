"""A stream's targets may spike, idle, drift or be rare, and do no lasting damage."""

import dask.array as da
import numpy as np
import pytest
from sklearn.metrics import recall_score

from dask_wnn import SlidingWindowLearner, WNNClassifier, WNNRegressor


def curved(n_rows, rng):
    X = rng.normal(size=(n_rows, 2))
    return X, 5 + np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    ("size", "when", "spike", "loss"),
    [
        (1, 300, 1e9, "squared_error"),
        (1, 1, 9999, "squared_error"),
        (25, 0, 9999, "squared_error"),
        (25, 30, -9999, "squared_error"),
        (4, 0, 1e9, "squared_error"),
        (300, 5, 1e30, "squared_error"),
        (25, 30, 1e9, "gamma"),
        (25, 30, 1e9, "absolute_error"),
    ],
)
def test_one_wild_target_is_soon_forgotten(size, when, spike, loss):
    rng = np.random.default_rng(0)
    learner = SlidingWindowLearner(WNNRegressor(loss=loss, random_state=0))
    for i in range(when + min(1500 // size, 500) + 1):
        X, y = curved(size, rng)
        y[0] = spike if i == when else y[0]
        learner.update(X, y)
    assert learner.estimator_.score(*curved(1000, rng)) > 0.9


def test_a_wild_target_in_a_lazy_batch_does_not_harm_a_fit():
    rng = np.random.default_rng(0)
    model = WNNRegressor((16,), random_state=0).fit(*curved(1500, rng))
    X, y = curved(3000, rng)
    y[7] = 1e9
    model.partial_fit(da.from_array(X, (1000, 2)), da.from_array(y, 1000))
    assert model.score(*curved(1000, rng)) > 0.97


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "quantile"])
@pytest.mark.parametrize(("level", "size"), [(0, 50), (1e-6, 50), (1e-6, 2)])
def test_a_target_that_starts_idle_is_learned_once_it_moves(level, size, loss):
    rng, model = np.random.default_rng(0), WNNRegressor(loss=loss, random_state=0)
    for i in range(40 + min(4000 // size, 700)):
        X, y = curved(size, rng)
        model.partial_fit(X, y.clip(0) * (level if i < 40 else 1))
    assert model.score(*curved(1000, rng)) > 0.85


@pytest.mark.parametrize("loss", ["squared_error", "tweedie"])
def test_rare_large_claims_are_not_taken_for_outliers(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    y = (rng.random(30_000) < 0.01) * rng.lognormal(7, 1, 30_000)
    model, means = WNNRegressor(loss=loss, random_state=0), []
    for rows in np.arange(30_000).reshape(-1, 100):
        means.append(model.partial_fit(X[rows], y[rows]).predict(X[:50]).mean())
    assert np.mean(means[100:]) == pytest.approx(y[10_000:].mean(), rel=0.25)


@pytest.mark.parametrize("size", [20, 100])
def test_a_band_keeps_its_coverage_through_drift(size):
    rng, n_rows = np.random.default_rng(0), 6000
    X, time = rng.normal(size=(n_rows, 6)), np.arange(n_rows)
    noise = np.where(time // 2000 == 1, 2.0, 0.5) * rng.normal(size=n_rows)
    y = np.cos(time / 1500) * X[:, 0] + time / 1000 + noise
    model = WNNRegressor(loss="quantile", quantile=[0.05, 0.95], random_state=0)
    learner = SlidingWindowLearner(model)
    results = [learner.update(X[rows], y[rows]) for rows in time.reshape(-1, size)]
    low, high = np.vstack([result.predictions for result in results[1:]]).T
    covered = (low <= y[size:]) & (y[size:] <= high)
    assert covered[1000:].mean() == pytest.approx(0.9, abs=0.02)
    assert learner.metrics_["coverage"] == pytest.approx(covered.mean())


def test_balanced_weights_count_the_labels_of_every_call():
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < 0.02).astype(int)
    X = rng.normal(size=(8000, 2)) + 1.5 * y[:, None]
    model = WNNClassifier(class_weight="balanced", random_state=0)
    for rows in np.arange(4000).reshape(-1, 10):
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
    common, rare = model._model.encoder.target.class_weights
    assert common / rare == pytest.approx(y[:4000].mean(), rel=0.15)
    assert recall_score(y[4000:], model.predict(X[4000:])) > 0.6
