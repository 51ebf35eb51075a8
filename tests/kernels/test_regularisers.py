"""Noise is measured through a linear network whose target is its clean output.

Twice the squared loss is then the mean square of what the noise adds.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from dask_wnn._kernels.layout import Architecture, Ramp
from dask_wnn._model.network import Network, outputs
from dask_wnn._model.rows import Rows

RAMPS = (Ramp(0, 0.0, 0.25, 0.0),)
SHAPE = Architecture(1, ((3, 1),), (1,), ("tanh",), 1, "squared", True, RAMPS, (4, 1))
NUMBER, RAMP, EMBEDDING, BAG = np.eye(4)


def linear(weights, n_rows=20_000):
    """Every row has the number 2, the ramp 0.5, the embedding 3 and the bag 3 + 8."""
    network = Network.zeros(SHAPE)
    network.array("skip")[:] = weights
    network.array("embedding_0")[:, 0] = 1, 0, 3
    network.array("bag")[:, 0] = 1, 2, 0, 2
    dense = np.tile(np.float32([2, 2, np.dot(weights, [2, 0.5, 3, 11])]), (n_rows, 1))
    return network, Rows(
        dense, csr_array(np.tile(np.float32([3, 4, 0, 0]), (n_rows, 1)))
    )


@pytest.mark.parametrize(
    ("option", "weights", "mean_square"),
    [
        ("category_dropout", EMBEDDING, 0.2 * (3 - 1) ** 2),
        ("category_dropout", BAG, (3**2 + 8**2) * 0.25),
        ("table_noise", EMBEDDING, 0.2**2 * 10),
        ("table_noise", BAG, 0.2**2 * 9 * 25),
    ],
)
def test_noise_has_its_stated_size(kernels, option, weights, mean_square):
    network, rows = linear(weights)
    _, loss = kernels.step(network, rows, **{option: 0.2})
    assert 2 * loss.mean == pytest.approx(mean_square, rel=0.05)
    assert_allclose(outputs(network, rows)[:, 0], rows.dense[:, -1], rtol=1e-5)


@pytest.mark.parametrize("option", ["dropout", "category_dropout"])
def test_the_gradient_sees_the_same_noise_as_the_loss(kernels, option):
    shape = Architecture(
        3, ((5, 2),), (7,), ("morlet",), 2, "squared", True, RAMPS, (9, 3)
    )
    network, rows = kernels.make(shape, 150)
    for name, slopes in kernels.gradient(network, rows, **{option: 0.3}).items():
        direction = np.random.default_rng(0).normal(size=slopes.shape)
        ends = []
        for h in 3e-3, -3e-3:
            moved = network.copy()
            moved.array(name)[:] += h * direction
            ends.append(kernels.step(moved, rows, **{option: 0.3})[1].mean)
        along = (ends[0] - ends[1]) / 6e-3
        assert (slopes * direction).sum() == pytest.approx(along, abs=3e-3), name


@pytest.mark.parametrize("name", ["weights_0", "skip"])
def test_lasso_and_group_lasso_are_proximal_steps(kernels, name):
    shape = Architecture(21, (), (7, 5), ("morlet",) * 2, 3, "squared", True)
    network, rows = kernels.make(shape, 30)
    plain, _ = kernels.step(network, rows, rate=0.1)
    found, _ = kernels.step(network, rows, rate=0.1, lasso=0.5, group_lasso=1.5)
    weights = plain.array(name)
    weights = np.sign(weights) * (np.abs(weights) - 0.05).clip(min=0)
    weights *= (1 - 0.15 / np.sqrt((weights**2).mean(axis=0) + 1e-30)).clip(min=0)
    assert 0 < weights.any(axis=0).sum() < 21
    assert_allclose(found.array(name), weights, atol=3e-4)
    assert_allclose(found.array("weights_1"), plain.array("weights_1"))
