"""The encoding follows a stream, and the network keeps what it has learned."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_friedman1

from dask_wnn import SlidingWindowLearner, WNNClassifier, WNNRegressor
from dask_wnn._data.dataset import Dataset
from dask_wnn._data.summaries import summarise_data
from dask_wnn._online import adaptation
from dask_wnn._parallel.executors import Executor

# With this rate, any change in the predictions is the encoding's doing.
FROZEN = {"learning_rate_init": 1e-12}
SMALL = {"hidden_layer_sizes": (16, 16), "max_iter": 10, "random_state": 0}


def table(n_rows=600, seed=0, kinds="ab"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["u", "v"])
    X["first"], X["second"] = (rng.choice(list(k), n_rows) for k in (kinds, "pq"))
    y = X.u + np.sin(3 * X.v) + (X["first"] == "a") - (X.second == "p")
    return X.assign(still=7.0), y


def follow(model, X, y):
    """Let the encoder take in rows, which the networks do not learn."""
    twin, params = copy.copy(model), model._params
    data = Dataset(Executor(), X, y)
    summary = summarise_data(data, params.task, model._model.encoder.schema)
    followed = adaptation.follow(model._model, summary, 10 * len(y), params)
    twin._fit = replace(model._fit, model=followed)
    return twin


@pytest.fixture(scope="module", params=[0, 5], ids=["plain", "ramps"])
def regressor(request):
    return WNNRegressor(**SMALL, n_ramps=request.param).fit(*table())


@given(st.floats(-0.7, 0.7), st.floats(0.8, 2), st.floats(-3, 3), st.floats(0.5, 5))
def test_new_scales_leave_predictions_alone(regressor, shift, gain, offset, factor):
    X, y = table(200)
    numbers = X[["u", "v"]] * gain + shift
    twin = copy.copy(regressor).set_params(**FROZEN)
    # A first missing value makes the encoding look at the batch.
    twin.partial_fit(X.assign(**numbers, still=np.nan), y * factor + offset)
    old, new = regressor._model.encoder, twin._model.encoder
    assert (old.scaling.centre[:2] != new.scaling.centre[:2]).all()
    assert old.target.scale != new.target.scale
    assert_allclose(twin.predict(X), regressor.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(u=X.u.where(X.v > 0)),
        lambda X: X.assign(still=X.u + 7),
        lambda X: X.assign(first=table(kinds="abcdefghijklmnop")[0]["first"]),
        lambda X: X.assign(second=None, v=X.v.where(X.u > 0)),
    ],
    ids=["first gaps", "first variation", "new categories", "several"],
)
def test_new_inputs_leave_predictions_alone(regressor, change):
    X, y = table()
    twin = follow(regressor, change(X), y)
    assert_allclose(twin.predict(X), regressor.predict(X), atol=1e-4)


@pytest.mark.parametrize("known", [[1, 3], [1, 3, 5]])
@pytest.mark.parametrize("new", [[0], [2], [9, 4]])
def test_new_classes_leave_the_odds_among_old_ones_alone(known, new):
    X, y = table()
    labels = np.array(known)[pd.qcut(y, len(known), labels=False)]
    model = WNNClassifier(**SMALL).fit(X, labels)
    twin = follow(model, X[:20], np.resize(new, 20))
    assert twin.classes_.tolist() == sorted(known + new)
    chances = twin.predict_proba(X)[:, np.isin(twin.classes_, known)]
    total = chances.sum(axis=1, keepdims=True)
    assert_allclose(chances / total, model.predict_proba(X), atol=1e-4)
    assert total.min() > 0.9


def learn(model, X, y, size=50, passes=1):
    for start in [*range(0, len(y), size)] * passes:
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("later", [lambda x: x + 7, lambda x: 1.7e9 + 300 * x])
def test_a_feature_that_was_constant_is_used_once_it_varies(later):
    x = np.random.default_rng(0).normal(size=(5000, 2))
    model = WNNRegressor(random_state=0)
    learn(model, np.c_[x[:, 0], np.full(5000, 7.0)][:1000], x[:1000, 0])
    X, y = np.c_[x[:, 0], later(x[:, 1])], x.sum(axis=1)
    assert learn(model, X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.95


@pytest.mark.parametrize(("gain", "shift"), [(1, 0), (5, 1e4)])
def test_a_long_tailed_feature_is_kept_and_moves_with_its_column(gain, shift):
    x = np.random.default_rng(0).normal(size=(3000, 1))
    X, y = np.exp(1.5 * x), x[:, 0]
    model = WNNRegressor(**SMALL | {"max_iter": 30}).fit(X[:2000], y[:2000])
    X = gain * X + shift
    assert learn(model, X[:2000], y[:2000], 200, 6).score(X[2000:], y[2000:]) > 0.95


def test_many_late_categories_and_gaps_are_learned():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(40, size=6000), rng.normal(size=40)
    codes[:200] = 0
    X = pd.DataFrame({"code": [f"c{code}" for code in codes], "x": 1.0})
    X.loc[(rng.random(6000) < 0.3) & (X.index > 500), "x"] = np.nan
    y = effects[codes] + 2 * X.x.isna()
    model = learn(WNNRegressor(random_state=0), X[:5000], y[:5000], passes=2)
    assert model.score(X[5000:], y[5000:]) > 0.95


@pytest.mark.parametrize("when", [0, 1, 40])
@pytest.mark.parametrize("where", ["feature", "target"])
def test_one_spike_does_no_lasting_harm(where, when):
    X, y = make_friedman1(9000, 5, random_state=0)
    clean = learn(WNNRegressor(random_state=0), X[:8000], y[:8000])
    (X[:, 0] if where == "feature" else y)[50 * when + 3] = 1e9
    model = learn(WNNRegressor(random_state=0), X[:8000], y[:8000])
    assert model.score(X[8000:], y[8000:]) > clean.score(X[8000:], y[8000:]) - 0.1


@pytest.mark.parametrize("size", [1, 32])
def test_carrying_on_keeps_a_good_fit_yet_follows_a_drift(size):
    X, y = make_friedman1(5000, 5, noise=0.3, random_state=0)
    model = WNNRegressor((64, 64), max_iter=40, random_state=0).fit(X[:3000], y[:3000])
    before = 1 - model.score(X[4000:], y[4000:])
    learn(model, X[3000:4000], y[3000:4000], size)
    assert 1 - model.score(X[4000:], y[4000:]) < 1.3 * before
    learn(model, X[:4000, ::-1], y[:4000], size, passes=1 if size == 1 else 3)
    assert model.score(X[4000:, ::-1], y[4000:]) > 0.8


def test_repeated_large_batches_converge():
    X, y = make_friedman1(9000, noise=1.0, random_state=0)
    model = learn(WNNRegressor(random_state=0), X[:8000], y[:8000], 4000, passes=15)
    assert np.mean((model.predict(X[8000:]) - y[8000:]) ** 2) < 1.25  # The noise is 1.


def test_small_batches_learn_ten_classes():
    X, y = load_digits(return_X_y=True)
    model = learn(WNNClassifier(random_state=0), X[::2], y[::2], 32, passes=8)
    assert model.score(X[1::2], y[1::2]) > 0.92


def test_rows_of_zero_weight_teach_nothing():
    X, y = table(200)
    weights = np.arange(200) % 2
    one, other = WNNRegressor(random_state=0), WNNRegressor(random_state=0)
    for _ in range(5):
        one.partial_fit(X, y.where(weights > 0, 1e6), weights)
        other.partial_fit(X[1::2], y[1::2])
    assert_allclose(one.predict(X), other.predict(X), atol=0.02)


def test_given_settings_are_kept_and_divergence_changes_nothing():
    X, y = table()
    given = {"learning_rate_init": 0.02, "batch_size": 7, "weight_decay": 0.0}
    model = WNNRegressor((5,), **given, random_state=0).partial_fit(X, y)
    assert {name: getattr(model, f"{name}_") for name in given} == given
    before = model.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(solver="sgd", learning_rate_init=1e6).partial_fit(X, y)
    assert_allclose(model.predict(X), before)


@pytest.mark.parametrize("n_rows", [1, 50])
def test_one_far_batch_leaves_predictions_alone(regressor, n_rows):
    X, y = table()
    twin = copy.copy(regressor).set_params(**FROZEN)
    twin.partial_fit(X[:n_rows].assign(u=1e6 * X.u), y[:n_rows])
    assert twin.score(X, regressor.predict(X)) > 0.9999


@pytest.mark.parametrize("size", [1, 8])
def test_noise_in_tiny_batches_is_not_taken_for_a_drift(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 4))
    y = (X[:, 0] * X[:, 1] > 0) ^ (rng.random(8000) < 0.2)
    model = WNNClassifier((32, 32), max_iter=20, random_state=0).fit(X[:4000], y[:4000])
    before = model.predict(X[6000:])
    learn(model, X[4000:6000], y[4000:6000], size)
    assert model.score(X[6000:], before) > 0.92


@pytest.mark.parametrize("n_fitted", [0, 400])
def test_a_steady_noisy_stream_is_learned_steadily(n_fitted):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(43_000, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 1.5, len(X))
    model, scores = WNNRegressor(random_state=0), []
    if n_fitted:
        model.fit(X[:n_fitted], y[:n_fitted])
    for start in range(0, 40_000, 500):
        learn(model, X[start : start + 500], y[start : start + 500], 100)
        scores.append(model.score(X[40_000:], y[40_000:]))
    assert min(scores[30:]) > 0.15  # The best possible is 0.4.
    assert np.median(scores[40:]) > 0.25


@pytest.mark.parametrize("n_fitted", [500, 6000])
def test_one_narrow_batch_does_not_undo_a_fit(n_fitted):
    X = np.random.default_rng(0).uniform(0, 100, size=(n_fitted, 2))
    model = WNNRegressor(n_members=1, random_state=0).fit(X, X.sum(axis=1))
    narrow = 60 + X[:32] / 100
    model.partial_fit(narrow, narrow.sum(axis=1))
    assert model.score(X, X.sum(axis=1)) > 0.99


def test_an_ignored_feature_is_picked_up_after_a_drift():
    X = np.random.default_rng(0).normal(size=(14000, 4))
    model = learn(WNNClassifier(random_state=0), X[:10000], X[:10000, 0] > 0, 100)
    y = np.abs(X[:, 3]) > 0.7
    assert (
        learn(model, X[10000:13000], y[10000:13000], 100).score(X[13000:], y[13000:])
        > 0.85
    )


def curved(n_rows, rng):
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3]


@pytest.mark.parametrize(
    ("n_before", "gain", "target_gain"),
    [(0, 0, 0), (0, 1e-6, 1e-6), (0, 0.01, 0), (40, 1e5, 1)],
    ids=["still", "idle", "quiet", "loud"],
)
def test_a_stream_recovers_from_a_spell_at_another_scale(n_before, gain, target_gain):
    rng = np.random.default_rng(0)
    learner = SlidingWindowLearner(WNNRegressor(random_state=0))
    for i in range(300):
        X, y = curved(50, rng)
        in_spell = n_before <= i < n_before + 15
        learner.update(*((gain * X, target_gain * y) if in_spell else (X, y)))
    assert learner.estimator_.score(*curved(1000, rng)) > 0.9


@pytest.mark.parametrize(("size", "start"), [(50, 0), (50, 1000), (2, 200)])
def test_a_sentinel_in_a_stream_does_not_erase_its_column(size, start):
    rng = np.random.default_rng(0)
    X, y = curved(5000, rng)
    X[start:][rng.random(5000 - start) < 0.3, 0] = -999
    model = learn(WNNRegressor(random_state=0), X, y, size)
    assert model.score(*curved(1000, rng)) > 0.8


def test_new_columns_leave_every_network_alone_and_are_then_learned():
    rng = np.random.default_rng(0)
    X, y = table()
    model = WNNRegressor(**SMALL, n_ramps=3).fit(X.to_dict("records"), y)
    other = WNNRegressor((7, 5), max_iter=5, random_state=1).fit(
        X.to_dict("records"), y
    )
    pair = (model._model.network, other._model.network)
    blend = replace(model._model, networks=pair, weights=(0.5, 0.5))
    model._fit = replace(model._fit, model=blend, resolved=model._fit.resolved * 2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=600), "D")
    wider = X.assign(w=rng.normal(size=600), shop=rng.choice([*"xyz"], 600), day=days)
    y = y + wider.w + (wider.shop == "x") + (days.day_of_week == 0)
    records = wider.to_dict("records")
    twin = follow(model, records, y)
    assert_allclose(twin.predict(records), model.predict(X), atol=1e-4)
    assert learn(model, records, y.to_numpy(), 100, passes=40).score(records, y) > 0.9


def test_a_value_that_takes_an_evicted_place_starts_afresh(monkeypatch):
    monkeypatch.setattr(adaptation, "_STREAM_VALUES", 1)
    old = pd.DataFrame({"item": [f"old {i}" for i in range(40)] * 20})
    y = np.tile(np.linspace(-3, 3, 40), 20)
    model = WNNRegressor(**SMALL).fit(old, y)
    new = pd.DataFrame({"item": [f"new {i}" for i in range(8)] * 30})
    twin = follow(model, new, y[:240])
    (vocabulary,) = twin._model.encoder.vocabularies
    assert len(vocabulary) == 41
    assert {*new.item} <= {*vocabulary.values}
    unseen = twin.predict(pd.DataFrame({"item": ["never"]}))
    assert_allclose(twin.predict(new), unseen[0], atol=1e-5)


@pytest.mark.parametrize("n_rows", [10, 40])
def test_a_narrow_batch_does_not_make_a_usual_zero_a_sentinel(n_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (1000, 1)) * (rng.random((1000, 1)) > 0.2)
    model = WNNRegressor(n_members=1, random_state=0).fit(X, X[:, 0])
    batch = rng.uniform(90, 94, (n_rows, 1))
    batch[: n_rows // 3] = 0
    for _ in range(4):
        model.partial_fit(batch, batch[:, 0])
    assert_allclose(model.predict([[0], [20], [80]]), [0, 20, 80], atol=2)


@pytest.mark.parametrize("seed", [5, 6])
def test_a_sentinel_found_late_in_tiny_batches_leaves_the_real_values_legible(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=1000)
    is_absent = rng.random(1000) < 0.4
    X, y = np.where(is_absent, -999, y)[:, None], np.where(is_absent, 0, y)
    model = WNNRegressor(random_state=0)
    for i in range(0, 1000, 2):
        model.partial_fit(X[i : i + 2], y[i : i + 2])
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("odd", ["first", "second", 0.1, 0.4, 0.7])
def test_far_values_in_tiny_batches_cost_no_more_than_gaps(size, odd):
    x, z = np.random.default_rng(size).normal(size=(2, 1000))
    is_odd = np.arange(1000) == (odd == "second")
    if not isinstance(odd, str):
        is_odd = np.random.default_rng(0).random(1000) < odd
    y, scores = np.where(is_odd, 0, x) + 0.3 * z, []
    for filler in np.nan, -999, 1e30:
        X = np.c_[np.where(is_odd, filler, x), z]
        model = learn(WNNRegressor(random_state=0), X, y, size)
        scores.append(model.score(np.c_[x, z], x + 0.3 * z))
    assert min(scores) > 0.9


def test_two_close_values_among_gaps_do_not_set_a_columns_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 1))
    X[60:] = [[0.64], [0.6401], *[[np.nan]] * 28]
    model = learn(WNNRegressor(random_state=0), X, np.nan_to_num(X[:, 0]), 30)
    assert model._model.encoder.scaling.scale[0] > 0.5


@pytest.mark.parametrize("weight", [1e6, 1e30])
@pytest.mark.parametrize("size", [1, 50])
def test_one_wild_weight_does_no_lasting_damage(weight, size):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, 2)), np.ones(3000)
    y, weights[1003] = X[:, 0] - X[:, 1], weight
    model = WNNRegressor(random_state=0)
    for start in range(0, 3000, size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    assert model.score(X, y) > 0.9
