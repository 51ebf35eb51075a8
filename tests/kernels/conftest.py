"""The network's equations in plain float64 NumPy, to compare the kernels with."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.special import expit, logsumexp

from dask_wnn._model.network import Network, OptimizerConfig, predict, run_sgd
from dask_wnn._model.rows import Inputs, Rows

FUNCTIONS = {
    "morlet": lambda t: np.cos(1.75 * t) * np.exp(-(t**2) / 2),
    "gaussian": lambda t: np.exp(-(t**2)),
    "mexican_hat": lambda t: (1 - t**2) * np.exp(-(t**2) / 2),
    "logistic": expit,
    "tanh": np.tanh,
}


def arrays_of(network):
    return {name: array[0].astype(float) for name, array in network.arrays().items()}


def outputs(architecture, arrays, rows):
    n, depth = architecture.n_numbers, len(architecture.hidden)
    rows, bag = rows.dense, rows.bag
    embedded = [
        arrays[f"embedding_{i}"][rows[:, n + i].astype(int)]
        for i in range(len(architecture.embeddings))
    ]
    embedded += [] if bag is None else [bag.toarray() @ arrays["bag"]]
    embedded = [
        e / np.exp(a) for e, a in zip(embedded, arrays["table_dilations"], strict=True)
    ]
    ramps = [
        np.interp(rows[:, j], [centre - 1 / gain, centre + 1 / gain], [-1, 1]) - shift
        for j, centre, gain, shift in architecture.ramps
    ]
    numbers = np.column_stack([rows[:, :n], *ramps])
    sources = [*range(n), *(ramp.source for ramp in architecture.ramps)]
    numbers[:, np.isin(sources, architecture.ignored)] = 0
    inputs = np.hstack([numbers / np.exp(arrays["input_dilations"]), *embedded])
    values = inputs
    for i, name in enumerate(architecture.activations):
        t = values @ arrays[f"weights_{i}"].T - arrays[f"translations_{i}"]
        values = FUNCTIONS[name](t / np.exp(arrays[f"dilations_{i}"]))
    values = values @ arrays[f"weights_{depth}"].T - arrays[f"translations_{depth}"]
    return values + (inputs @ arrays["skip"].T if architecture.skip else 0)


def summed_loss(architecture, arrays, rows):
    z = outputs(architecture, arrays, rows)
    start = architecture.n_numbers + len(architecture.embeddings)
    y, weights = np.hsplit(
        rows.dense[:, start:].astype(float), [architecture.n_targets]
    )
    if architecture.loss == "softmax":
        losses = logsumexp(z, axis=1) - z[np.arange(len(z)), y[:, 0].astype(int)]
    elif architecture.loss == "logistic":
        losses = (np.logaddexp(0, z) - y * z).sum(axis=1)
    else:
        losses = ((z - y) ** 2).sum(axis=1) / 2
    return losses @ weights[:, 0] if weights.size else losses.sum()


def gradient(architecture, arrays, rows):
    """Central differences of the mean loss, one parameter at a time."""
    slopes = {name: np.zeros_like(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        for index in np.ndindex(array.shape):
            centre, ends = array[index], []
            for array[index] in centre + 1e-6, centre - 1e-6:
                ends.append(summed_loss(architecture, arrays, rows))
            array[index] = centre
            slopes[name][index] = (ends[0] - ends[1]) / 2e-6 / len(rows)
    return slopes


@pytest.fixture(scope="session")
def reference():
    return SimpleNamespace(
        functions=FUNCTIONS,
        arrays_of=arrays_of,
        outputs=outputs,
        summed_loss=summed_loss,
        gradient=gradient,
    )


def make(architecture, n_rows, weighted=False, seed=0):
    """A network with no parameter at a special value, and rows for it."""
    rng, network = np.random.default_rng(seed), Network.zeros(architecture)
    for name, stack in network.arrays().items():
        spread = max(stack.shape[-1], 1) ** -0.5 if stack.ndim == 3 else 0.3
        stack[0] = rng.normal(0, spread, stack.shape[1:]) * (name != "table_moments")
    targets = {
        "squared": rng.normal(size=(n_rows, architecture.n_outputs)),
        "logistic": rng.integers(2, size=(n_rows, architecture.n_outputs)),
        "softmax": rng.integers(architecture.n_outputs, size=n_rows),
    }
    columns = [
        rng.normal(size=(n_rows, architecture.n_numbers)),
        *(rng.integers(levels, size=n_rows) for levels, _ in architecture.embeddings),
        targets[architecture.loss],
        rng.uniform(0, 2, (n_rows, int(weighted))),
    ]
    bag = None
    if n_entries := architecture.bag[0]:
        shape, density = (n_rows, n_entries), min(0.5, 4 / n_entries)
        bag = random_array(shape, density=density, format="csr", dtype="f4", rng=rng)
    return network, Rows(np.column_stack(columns).astype(np.float32), bag)


def run(network, rows):
    columns = rows.dense[:, : network.architecture.n_features].T.copy()
    return predict(network, Inputs(columns, rows.bag, len(rows)))


def step(network, rows, solver="adam", rate=0.0, momentum=0.0, decay=0.0, **options):
    """Train on all the rows as one batch."""
    dropouts = (options.pop("dropout", 0.0),) * len(network.architecture.hidden)
    optimizer = OptimizerConfig(solver, len(rows), momentum, decay, dropouts, True)
    return run_sgd(network, rows, optimizer._replace(**options), np.array([rate]), 1)


def kernel_gradient(network, rows, **options):
    """Without momentum, Adam's first moment is the gradient, and so is SGD's step."""
    slopes = {}
    dense = step(network, rows, **options)[0].arrays()
    stepped = step(network, rows, "sgd", 64.0, **options)[0]
    for name in dense:
        if name in network.architecture.tables:
            slopes[name] = (network.array(name) - stepped.array(name)) / 64
        else:
            slopes[name] = dense[name][1]
    return slopes


@pytest.fixture(scope="session")
def kernels():
    return SimpleNamespace(make=make, run=run, step=step, gradient=kernel_gradient)
