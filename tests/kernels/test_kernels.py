from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn._kernels.activations import ACTIVATIONS
from dask_wnn._kernels.layout import Architecture, Ramp
from dask_wnn._kernels.preprocessing import shuffle_rows, shuffle_runs
from dask_wnn._model import kernel_arguments
from dask_wnn._model.network import evaluate, initialise, outputs
from dask_wnn._model.rows import Rows

LOSSES = "squared", "logistic", "softmax"  # The others are tested with the regressor.


@st.composite
def architectures(draw):
    hidden = draw(st.lists(st.integers(1, 150), min_size=1, max_size=3))
    tables = draw(
        st.lists(st.tuples(st.integers(1, 9), st.integers(0, 20)), max_size=3)
    )
    bag = draw(st.just((0, 0)) | st.tuples(st.integers(1, 50), st.integers(1, 20)))
    least = 0 if any(width for _, width in [*tables, bag]) else 1
    n_numbers = draw(st.integers(least, 40) | st.integers(250, 700))
    sources = st.integers(0, max(n_numbers - 1, 0))
    ramps = st.builds(Ramp, sources, st.floats(-1, 1), *[st.floats(0.5, 4)] * 2)
    return Architecture(
        n_numbers,
        tuple(tables),
        tuple(hidden),
        tuple(draw(st.sampled_from(ACTIVATIONS)) for _ in hidden),
        draw(st.integers(1, 20)),
        draw(st.sampled_from(LOSSES)),
        draw(st.booleans()),
        tuple(draw(st.lists(ramps, max_size=min(n_numbers, 20)))),
        bag,
        tuple(draw(st.lists(sources, max_size=min(n_numbers, 3)))),
    )


