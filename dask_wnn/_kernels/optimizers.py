"""Parameter updates, with decoupled weight decay."""

from typing import Any

import numpy as np

from .compile import inlined, step
from .math import inverse_root
from .simd import (
    LANES,
    Pointer,
    Vector,
    at_least,
    keep_first,
    load,
    magnitude,
    splat,
    store,
    total,
)

SOLVERS = ("adam", "adamax", "sgd")
BETA_2, EPSILON = 0.99, 1e-8
_FADING, _FADED = 0.05, 6.0  # Of a dilation's pace; the logarithm where it ends.

# A stretch of parameters, and the factor on its learning rate and its weight decay.
# The first groups are the layers' weights, in order.
GROUP = np.dtype(
    [("start", np.int64), ("size", np.int64), ("pace", float), ("decay", float)]
)


@inlined
def _descend(code: int, at: Pointer, down: int, g: Vector, factors: tuple) -> None:
    """Move 16 parameters, whose moments lie ``down`` and twice ``down`` further on."""
    keep, pace, momentum, floor = factors
    m = load(at + down) * momentum
    if code == 2:
        m += g * pace
        move = m
    else:
        m += g * (1.0 - momentum)
        v = load(at + 2 * down) * BETA_2
        if code == 0:
            v += g * g * (1.0 - BETA_2)
            move = m * pace * inverse_root(v + floor)
        else:
            v = at_least(magnitude(g), v)
            move = m * pace / (v + floor)
        store(at + 2 * down, v)
    store(at + down, m)
    store(at, load(at) * keep + move)


@inlined
def _descend_layer(
    code: int,
    plan: Any,
    layer: Any,
    parameters: Pointer,
    gradient: Pointer,
    factors: tuple,
) -> None:
    """Move a layer's weights and, while they are at hand, derive two gradients.

    Scaling w, b and a together leaves a unit unchanged, so the derivative for
    log a is -(w·dw + b db). Likewise an input's dilation and its weights.
    """
    n_in, size = layer.n_in, plan.size
    n_dilated = plan.n_dilated if layer.source == plan.inputs else 0
    inputs = gradient + plan.input_dilations
    for unit in range(layer.n_out):
        start, summed = layer.weights + unit * layer.stride, splat(0.0)
        for j in range(0, n_in, LANES):
            g = load(gradient + (start + j))
            if j + LANES > n_in:
                g = keep_first(g, n_in - j)  # The padding must stay zero.
            product = load(parameters + (start + j)) * g
            summed += product
            if j < n_dilated:
                if j + LANES > n_dilated:
                    product = keep_first(product, n_dilated - j)
                store(inputs + j, load(inputs + j) - product)
            _descend(code, parameters + (start + j), size, g, factors)
        if layer.activation >= 0:
            at = layer.translations + unit
            moved = total(summed) + parameters[at] * gradient[at]
            gradient[layer.dilations + unit] = -moved


@step
def update(
    code: int,
    plan: Any,
    layers: np.ndarray,
    groups: np.ndarray,
    parameters: Pointer,
    gradient: Pointer,
    rate: float,
    momentum: float,
    number: int,
) -> None:
    """Take step ``number`` (from 1) of ``SOLVERS[code]``.

    Each parameter is divided by ``1 + rate * decay`` and then moves by

    adam      -rate m̂ / sqrt(v̂ + epsilon²), with v averaging g²
    adamax    -rate m̂ / (v + epsilon), with v = max(beta_2 v, |g|)
    sgd       m, which is momentum m - rate g

    In the first two, m averages g with beta_1 = ``momentum``, and hats mark
    division by 1 - beta^number.

    Ramps could learn noise by heart, so their dilations also creep up. A ramp
    fades away unless its gradient keeps pulling the other way.
    """
    boost, floor = 1.0, EPSILON
    if code < 2:
        boost = 1.0 / (1.0 - momentum ** float(number))
    if code == 0:
        seen = 1.0 - BETA_2 ** float(number)
        boost, floor = boost * seen**0.5, EPSILON * EPSILON * seen
    for i in range(len(groups)):
        group = groups[i]
        pace = rate * group.pace
        keep = splat(1.0 / (1.0 + pace * group.decay))
        factors = keep, splat(-pace * boost), splat(momentum), splat(floor)
        if i < len(layers):
            _descend_layer(code, plan, layers[i], parameters, gradient, factors)
        else:
            size = plan.size
            for at in range(group.start, group.start + group.size, LANES):
                _descend(code, parameters + at, size, load(gradient + at), factors)
        if group.start <= plan.input_dilations < group.start + group.size:
            logs = parameters + plan.input_dilations
            for at in range(plan.n_numbers, plan.n_dilated):
                logs[at] += pace * _FADING if logs[at] < _FADED else 0.0
