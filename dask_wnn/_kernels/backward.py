"""The backward pass: from the outputs' errors to the gradient."""

from typing import Any

import numpy as np

from .compile import inlined
from .matmul import multiply, transpose
from .simd import LANES, Pointer, load, splat, store, total


@inlined
def _pass_back_single(
    layer: Any,
    parameters: Pointer,
    work: Pointer,
    gradient: Pointer,
    down: int,
    lanes: int,
    add: bool,
) -> None:
    """Do both products of a layer with one output, which needs no transposition."""
    errors = work + layer.output
    for unit in range(layer.n_in):
        values, at = work + (layer.source + unit * down), layer.weights + unit
        weight, summed = splat(parameters[at]), splat(0.0)
        for row in range(0, lanes, LANES):
            error = load(errors + row)
            summed += load(values + row) * error
            store(values + row, error * weight)
        gradient[at] = total(summed) + (gradient[at] if add else np.float32(0.0))


@inlined
def backward(
    plan: Any,
    layers: np.ndarray,
    tables: np.ndarray,
    parameters: Pointer,
    work: Pointer,
    n_rows: int,
    lanes: int,
    add: bool,
) -> None:
    """Add one tile to the gradient of weights, translations and embeddings.

    The weights' gradient is overwritten unless ``add``. Each layer's outputs
    give way to the loss's derivative with respect to its sums w·x.
    """
    down, gradient, one = plan.down, work + plan.gradient, np.int64(1)
    n_numbers = plan.n_numbers
    n_derived = plan.n_inputs - n_numbers
    derived = work + (plan.inputs + n_numbers * down)
    rows = work + plan.rows
    transpose(n_derived, lanes, derived, down, rows + n_numbers, plan.rows_down)

    embedded_has_errors = False
    for i in range(len(layers) - 1, -1, -1):
        layer = layers[i]
        errors = work + layer.output
        if i <= plan.n_hidden:
            for unit in range(layer.n_out):
                summed = splat(0.0)
                for at in range(unit * down, unit * down + lanes, LANES):
                    error = load(errors + at)
                    if i < plan.n_hidden:
                        error *= load(work + (layer.slope + at))
                        store(errors + at, error)
                    summed += error
                gradient[layer.translations + unit] -= total(summed)

        reads_inputs = layer.source == plan.inputs
        if layer.n_out == 1 and not reads_inputs:
            _pass_back_single(layer, parameters, work, gradient, down, lanes, add)
            continue
        source, by_row, by_row_down = work + layer.source, rows, plan.rows_down
        if not reads_inputs:
            by_row, by_row_down = work + plan.turned, plan.turned_down
            transpose(layer.n_in, lanes, source, down, by_row, by_row_down)
        multiply(
            layer.n_out,
            layer.n_in,
            n_rows,
            errors,
            down,
            one,
            by_row,
            by_row_down,
            gradient + layer.weights,
            layer.stride,
            add,
        )

        first = plan.n_dilated if reads_inputs else 0  # Only embeddings need errors.
        multiply(
            layer.n_in - first,
            lanes,
            layer.n_out,
            parameters + (layer.weights + first),
            one,
            layer.stride,
            errors,
            down,
            source + first * down,
            down,
            reads_inputs and embedded_has_errors,
        )
        embedded_has_errors |= reads_inputs

    for i in range(len(tables)):
        table = tables[i]
        levels = work + (plan.extras + i * down)
        errors = work + (plan.inputs + table.input * down)
        for row in range(n_rows):
            entry = gradient + (table.entries + np.int64(levels[row]) * table.width)
            for j in range(table.width):
                entry[j] += errors[j * down + row]
