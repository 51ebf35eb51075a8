import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

from dask_wnn._io.format.network import pack_network, unpack_network
from dask_wnn._kernels.layout import Architecture, Ramp
from dask_wnn._model.network import OptimizerConfig, initialise, outputs, run_sgd
from dask_wnn._model.rows import Rows
from dask_wnn._model.table_change import table_change

SHAPE = Architecture(
    2, ((500, 3), (4, 0), (9, 18)), (6,), ("morlet",), 1, "squared", True, bag=(900, 5)
)
ADAM = OptimizerConfig("adam", 4, 0.9, 0.5, (0.0,), True)


def unused_entries(rows):
    return {
        "embedding_0": np.setdiff1d(np.arange(500), rows.dense[:, 2].astype(int)),
        "bag": np.setdiff1d(np.arange(900), rows.bag.indices),
    }


@pytest.mark.parametrize("table_decay", [0, 1, 1000], ids=["none", "usual", "huge"])
def test_untouched_entries_decay_at_every_step(kernels, table_decay):
    network, rows = kernels.make(SHAPE, 40)
    rates = np.linspace(0.01, 0.03, 10)
    trained, _ = run_sgd(
        network, rows, ADAM._replace(table_decay=table_decay), rates, 0
    )
    factor = np.prod(1 / (1 + rates * 0.5 * table_decay))
    for name, unused in unused_entries(rows).items():
        expected = network.array(name)[unused] * factor
        assert_allclose(trained.array(name)[unused], expected, rtol=1e-5)


def test_lazy_decay_trains_as_decay_after_each_step_does(kernels):
    network, rows = kernels.make(SHAPE, 1)
    rates, optimizer = np.full(30, 0.02), ADAM._replace(batch_size=1, table_decay=100)
    at_once, _ = run_sgd(network, rows[np.zeros(30, int)], optimizer, rates, 0)
    for rate in rates:
        network, _ = run_sgd(network, rows, optimizer, rate[None], 0)
    assert_allclose(at_once.tables, network.tables, atol=1e-5)


def test_entries_follow_their_equation(kernels):
    network, rows = kernels.make(SHAPE, 60)
    v = None
    for _ in range(3):
        g = kernels.gradient(network, rows)["embedding_0"].astype(float)
        own = (g**2).mean(axis=1, keepdims=True)
        now = own[own > 0].mean()
        v = 0.99 * (v or now) + 0.01 * now
        expected = network.array("embedding_0") - 0.01 * g * np.sqrt(2 / (v + own))
        network, _ = kernels.step(network, rows, rate=0.01)
        assert_allclose(network.array("embedding_0"), expected, atol=1e-5)


def test_overwriting_gives_the_same_network_in_the_same_memory(kernels):
    network, rows = kernels.make(SHAPE, 40)
    arguments = rows, ADAM, np.full(10, 0.01), 0
    expected, _ = run_sgd(network, *arguments)
    trained, _ = run_sgd(network, *arguments, overwrite=True)
    assert trained.tables is network.tables
    assert_array_equal(trained.tables, expected.tables)
    assert_array_equal(trained.state, expected.state)


def test_changes_hold_only_touched_entries_and_add_up_to_the_mean(kernels):
    start, rows = kernels.make(SHAPE, 40)
    first, _ = run_sgd(start, rows[:20], ADAM, np.full(5, 0.01), 0)
    second, _ = run_sgd(start, rows[20:], ADAM, np.full(5, 0.03), 0)
    change = table_change(start, first).times(0.25)
    change = change.plus(table_change(start, second).times(0.75))
    expected = 0.25 * first.tables + 0.75 * second.tables
    assert_allclose(change.apply(start.tables), expected, atol=2e-5)
    assert len(change.values) <= 40 * 3 + 9 * 18 + rows.bag.nnz * 5


def test_a_bag_learns_as_well_as_tuned_logistic_regression():
    rng, n_rows, n_words = np.random.default_rng(0), 6000, 20_000
    words = rng.zipf(1.2, 20 * n_rows) % n_words
    X = csr_array((np.ones(len(words)), words, np.arange(n_rows + 1) * 20))
    X.sum_duplicates()
    X = normalize(X).astype(np.float32)
    y = X @ rng.normal(0, 4, X.shape[1]) > rng.logistic(size=n_rows)
    peers = (
        LogisticRegression(alpha=alpha, max_iter=500).fit(X[:4000], y[:4000])
        for alpha in (1, 0.1, 0.01)
    )
    best = min(log_loss(y[4000:], peer.predict_proba(X[4000:])) for peer in peers)

    shape = Architecture(0, (), (16,), ("morlet",), 1, "logistic", True)
    network = initialise(replace(shape, bag=(X.shape[1], 8)), 0)
    rows = Rows(y[:, None].astype(np.float32), X)
    optimizer = ADAM._replace(batch_size=100, table_noise=4000**-0.5)
    for seed, rates in enumerate(np.linspace(0.01, 0, 800).reshape(20, 40)):
        network, _ = run_sgd(network, rows[:4000], optimizer, rates, seed << 32)
    assert log_loss(y[4000:], expit(outputs(network, rows[4000:]))) < 1.05 * best


def test_effective_weights_give_the_outputs_of_a_linear_network(kernels):
    network, rows = kernels.make(replace(SHAPE, ignored=(1,)), 10)
    network.array("weights_1")[:] = network.array("translations_1")[:] = 0
    indices = rows.dense[:, 2:5].astype(int).T
    tables = [network.array(f"embedding_{i}")[indices[i]] for i in range(3)]
    inputs = np.hstack([rows.dense[:, :2], *tables, rows.bag @ network.array("bag")])
    expected = inputs @ network.effective("skip").T
    assert_allclose(outputs(network, rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    "store",
    [
        lambda n: unpack_network(pack_network(n)),
        lambda n: pickle.loads(pickle.dumps(n)),
    ],
)
def test_a_stored_network_learns_on_alike(kernels, store):
    changes = {
        "ramps": (Ramp(0, 0.0, 1.0, 0.5),),
        "ignored": (1,),
        "dilation_limit": 0.2,
    }
    network, rows = kernels.make(replace(SHAPE, **changes), 40)
    arguments = rows, ADAM, np.full(10, 0.01), 0
    network, _ = run_sgd(network, *arguments)
    expected, _ = run_sgd(network, *arguments)
    found, _ = run_sgd(store(network), *arguments)
    assert found.architecture == expected.architecture
    assert_array_equal(outputs(found, rows), outputs(expected, rows))
