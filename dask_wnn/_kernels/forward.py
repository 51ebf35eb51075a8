"""The forward pass over one tile of rows, shared by training and prediction.

``inverses`` holds 1 / dilation, and is indexed like the parameters.
"""

from typing import Any

import numpy as np

from .activations import activate
from .compile import inlined, step
from .math import exp
from .matmul import BAND, multiply, multiply_column
from .noise import drop
from .simd import (
    BUNDLE,
    LANES,
    Pointer,
    at_least,
    at_most,
    load,
    load_bundle,
    splat_bundle,
    store,
    store_bundle,
)


@step
def invert_dilations(
    plan: Any, constants: Pointer, parameters: Pointer, work: Pointer
) -> Pointer:
    """Work out ``inverses``, which are zero for the inputs that are not read."""
    inverses = work + (plan.inverse_dilations - plan.input_dilations)
    for i in range(plan.input_dilations, plan.table_moments, LANES):
        bounded = at_least(load(parameters + i), -plan.dilation_limit)
        store(inverses + i, exp(at_most(bounded, plan.dilation_limit), -1.0))
    for i in range(0, plan.n_dilated, LANES):
        at = inverses + (plan.input_dilations + i)
        store(at, load(at) * load(constants + (plan.n_loss_parameters + i)))
    return inverses


@step
def derive_ramps(
    plan: Any, ramps: np.ndarray, inverses: Pointer, work: Pointer, lanes: int
) -> None:
    """Add the ramps to a tile's dilated numbers."""
    stride, inverses = plan.stride, inverses + plan.input_dilations
    for i in range(len(ramps)):
        ramp, at = ramps[i], plan.n_numbers + i
        numbers = work + (plan.inputs + ramp.source * stride)
        inputs = work + (plan.inputs + at * stride)
        inverse = inverses[ramp.source]
        centre = ramp.centre * inverse
        gain = ramp.gain / inverse if inverse != 0 else inverse
        shift, factor = ramp.shift, inverses[at]
        for row in range(0, lanes, LANES):
            height = at_least(at_most((load(numbers + row) - centre) * gain, 1.0), -1.0)
            store(inputs + row, (height - shift) * factor)


@inlined
def _activate_layer(
    layer: Any,
    parameters: Pointer,
    inverses: Pointer,
    work: Pointer,
    stride: int,
    lanes: int,
    with_slopes: bool,
) -> None:
    """Turn sums into the units' values. The last bundle runs on into padding."""
    code, values, slopes = layer.activation, work + layer.output, work + layer.slope
    for unit in range(0, layer.n_out, BUNDLE):
        translation = splat_bundle(parameters + (layer.translations + unit))
        inverse = splat_bundle(inverses + (layer.dilations + unit))
        for at in range(unit * stride, unit * stride + lanes, LANES):
            t = (load_bundle(values + at, stride) - translation) * inverse
            if with_slopes:
                value, slope = activate(code, t)
                store_bundle(slopes + at, stride, slope * inverse)
            else:
                value = activate(code, t)[0]
            store_bundle(values + at, stride, value)


@inlined
def _multiply_layer(
    plan: Any, layer: Any, parameters: Pointer, work: Pointer, n_rows: int, add: bool
) -> None:
    """Work out the sums w·x. A few rows would leave most of a vector's lanes idle."""
    m = layer.n_out
    k = layer.n_in
    weights = parameters + layer.weights
    stride = plan.stride
    source, sums, spare = work + layer.source, work + layer.output, work + plan.by_row
    if n_rows < LANES // 4 and m >= BAND:
        for row in range(n_rows):
            multiply_column(
                m,
                k,
                weights,
                layer.stride,
                source + row,
                sums + row,
                stride,
                add,
                spare,
            )
    else:
        lanes, one = (n_rows + LANES - 1) & -LANES, np.int64(1)
        multiply(
            m, lanes, k, weights, layer.stride, one, source, stride, sums, stride, add
        )


@step
def forward(
    plan: Any,
    layers: np.ndarray,
    parameters: Pointer,
    inverses: Pointer,
    work: Pointer,
    n_rows: int,
    dropout: Pointer,
    counter: int,
) -> None:
    """Carry rows from the inputs to the outputs in ``work``.

    A hidden unit gives f((w·x - b) / a), and an output w·h + s·x - b. A
    ``counter`` of zero or more means training: units drop out by draws that
    start there, and each one's slope d/d(w·x) is kept for the backward pass.
    """
    stride, lanes = plan.stride, (n_rows + LANES - 1) & -LANES
    for i in range(len(layers)):
        layer = layers[i]
        is_skip = i > plan.n_hidden
        _multiply_layer(plan, layer, parameters, work, n_rows, is_skip)
        if is_skip:
            break
        if layer.activation < 0:
            for unit in range(layer.n_out):
                values = work + (layer.output + unit * stride)
                translation = parameters[layer.translations + unit]
                for row in range(0, lanes, LANES):
                    store(values + row, load(values + row) - translation)
            continue
        _activate_layer(layer, parameters, inverses, work, stride, lanes, counter >= 0)
        if counter >= 0 and dropout[i] > 0:
            chance = np.float64(dropout[i])
            for at in range(0, layer.n_out * stride, stride):
                drop(work + (layer.slope + at), lanes, chance, counter)
                drop(work + (layer.output + at), lanes, chance, counter)
                counter += 1
