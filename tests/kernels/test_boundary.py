"""The kernels check no bounds, so whatever would leave them is refused beforehand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dask_wnn._kernels.layout import Architecture, Ramp
from dask_wnn._model.network import (
    OptimizerConfig,
    evaluate,
    initialise,
    outputs,
    predict,
    predict_blend,
    run_sgd,
)
from dask_wnn._model.rows import Inputs, Rows

SHAPE = Architecture(2, ((5, 3),), (6,), ("morlet",), 1, "squared", True, bag=(7, 2))
ADAM = OptimizerConfig("adam", 100, 0.9, 0.0, (0.0,), True)


@pytest.fixture
def case(kernels):
    return kernels.make(SHAPE, 200)


@pytest.fixture(params=["train", "evaluate", "outputs", "predict"])
def use(request, kernels):
    return {
        "train": lambda network, rows: kernels.step(network, rows, rate=0.1)[0].tables,
        "evaluate": evaluate,
        "outputs": outputs,
        "predict": kernels.run,
    }[request.param]


@pytest.mark.parametrize("index", [-1, 5, 1e20, np.nan])
def test_a_category_out_of_range(case, use, index):
    network, rows = case
    rows.dense[150, 2] = index
    with pytest.raises(IndexError, match="out of range"):
        use(network, rows)


@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("value", [-1, 100_000])
def test_a_sparse_entry_out_of_range(case, use, part, value):
    network, rows = case
    getattr(rows.bag, part)[150] = value
    with pytest.raises(IndexError, match="out of range"):
        use(network, rows)


def test_a_bag_that_does_not_fit(case, use):
    network, rows = case
    for bag in None, rows.bag[:-1], rows.bag[:, :-1], rows.bag.tocsc():
        with pytest.raises(ValueError, match="bag"):
            use(network, Rows(rows.dense, bag))


def test_parameters_that_do_not_fit(case, use):
    network, rows = case
    for change in {"state": network.state[:, :-16]}, {"tables": network.tables[:-1]}:
        with pytest.raises(ValueError, match="shape"):
            use(replace(network, **change), rows)


def test_other_types_and_strides_are_converted(case, use):
    network, rows = case
    bag = rows.bag.astype(np.float64)
    bag.indices, bag.indptr = bag.indices.astype(np.int64), bag.indptr.astype(np.int64)
    other = Rows(np.asfortranarray(rows.dense, np.float64), bag)
    assert_array_equal(use(network, other), use(network, rows))


@pytest.mark.parametrize("width", [3, 6])
def test_rows_of_another_width(case, width):
    network, rows = case
    with pytest.raises(ValueError, match="rows of shape"):
        evaluate(network, Rows(np.zeros((200, width), np.float32), rows.bag))


@pytest.mark.parametrize("shape", [(2, 200), (4, 200), (3, 199)])
def test_inputs_of_another_shape(case, shape):
    network, rows = case
    with pytest.raises(ValueError, match="inputs of shape"):
        predict(network, Inputs(np.zeros(shape, np.float32), rows.bag, 200))


@pytest.mark.parametrize(
    "subset", [np.int32([0, -1]), np.int32([200]), np.int64([2**32])], ids=str
)
def test_a_subset_out_of_range(case, subset):
    with pytest.raises(IndexError, match="out of range"):
        evaluate(*case, subset)
    with pytest.raises(IndexError, match="out of range"):
        run_sgd(*case, ADAM, np.ones(1), 0, subset)


def test_too_few_rates_or_chances(case):
    with pytest.raises(ValueError, match="rates"):
        run_sgd(*case, ADAM, np.ones(1), 0)
    with pytest.raises(ValueError, match="dropout"):
        run_sgd(*case, ADAM._replace(dropout=()), np.ones(2), 0)


@pytest.mark.parametrize(
    "change",
    [
        {"ramps": (Ramp(2, 0.0, 1.0, 0.0),)},
        {"ignored": (-1,)},
        {"embeddings": ((0, 3),)},
        {"hidden": (6, 6)},
        {"loss_parameters": (0.1, 0.9)},
    ],
    ids=str,
)
def test_an_inconsistent_architecture(change):
    with pytest.raises(ValueError, match="inconsistent"):
        initialise(replace(SHAPE, **change), 0)


def test_a_blend_is_the_weighted_sum_of_networks_with_the_same_outputs(case):
    first, rows = case
    second = initialise(replace(SHAPE, hidden=(300,)), 1)
    inputs = Inputs(rows.dense[:, :3].T.copy(), rows.bag, 200)
    expected = 0.25 * predict(first, inputs) + 0.75 * predict(second, inputs)
    assert_array_equal(predict_blend((first, second), (0.25, 0.75), inputs), expected)
    with pytest.raises(ValueError, match="shape"):
        predict_blend(
            (first, initialise(replace(SHAPE, n_outputs=2), 1)), (1, 1), inputs
        )
