"""The equations that the JAX and PyTorch peers share; ``xp`` is the array module."""

from itertools import pairwise

import numpy as np

RATE, BETA_2 = 1e-3, 0.99  # The second is that of dask_wnn.


def initial_parameters(sizes):
    """Weights, translations and log-dilations by layer, then output weights and bias.

    ``sizes`` lists the features, the hidden widths and the outputs.
    """
    rng = np.random.default_rng(0)
    arrays = []
    for inputs, units in pairwise(sizes):
        weights = rng.normal(0, 0.5 / inputs**0.5, (inputs, units))
        arrays += [weights, rng.uniform(-1, 1, units), np.zeros(units)]
    return [array.astype(np.float32) for array in arrays[:-1]]


def forward(xp, parameters, X):
    *hidden, output_weights, bias = parameters
    for start in range(0, len(hidden), 3):
        weights, translation, log_dilation = hidden[start : start + 3]
        t = (X @ weights - translation) * xp.exp(-log_dilation)
        X = xp.cos(1.75 * t) * xp.exp(-0.5 * t * t)
    return X @ output_weights + bias


def adam(xp, parameters, gradients, means, squares, step):
    """Return the new parameters and both moments."""
    rate = RATE * xp.sqrt(1 - BETA_2**step) / (1 - 0.9**step)
    means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
    squares = [
        BETA_2 * v + (1 - BETA_2) * g * g
        for v, g in zip(squares, gradients, strict=True)
    ]
    parameters = [
        p - rate * m / (xp.sqrt(v) + 1e-8)
        for p, m, v in zip(parameters, means, squares, strict=True)
    ]
    return parameters, means, squares


def shuffled_batches(rows, batch_size, passes):
    """Row numbers of shape (steps, batch_size), in a new order for each pass."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(rows) for _ in range(passes)]
    return np.concatenate(orders).reshape(-1, batch_size)
