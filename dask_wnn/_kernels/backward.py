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
    stride: int,
    lanes: int,
    add: bool,
) -> None:
    """Do both products of a layer with one output, which needs no transposition."""
    errors = work + layer.output
    for unit in range(layer.n_in):
        values, at = work + (layer.source + unit * stride), layer.weights + unit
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
    parameters: Pointer,
    work: Pointer,
    n_rows: int,
    lanes: int,
    add: bool,
) -> None:
    """Add one tile to the gradient of the weights and translations.

    The weights' gradient is overwritten unless ``add``. Each layer's outputs
    give way to the loss's derivative with respect to its sums w·x, and that with
    respect to the tables' inputs is left in ``table_errors``, a row at a time.
    """
    stride, gradient, one = plan.stride, work + plan.gradient, np.int64(1)
    rows = work + plan.by_row
    for i in range(len(layers) - 1, -1, -1):
        layer = layers[i]
        errors = work + layer.output
        if i <= plan.n_hidden:
            for unit in range(layer.n_out):
                summed = splat(0.0)
                for at in range(unit * stride, unit * stride + lanes, LANES):
                    error = load(errors + at)
                    if i < plan.n_hidden:
                        error *= load(work + (layer.slope + at))
                        store(errors + at, error)
                    summed += error
                gradient[layer.translations + unit] -= total(summed)

        reads_inputs = layer.source == plan.inputs
        if layer.n_out == 1 and not reads_inputs:
            _pass_back_single(layer, parameters, work, gradient, stride, lanes, add)
            continue
        source, by_row, by_row_stride = work + layer.source, rows, plan.by_row_stride
        if not reads_inputs:
            by_row, by_row_stride = work + plan.transposed, plan.transposed_stride
            transpose(layer.n_in, lanes, source, stride, by_row, by_row_stride)
        multiply(
            layer.n_out,
            layer.n_in,
            n_rows,
            errors,
            stride,
            one,
            by_row,
            by_row_stride,
            gradient + layer.weights,
            layer.stride,
            add,
        )

        weights = parameters + layer.weights
        if reads_inputs:
            multiply(
                n_rows,
                plan.n_inputs - plan.n_dilated,
                layer.n_out,
                errors,
                one,
                stride,
                weights + plan.n_dilated,
                layer.stride,
                work + plan.table_errors,
                plan.table_errors_stride,
                i == 0 and len(layers) > plan.n_hidden + 1,
            )
        else:
            multiply(
                layer.n_in,
                lanes,
                layer.n_out,
                weights,
                one,
                layer.stride,
                errors,
                stride,
                source,
                stride,
                reads_inputs,
            )
