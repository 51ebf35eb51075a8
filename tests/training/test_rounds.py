"""Local SGD against NumPy written out by hand."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise
from types import SimpleNamespace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNClassifier, WNNRegressor
from dask_wnn._kernels.layout import Architecture
from dask_wnn._model.network import Loss, Network
from dask_wnn._training.jobs import TrainingJob, TrainState
from dask_wnn._training.local_sgd import (
    Progress,
    Round,
    Update,
    add_updates,
    count_rounds,
    end_round,
)

PAPER = {
    "n_replicas": "partitions",
    "mix_partitions": False,
    "averaging": "plain",
    "solver": "sgd",
    "learning_rate": "constant",
    "skip_connection": False,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "early_stopping": False,
    "hidden_layer_sizes": (5,),
    "activation": "morlet",
    "random_state": 0,
}


def flatten(model):
    (w, v), (b,), (a,) = model.coefs_, model.translations_, model.dilations_
    return np.concatenate([w.ravel(), b, np.log(a), v.ravel(), model.intercept_])


def slope(parameters, X, y):
    """The gradient of the mean cross-entropy of a 3-5-1 Morlet network."""
    w, b, log_a, v, c = np.split(parameters, [15, 20, 25, 30])
    t = (X @ w.reshape(3, 5) - b) / np.exp(log_a)
    bell = np.exp(-(t**2) / 2)
    units = np.cos(1.75 * t) * bell
    dz = (1 / (1 + np.exp(-(units @ v + c))) - y) / len(y)
    dt = np.outer(dz, v) * (-1.75 * np.sin(1.75 * t) * bell - t * units)
    ds = dt / np.exp(log_a)
    parts = (X.T @ ds).ravel(), -ds.sum(0), -(dt * t).sum(0), dz @ units, [dz.sum()]
    return np.concatenate(parts)


@pytest.mark.parametrize("n_passes", [1, 3])
def test_the_papers_rounds_match_a_hand_built_reference(n_passes):
    # No shuffle can matter: two partitions are one batch each, and the third is
    # three batches of one repeated row.
    rng, sizes = np.random.default_rng(0), (8, 5, 24)
    X = rng.normal(size=(14, 3)).repeat([1] * 13 + [24], axis=0)
    y = (X[:, 0] > X[:, 1]).astype(int)
    batches = [[slice(0, 8)], [slice(8, 13)], [slice(13, 21)] * 3]

    def fit(rate, max_iter):
        model = WNNClassifier(**PAPER, scaling=None, batch_size=8, momentum=0.6)
        model.set_params(learning_rate_init=rate, max_iter=max_iter)
        return model.fit(da.from_array(X, (sizes, 3)), da.from_array(y, (sizes,)))

    start = flatten(fit(1e-30, 1)).astype(float)
    state = np.stack([start, np.zeros_like(start)])
    for _ in range(n_passes):
        replicas = []
        for partition in batches:
            parameters, velocity = state
            for rows in partition:
                velocity = 0.6 * velocity - 0.45 * slope(parameters, X[rows], y[rows])
                parameters = parameters + velocity
            replicas.append([parameters, velocity])
        state = np.average(replicas, axis=0, weights=sizes)

    assert np.abs(state[0] - start).max() > 0.05
    assert_allclose(flatten(fit(0.45, n_passes)), state[0], atol=1e-5)


def filled(value):
    shape = Architecture(1, (), (1,), ("morlet",), 1, "squared", False)
    return Network(shape, np.full((3, 1), value, np.float32))


def merged(updates, momentum=0.0):
    config = SimpleNamespace(n_replicas=2, outer_momentum=momentum)
    start = TrainState(filled(1), velocity=np.float32([2]))
    return end_round(TrainingJob(None, config, 0), Progress(start), updates).state


def test_a_merge_is_a_nesterov_step_along_the_weighted_mean():
    # The mean is 5, a move of 4; the velocity becomes 0.5 × 2 + 4.
    sums = [Update(0, 1, Loss(0, 1), filled(2)), Update(1, 1, Loss(0, 3), filled(18))]
    state = merged(sums, 0.5)
    assert state.velocity == [5]
    assert state.network.state.ravel().tolist() == [5 + 0.5 * 5, 5, 5]


@given(st.integers(2, 40), st.sets(st.integers(1, 39)))
def test_any_grouping_of_replicas_gives_the_same_bits(n_replicas, cuts):
    values = np.random.default_rng(0).lognormal(0, 3, n_replicas)
    updates = [Update(i, 1, Loss(0, 1), filled(v)) for i, v in enumerate(values)]
    edges = pairwise([0, *sorted(cuts), 40])
    sums = [update for a, b in edges for update in add_updates(updates[a:b])]
    assert_array_equal(merged(sums).network.state, merged(updates).network.state)
    assert_allclose(merged(sums).network.state, values.mean(), rtol=1e-5)


def test_every_replica_trains_the_embeddings():
    # Unmixed, each replica meets other categories.
    rng = np.random.default_rng(0)
    codes = np.sort(rng.integers(0, 40, 4000))
    X, y = pd.DataFrame({"c": pd.Categorical(codes)}), rng.normal(size=40)[codes]
    model = WNNRegressor((16,), n_replicas=4, mix_partitions=False, random_state=0)
    assert model.fit(dd.from_pandas(X, 4), y).score(X, y) > 0.9


@given(*[st.integers(1, 12)] * 3)
def test_a_pass_visits_each_row_once_and_shares_them_evenly(
    n_replicas, n_rounds, n_shards
):
    config = SimpleNamespace(
        n_replicas=n_replicas, rounds_per_pass=n_rounds, max_iter=3
    )
    stretches, shares = [], Counter()
    for position in range(count_rounds(config)):
        round_ = Round(config, n_shards, 1, position)
        for replica in range(n_replicas):
            for shard, (low, high, whole), (begin, end), _ in round_.slices(replica, 0):
                stretches.append([shard + Fraction(i, whole) for i in (low, high)])
                shares[replica] += Fraction(high - low, whole)
                assert 1 / 3 - 1e-9 <= begin < end <= 2 / 3 + 1e-9
    starts, stops = zip(*sorted(stretches), strict=True)
    assert (*starts, n_shards) == (0, *stops)
    assert set(shares.values()) == {Fraction(n_shards, n_replicas)}


def test_replicas_of_sorted_partitions_are_about_as_good_as_one():
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 20_000, 4))
    y, y_test = (np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] for x in (X, X_test))
    y, y_test = (v + rng.normal(0, 0.3, len(v)) for v in (y, y_test))
    order = y.argsort()
    lazy = da.from_array(X[order], (2500, 4)), da.from_array(y[order], 2500)

    def error(*data, **parameters):
        model = WNNRegressor((32, 32), max_iter=20, random_state=0, **parameters)
        return np.std(model.fit(*data).predict(X_test) - y_test)

    alone = error(X, y, n_replicas=1)
    assert alone < 0.33
    assert error(*lazy, n_replicas=8) < 1.1 * alone
    assert error(*lazy, n_replicas=8, mix_partitions=False, averaging="plain") > 0.6


def test_automatic_replicas_follow_the_rows_and_not_the_chunks():
    X = np.random.default_rng(0).random((150_000, 2))

    def count(n_rows, chunk):
        lazy = da.from_array(X[:n_rows], (chunk, 2))
        return WNNRegressor((64, 64), max_iter=1).fit(lazy, lazy[:, 0]).n_replicas_

    assert count(1000, 1000) == count(1000, 20) == 1
    assert count(150_000, 150_000) == count(150_000, 10_000) > 1
