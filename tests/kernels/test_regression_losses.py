"""The kernel's losses against scikit-learn's metrics, and their finite differences."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from dask_wnn._kernels.layout import Architecture
from dask_wnn._model.network import evaluate, initialise, predict, run_sgd
from dask_wnn._model.objectives import Classification, Regression
from dask_wnn._model.optimizer import OptimizerConfig
from dask_wnn._model.rows import Inputs, Rows

N_ROWS = 70


def pinball(levels, y, z, weights):
    return sum(
        metrics.mean_pinball_loss(
            y[:, j % y.shape[1]], column, alpha=level, sample_weight=weights
        )
        for j, (column, level) in enumerate(zip(z.T, levels, strict=True))
    )


def deviance(power, y, z, weights):
    measure = partial(metrics.mean_tweedie_deviance, sample_weight=weights, power=power)
    return sum(map(measure, y.T, np.exp(z.T), strict=True)) / 2


def halved(measure, y, z, weights):
    return measure(y, z, sample_weight=weights) * y.shape[1] / 2


def log_loss(y, z, weights):
    odds = np.exp(z if z.shape[1] > 1 else np.c_[0 * z, z])
    return metrics.log_loss(y, odds / odds.sum(1, keepdims=True), sample_weight=weights)


def amounts(n_columns, zeros=0.0):
    rng = np.random.default_rng(0)
    y = rng.lognormal(0, 1.5, (N_ROWS, n_columns))
    return y * (rng.random(y.shape) >= zeros)


CASES = {
    "squared": (Regression(), amounts(2), partial(halved, metrics.mean_squared_error)),
    "absolute": (
        Regression("absolute_error"),
        amounts(2),
        partial(halved, metrics.mean_absolute_error),
    ),
    "quantile": (Regression("quantile", 0.8), amounts(2), partial(pinball, [0.8, 0.8])),
    "quantiles": (
        Regression("quantile", (0.9, 0.05, 0.5)),
        amounts(1),
        partial(pinball, [0.9, 0.05, 0.5]),
    ),
    "poisson": (Regression("poisson"), amounts(2, 0.4), partial(deviance, 1)),
    "gamma": (Regression("gamma"), amounts(1), partial(deviance, 2)),
    "tweedie": (
        Regression("tweedie", power=1.3),
        amounts(1, 0.4),
        partial(deviance, 1.3),
    ),
    "cubic": (Regression("tweedie", power=3), amounts(1), partial(deviance, 3)),
    "binary": (Classification(), np.arange(N_ROWS) % 2, log_loss),
    "multiclass": (Classification(), np.arange(N_ROWS) % 3, log_loss),
}


@pytest.mark.parametrize(("task", "y", "reference"), CASES.values(), ids=CASES)
def test_loss_and_gradient(task, y, reference):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(N_ROWS, 2)), rng.uniform(0.5, 1.5, N_ROWS)
    objective = task.objective(task.summarise(y, weights))
    targets = objective.encode(y)[0]
    shape = Architecture(
        2,
        (),
        (3,),
        ("tanh",),
        objective.n_outputs,
        objective.loss,
        True,
        loss_parameters=objective.loss_parameters,
    )
    network = initialise(shape, 0)
    network.array("skip")[:] = rng.normal(0, 0.5, (objective.n_outputs, 2))
    rows = Rows(np.column_stack([X, targets, weights]).astype(np.float32))
    z = predict(network, Inputs(X.T.astype(np.float32, "C"), None, N_ROWS))

    expected = reference(targets, z, weights)
    assert evaluate(network, rows).mean == pytest.approx(expected, rel=1e-4)
    found = np.average(objective.losses(z, targets), weights=weights)
    assert found == pytest.approx(expected)
    constant, loss = objective.baseline()
    assert loss == pytest.approx(reference(targets, 0 * z + constant, weights), 0.01)

    # A step of plain descent moves each skip weight by its gradient.
    descent = OptimizerConfig("sgd", N_ROWS, 0.0, 0.0, (0.0,), False)
    stepped, _ = run_sgd(network, rows, descent, np.array([0.01]), 0)
    slopes = (network.array("skip") - stepped.array("skip")) / 0.01
    for (output, column), slope in np.ndenumerate(slopes):
        nudge = 1e-6 * np.outer(X[:, column], np.arange(z.shape[1]) == output)
        gap = reference(targets, z + nudge, weights) - reference(
            targets, z - nudge, weights
        )
        assert_allclose(slope, gap / 2e-6 * weights.mean(), rtol=1e-3, atol=1e-4)
