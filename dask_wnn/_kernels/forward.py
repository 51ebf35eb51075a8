"""The forward pass over one tile of rows, shared by training and prediction."""

from typing import Any

import numpy as np

from .activations import activate
from .compile import inlined, step
from .math import exp
from .matmul import multiply
from .simd import (
    BUNDLE,
    LANES,
    Pointer,
    at_least,
    at_most,
    if_less,
    load,
    load_bundle,
    splat_bundle,
    store,
    store_bundle,
    uniform,
)

DILATION_LIMIT = 10.0  # On the size of a dilation's logarithm.


@inlined
def invert_dilations(plan: Any, parameters: Pointer, work: Pointer) -> Pointer:
    """Work out 1 / dilation; index the result like the parameters."""
    shrink = work + (plan.shrink - plan.input_dilations)
    for i in range(plan.input_dilations, plan.size, LANES):
        bounded = at_least(load(parameters + i), -DILATION_LIMIT)
        store(shrink + i, exp(at_most(bounded, DILATION_LIMIT), -1.0))
    return shrink


@step
def derive_inputs(
    plan: Any,
    tables: np.ndarray,
    ramps: np.ndarray,
    parameters: Pointer,
    shrink: Pointer,
    work: Pointer,
    lanes: int,
) -> None:
    """Add the ramps and the embeddings to a tile's dilated numbers."""
    down, inverses = plan.down, shrink + plan.input_dilations
    for i in range(len(ramps)):
        ramp, at = ramps[i], plan.n_numbers + i
        numbers = work + (plan.inputs + ramp.source * down)
        inputs = work + (plan.inputs + at * down)
        centre = ramp.centre * inverses[ramp.source]
        gain = ramp.gain / inverses[ramp.source]
        for row in range(0, lanes, LANES):
            height = at_least(at_most((load(numbers + row) - centre) * gain, 1.0), -1.0)
            store(inputs + row, (height - ramp.shift) * inverses[at])

    for i in range(len(tables)):
        table = tables[i]
        levels = work + (plan.extras + i * down)
        inputs = work + (plan.inputs + table.input * down)
        for row in range(lanes):
            entry = parameters + (table.entries + np.int64(levels[row]) * table.width)
            for j in range(table.width):
                inputs[j * down + row] = entry[j]


@inlined
def _activate_layer(
    layer: Any,
    parameters: Pointer,
    shrink: Pointer,
    work: Pointer,
    down: int,
    lanes: int,
    with_slopes: bool,
) -> None:
    """Turn sums into the units' values. The last bundle runs on into padding."""
    code, values, slopes = layer.activation, work + layer.output, work + layer.slope
    for unit in range(0, layer.n_out, BUNDLE):
        translation = splat_bundle(parameters + (layer.translations + unit))
        inverse = splat_bundle(shrink + (layer.dilations + unit))
        for at in range(unit * down, unit * down + lanes, LANES):
            t = (load_bundle(values + at, down) - translation) * inverse
            if with_slopes:
                value, slope = activate(code, t)
                store_bundle(slopes + at, down, slope * inverse)
            else:
                value = activate(code, t)[0]
            store_bundle(values + at, down, value)


@inlined
def _drop(
    layer: Any, work: Pointer, down: int, lanes: int, chance: float, counter: int
) -> int:
    """Silence units by draws from ``counter`` on, and give the next counter."""
    values, slopes = work + layer.output, work + layer.slope
    for unit in range(layer.n_out):
        for at in range(unit * down, unit * down + lanes, LANES):
            kept = if_less(uniform(counter), chance, 0.0, 1 / (1 - chance))
            store(values + at, load(values + at) * kept)
            store(slopes + at, load(slopes + at) * kept)
            counter += LANES
    return counter


@step
def forward(
    plan: Any,
    layers: np.ndarray,
    parameters: Pointer,
    shrink: Pointer,
    work: Pointer,
    lanes: int,
    dropout: np.ndarray,
    counter: int,
) -> None:
    """Carry ``lanes`` rows from the inputs to the outputs in ``work``.

    A hidden unit gives f((w·x - b) / a), and an output w·h + s·x - b. A
    ``counter`` of zero or more means training: units drop out by draws that
    start there, and each one's slope d/d(w·x) is kept for the backward pass.
    """
    down = plan.down
    for i in range(len(layers)):
        layer = layers[i]
        is_skip = i > plan.n_hidden
        multiply(
            layer.n_out,
            lanes,
            layer.n_in,
            parameters + layer.weights,
            layer.stride,
            np.int64(1),
            work + layer.source,
            down,
            work + layer.output,
            down,
            is_skip,
        )
        if is_skip:
            break
        if layer.activation < 0:
            for unit in range(layer.n_out):
                values = work + (layer.output + unit * down)
                translation = parameters[layer.translations + unit]
                for row in range(0, lanes, LANES):
                    store(values + row, load(values + row) - translation)
            continue
        _activate_layer(layer, parameters, shrink, work, down, lanes, counter >= 0)
        if counter >= 0 and dropout[i] > 0:
            counter = _drop(layer, work, down, lanes, dropout[i], counter)
