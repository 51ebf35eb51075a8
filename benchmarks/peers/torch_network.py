"""PyTorch: eager with fused Adam, or with the whole step compiled as one graph."""

import torch
from torch.nn import functional

from . import network


def eager_trainer(X, y, sizes, batch_size, passes):
    """Return a function that trains from scratch."""
    X, y = torch.from_numpy(X), torch.from_numpy(y)

    def train():
        parameters = [array.requires_grad_() for array in _parameters(sizes)]
        optimizer = torch.optim.Adam(
            parameters, network.RATE, (0.9, network.BETA_2), fused=True
        )
        for rows in _batches(len(X), batch_size, passes):
            optimizer.zero_grad()
            _loss(parameters, X.index_select(0, rows), y[rows]).backward()
            optimizer.step()
        return [array.detach() for array in parameters]

    return train


def compiled_trainer(X, y, sizes, batch_size, passes):
    """The same, with the gather, the gradient and Adam under ``torch.compile``."""
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    torch.compiler.reset()  # Past a few shapes, the compiler gives up on a function.
    update = torch.compile(_update, fullgraph=True, dynamic=False)

    def train():
        parameters = _parameters(sizes)
        means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        state = parameters, means, squares, torch.zeros(())
        for rows in _batches(len(X), batch_size, passes):
            state = update(*state, X, y, rows)
        return state[0]

    return train


def _parameters(sizes):
    return [torch.from_numpy(array) for array in network.initial_parameters(sizes)]


def _batches(*args):
    return map(torch.from_numpy, network.shuffled_batches(*args))


def _loss(parameters, X, y):
    outputs = network.forward(torch, parameters, X)
    if outputs.shape[1] > 1:
        return functional.cross_entropy(outputs, y)
    if y.is_floating_point():
        return functional.mse_loss(outputs[:, 0], y)
    return functional.binary_cross_entropy_with_logits(outputs[:, 0], y.float())


def _update(parameters, means, squares, step, X, y, rows):
    gradients = torch.func.grad(_loss)(parameters, X[rows], y[rows])
    step = step + 1
    return *network.adam(torch, parameters, gradients, means, squares, step), step
