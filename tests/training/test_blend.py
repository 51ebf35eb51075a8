"""Trials, and the blend that they choose."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNRegressor, load, save
from dask_wnn._model.objectives import Regression
from dask_wnn._training.blending import Evidence, apportion, choose_scale, weigh


@pytest.fixture(scope="module")
def truth():
    y = np.random.default_rng(0).normal(size=4000)
    task = Regression()
    objective = task.objective(task.summarise(y, None))
    return objective, objective.encode(y)[0]


def test_shares_follow_the_inverse_variances_of_independent_errors(truth):
    objective, targets = truth
    noise = np.random.default_rng(1).normal(size=(3, 4000, 1))
    outputs = targets + noise * np.reshape([1, 3**0.5, 30], (3, 1, 1))
    evidence = Evidence(outputs, targets, np.ones(4000), np.zeros(4000, bool))
    shares = weigh(evidence, objective, evidence.weights, 0)
    assert_allclose(shares, [0.75, 0.25, 0], atol=0.05)


@pytest.mark.parametrize("noise", [0, 1, 100])
def test_the_scale_is_the_least_squares_slope(truth, noise):
    objective, targets = truth
    blend = targets + np.random.default_rng(1).normal(0, noise, targets.shape)
    scale = choose_scale(blend, targets, objective, np.ones(4000))
    assert scale == pytest.approx(1 / (1 + noise**2), abs=0.04)


@given(st.lists(st.integers(0, 50), min_size=1).filter(any), st.integers(1, 12))
def test_members_are_shared_out_in_proportion(votes, n_members):
    shares = np.divide(votes, sum(votes))
    chosen, weights = apportion(shares, n_members)
    assert len(chosen) == n_members and sum(weights) == pytest.approx(1)
    assert shares[chosen[0]] == shares.max() and shares[chosen].all()
    counts = np.bincount(chosen, minlength=len(shares))
    assert (np.diff(counts[np.lexsort((counts, shares))]) >= 0).all()


def test_the_default_is_a_blend_with_a_validation_curve(waves, tmp_path):
    X, y = waves
    model = WNNRegressor(random_state=0).fit(X, y)
    members = model.members_
    assert model.n_members_ * model.n_replicas_ >= len(members) >= 8
    assert members["weight"].sum() == pytest.approx(1)
    assert members["hidden_layer_sizes"][0] == model.hidden_layer_sizes_
    assert len(model.loss_curve_) == model.n_iter_ == members["max_iter"][0]
    assert model.validation_loss_curve_[-1] < 0.02 < model.validation_loss_curve_[0]
    save(model, tmp_path / "model")
    twin = load(tmp_path / "model")
    assert twin.members_.equals(members)
    for each in model, twin:
        assert each.partial_fit(X[:50], y[:50]).score(X, y) > 0.98
    assert_array_equal(twin.predict(X), model.predict(X))


def test_members_vary_only_what_is_left_on_auto(waves):
    X, y = waves[0][:1000], waves[1][:1000]
    given = {"activation": "gaussian", "weight_decay": 0.3, "max_iter": 3, "n_ramps": 2}
    members = WNNRegressor(n_members=5, random_state=0, **given).fit(X, y).members_
    assert len(members) == 5
    assert members[[*given]].drop_duplicates().to_dict("records") == [given]
    assert WNNRegressor((7,), max_iter=1).fit(X, y).n_members_ == 1
    three = WNNRegressor((7,), n_members=3, max_iter=1).fit(X, y).members_
    assert three["hidden_layer_sizes"].tolist() == [(7,)] * 3
    preset = WNNRegressor(preset="smooth", max_iter=1).fit(X, y)
    assert preset.members_[["preset", "activation"]].values.tolist() == [
        ["smooth", "tanh"]
    ]


def test_given_validation_rows_judge_the_blend(waves):
    X, y = waves[0][:600], waves[1][:600]
    model = WNNRegressor(random_state=0).fit(X, y, X_val=X, y_val=-y)
    assert model.predict(X).std() < 0.1 * y.std()  # Learning can only hurt here.


def test_a_warm_start_carries_every_member_on(waves):
    X, y = waves[0][:600], waves[1][:600]
    model = WNNRegressor(max_iter=4, warm_start=True, random_state=0).fit(X, y)
    before, members = model.score(X, y), model.members_
    assert model.fit(X, y).score(X, y) > before
    assert model.n_iter_ == 8 and model.members_.equals(members)
    with pytest.raises(ValueError, match="n_members"):
        model.set_params(n_members=1).fit(X, y)


def test_every_scheduler_gives_the_same_blend(waves, scheduler):
    X, y = waves[0][:400], waves[1][:400]
    model = WNNRegressor(max_iter=3, random_state=0)
    expected = model.set_params(n_jobs=1).fit(X, y).predict(X)
    model.set_params(n_jobs=2).fit(da.from_array(X, -1), da.from_array(y, -1))
    assert_array_equal(model.predict(X), expected)
