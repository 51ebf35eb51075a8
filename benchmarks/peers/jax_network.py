"""JAX: a whole fit is one ``jit``-compiled ``scan`` over the minibatches."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from . import network

_forward = partial(network.forward, jnp)


def trainer(X, y, sizes, batch_size, passes):
    """Return a function that trains from scratch; the data is already on the device."""
    X, y, parameters = jax.device_put((X, y, network.initial_parameters(sizes)))

    def train():
        batches = network.shuffled_batches(len(X), batch_size, passes)
        return jax.block_until_ready(_train(parameters, X, y, batches))

    return train


def predictor(X, sizes, block_rows=None):
    """Return a function that predicts all rows, at once or in cache-sized blocks."""
    parameters = jax.device_put(network.initial_parameters(sizes))
    blocks = (-1, block_rows or len(X), X.shape[1])
    return lambda: np.asarray(_predict(parameters, np.asarray(X).reshape(blocks)))


def _loss(parameters, X, y):
    outputs = _forward(parameters, X)
    if outputs.shape[1] > 1:
        return -jnp.take_along_axis(jax.nn.log_softmax(outputs), y[:, None], 1).mean()
    if jnp.issubdtype(y.dtype, jnp.floating):
        return jnp.square(outputs[:, 0] - y).mean()
    return (jax.nn.softplus(outputs[:, 0]) - y * outputs[:, 0]).mean()


@jax.jit
def _train(parameters, X, y, batches):
    def update(state, batch):
        (parameters, *moments), (rows, step) = state, batch
        gradients = jax.grad(_loss)(parameters, X[rows], y[rows])
        return network.adam(jnp, parameters, gradients, *moments, step), None

    zeros = [jnp.zeros_like(array) for array in parameters]
    steps = jnp.arange(1.0, len(batches) + 1)
    return jax.lax.scan(update, (parameters, zeros, zeros), (batches, steps))[0][0]


@jax.jit
def _predict(parameters, blocks):
    return jax.lax.map(partial(_forward, parameters), blocks)
