"""The network's equations in plain float64 NumPy, to compare the kernels with."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logsumexp

FUNCTIONS = {
    "morlet": lambda t: np.cos(1.75 * t) * np.exp(-(t**2) / 2),
    "gaussian": lambda t: np.exp(-(t**2)),
    "mexican_hat": lambda t: (1 - t**2) * np.exp(-(t**2) / 2),
    "logistic": expit,
    "tanh": np.tanh,
}


def arrays_of(network):
    return {name: network.array(name).astype(float) for name in network.layout.places}


def outputs(architecture, arrays, rows):
    n, depth = architecture.n_numbers, len(architecture.hidden)
    embedded = [
        arrays[f"embedding_{i}"][rows[:, n + i].astype(int)]
        for i in range(len(architecture.embeddings))
    ]
    ramps = [
        np.interp(rows[:, j], [centre - 1 / gain, centre + 1 / gain], [-1, 1]) - shift
        for j, centre, gain, shift in architecture.ramps
    ]
    numbers = np.column_stack([rows[:, :n], *ramps])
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
    y, weights = np.hsplit(rows[:, start:].astype(float), [architecture.n_targets])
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
