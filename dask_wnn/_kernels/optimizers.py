"""Parameter updates, with decoupled weight decay."""

from typing import Any

import numpy as np

from .compile import inlined, step
from .layout import record
from .math import over_root
from .penalties import penalise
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

# A stretch of parameters, and the factor on its learning rate and its weight decay.
# The first groups are the layers' weights, in order.
GROUP = record("start size", "pace decay")
SETTINGS = record(
    "batch_size solver adaptive",
    "momentum beta_2 epsilon ramp_fading table_fading faded table_pace"
    " table_decay category_dropout"
    " table_noise lasso group_lasso",
)


@inlined
def _descend(code: int, at: Pointer, size: int, g: Vector, factors: tuple) -> None:
    """Move 16 parameters, whose moments lie ``size`` and twice ``size`` further on."""
    keep, pace, momentum, beta_2, floor = factors
    m = load(at + size) * momentum
    if code == 2:
        m += g * pace
        move = m
    else:
        m += g * (1.0 - momentum)
        v = load(at + 2 * size) * beta_2
        if code == 0:
            v += g * g * (1.0 - beta_2)
            move = m * over_root(pace, v + floor)
        else:
            v = at_least(magnitude(g), v)
            move = m * pace / (v + floor)
        store(at + 2 * size, v)
    store(at + size, m)
    store(at, load(at) * keep + move)


@inlined
def _descend_layer(
    code: int,
    plan: Any,
    layer: Any,
    parameters: Pointer,
    work: Pointer,
    factors: tuple,
) -> None:
    """Move a layer's weights and, while they are at hand, derive two gradients.

    Scaling w, b and a together leaves a unit unchanged, so the derivative for
    log a is -(w·dw + b db). Likewise an input's dilation and its weights.
    """
    n_in, size = layer.n_in, plan.size
    gradient, slopes = work + plan.gradient, work + plan.input_slopes
    reads_inputs = layer.source == plan.inputs
    for unit in range(layer.n_out):
        start, summed = layer.weights + unit * layer.stride, splat(0.0)
        for j in range(0, n_in, LANES):
            g = load(gradient + (start + j))
            if j + LANES > n_in:
                g = keep_first(g, n_in - j)  # The padding must stay zero.
            product = load(parameters + (start + j)) * g
            summed += product
            if reads_inputs:
                store(slopes + j, load(slopes + j) - product)
            _descend(code, parameters + (start + j), size, g, factors)
        if layer.activation >= 0:
            at = layer.translations + unit
            moved = total(summed) + parameters[at] * gradient[at]
            gradient[layer.dilations + unit] = -moved


@inlined
def _pool_slopes(plan: Any, tables: np.ndarray, work: Pointer) -> None:
    """Hand the inputs' slopes to their dilations, of which a table has only one."""
    gradient, slopes = work + plan.gradient, work + plan.input_slopes
    for j in range(0, plan.n_dilated, LANES):
        slope = keep_first(load(slopes + j), plan.n_dilated - j)
        store(gradient + (plan.input_dilations + j), slope)
    for i in range(len(tables)):
        for j in range(tables[i].input, tables[i].input + tables[i].width):
            gradient[plan.table_dilations + tables[i].number] += slopes[j]


@inlined
def _fade(logs: Pointer, count: int, amount: float, end: float) -> None:
    for i in range(count):
        logs[i] += amount if logs[i] < end else 0.0


@step
def update(
    settings: Any,
    plan: Any,
    layers: np.ndarray,
    tables: np.ndarray,
    groups: np.ndarray,
    parameters: Pointer,
    work: Pointer,
    rate: float,
    number: int,
) -> None:
    """Take step ``number`` (from 1) of ``SOLVERS[settings.solver]``.

    Each parameter is divided by ``1 + rate * decay`` and then moves by

    adam      -rate m̂ / sqrt(v̂ + epsilon²), with v averaging g²
    adamax    -rate m̂ / (v + epsilon), with v = max(beta_2 v, |g|)
    sgd       m, which is momentum m - rate g

    In the first two, m averages g with beta_1 = ``momentum``, and hats mark
    division by 1 - beta^number.

    Ramps and tables could learn noise by heart, so their dilations also creep up.
    They fade away unless their gradient keeps pulling the other way.
    """
    code, momentum, beta_2 = settings.solver, settings.momentum, settings.beta_2
    boost, floor = 1.0, settings.epsilon
    if code < 2:
        boost = 1.0 / (1.0 - momentum ** float(number))
    if code == 0:
        seen = 1.0 - beta_2 ** float(number)
        boost, floor = boost * seen**0.5, floor * floor * seen
    gradient = work + plan.gradient
    for j in range(0, plan.n_inputs, LANES):
        store(work + (plan.input_slopes + j), 0.0)
    for i in range(len(groups)):
        if i == len(layers):
            _pool_slopes(plan, tables, work)
        group = groups[i]
        pace = rate * group.pace
        keep, move = splat(1.0 / (1.0 + pace * group.decay)), splat(-pace * boost)
        factors = keep, move, splat(momentum), splat(beta_2), splat(floor)
        if i < len(layers):
            _descend_layer(code, plan, layers[i], parameters, work, factors)
        else:
            size = plan.size
            for at in range(group.start, group.start + group.size, LANES):
                _descend(code, parameters + at, size, load(gradient + at), factors)
    ramps = parameters + (plan.input_dilations + plan.n_numbers)
    n_ramps, tables = plan.n_dilated - plan.n_numbers, parameters + plan.table_dilations
    _fade(ramps, n_ramps, rate * settings.ramp_fading, settings.faded)
    _fade(tables, plan.n_embeddings, rate * settings.table_fading, settings.faded)
    if settings.lasso > 0 or settings.group_lasso > 0:
        lasso, group_lasso = rate * settings.lasso, rate * settings.group_lasso
        penalise(plan, layers, groups, parameters, lasso, group_lasso)