def test_the_reference_knows_every_activation(reference):
    assert set(reference.functions) == set(ACTIVATIONS)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_are_accurate_everywhere(kernels, reference, activation):
    network = initialise(
        Architecture(1, (), (1,), (activation,), 1, "squared", False), 0
    )
    network.state[:] = 0
    network.array("weights_0")[:] = network.array("weights_1")[:] = 1
    t = np.r_[np.linspace(-25, 25, 5001), -1e15, 1e15].astype(np.float32)[:, None]
    expected = reference.functions[activation](t.astype(float))
    assert_allclose(kernels.run(network, Rows(t)), expected, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_finite_differences(kernels, reference, activation, loss):
    shape, ramps = (3, ((4, 2),), (7, 5)), (Ramp(2, 0.3, 2.0, -0.2),)
    architecture = Architecture(*shape, (activation,) * 2, 3, loss, True, ramps, (6, 2))
    network, rows = kernels.make(architecture, 83, weighted=True)
    expected = reference.gradient(architecture, reference.arrays_of(network), rows)
    for name, slopes in kernels.gradient(network, rows).items():
        assert_allclose(slopes, expected[name], atol=2e-5, rtol=1e-4, err_msg=name)


@given(architectures(), st.integers(1, 300), st.booleans())
def test_any_shape_matches_the_reference(
    kernels, reference, architecture, n_rows, weighted
):
    network, rows = kernels.make(architecture, n_rows, weighted)
    arrays, rng = reference.arrays_of(network), np.random.default_rng(0)
    expected = reference.outputs(architecture, arrays, rows)
    assert_allclose(kernels.run(network, rows), expected, atol=1e-4)
    subset = rng.integers(n_rows, size=70)
    assert_allclose(outputs(network, rows, subset), expected[subset], atol=1e-4)
    total = reference.summed_loss(architecture, arrays, rows)
    assert evaluate(network, rows).total == pytest.approx(total, rel=1e-4, abs=1e-3)
    for name, slopes in kernels.gradient(network, rows).items():
        direction = rng.normal(size=slopes.shape)
        up, down = (
            reference.summed_loss(
                architecture, arrays | {name: arrays[name] + h * direction}, rows
            )
            for h in (1e-6, -1e-6)
        )
        margin = 1e-4 * (1 + float(np.linalg.norm(slopes)))
        along = (up - down) / 2e-6 / n_rows
        assert (slopes * direction).sum() == pytest.approx(along, abs=margin), name


@given(architectures(), st.integers(0, 199))
def test_a_prediction_does_not_depend_on_the_other_rows(kernels, architecture, start):
    network, rows = kernels.make(architecture, 200)
    together = kernels.run(network, rows)
    assert_array_equal(kernels.run(network, rows[start:]), together[start:])
    assert_array_equal(kernels.run(network, rows[:3]), together[:3])
    assert_array_equal(
        kernels.run(network, rows[start : start + 1]), together[start : start + 1]
    )


@given(architectures(), st.integers(1, 300))
def test_scratch_space_is_neither_read_unset_nor_overrun(kernels, architecture, n_rows):
    network, rows = kernels.make(architecture, n_rows)
    names = "dropout category_dropout table_noise group_lasso"
    options, margin, results = dict.fromkeys(names.split(), 0.1), 5000, []
    for filling in 0.0, np.nan:
        block = np.full(network.layout.scratch + 2 * margin, filling, np.float32)
        with patch.object(
            kernel_arguments, "scratch", return_value=block[margin:-margin]
        ):
            predicted = kernels.run(network, rows)
            block[margin:-margin] = filling
            trained, _ = kernels.step(network, rows, rate=0.1, **options)
        assert_array_equal([block[:margin], block[-margin:]], filling)
        results.append(np.r_[predicted.ravel(), trained.state.ravel(), trained.tables])
    assert_array_equal(*results)


@pytest.mark.parametrize("solver", ["adam", "adamax", "sgd"])
def test_solvers_follow_their_equations(kernels, solver):
    architecture = Architecture(5, (), (9, 6), ("morlet",) * 2, 2, "squared", False)
    network, rows = kernels.make(architecture, 37)
    rate, beta, decay, name = 0.05, 0.8, 0.5, "weights_1"
    expected, m, v = network.array(name).astype(float), 0.0, 0.0
    for n in range(1, 6):
        g = kernels.gradient(network, rows)[name].astype(float)
        m = beta * m + (-rate * g if solver == "sgd" else (1 - beta) * g)
        v = 0.99 * v + 0.01 * g**2 if solver == "adam" else np.maximum(0.99 * v, abs(g))
        scale = np.sqrt(v / (1 - 0.99**n)) if solver == "adam" else v
        move = m if solver == "sgd" else -rate * m / (1 - beta**n) / scale
        expected = expected / (1 + rate * decay) + move
        network, _ = kernels.step(network, rows, solver, rate, beta, decay)
        assert_allclose(network.array(name), expected, atol=n * 1e-3 * rate)


def test_dropout_silences_its_share_of_units_and_scales_the_rest(kernels):
    architecture = Architecture(1, (), (100,), ("gaussian",), 1, "squared", False)
    network = initialise(architecture, 0)
    network.state[:] = 0  # Every unit gives one, and so does their mean.
    network.array("weights_1")[:] = 0.01
    rows = Rows(np.tile(np.float32([0, 1]), (5000, 1)))
    variance = 0.2 / 0.8 / 100
    assert kernels.step(network, rows, dropout=0.2)[1].mean == pytest.approx(
        variance / 2, rel=0.1
    )
    assert evaluate(network, rows).mean < 1e-9


def test_training_leaves_its_arguments_alone(kernels):
    architecture = Architecture(4, ((5, 2),), (6,), ("morlet",), 1, "logistic", True)
    network, rows = kernels.make(architecture, 50)
    before = network.state.copy(), rows.dense.copy(), network.tables.copy()
    trained, _ = kernels.step(network, rows, rate=0.1)
    assert_array_equal(network.state, before[0])
    assert_array_equal(rows.dense, before[1])
    assert_array_equal(network.tables, before[2])
    assert (trained.state != network.state).any()


@given(st.integers(0, 500), st.integers(1, 40), st.integers(0, 2**62))
def test_shuffles_keep_every_row_once(n_rows, run_length, seed):
    order = np.empty(n_rows, np.int32)
    shuffle_runs(order, run_length, seed)
    assert_array_equal(np.sort(order), np.arange(n_rows))
    original = np.arange(3 * n_rows, dtype=np.float32).reshape(-1, 3)
    rows = original.copy()
    shuffle_rows(rows, seed)
    assert_array_equal(rows[rows[:, 0].argsort()], original)
