"""The minibatch loop and the prediction loop."""

from typing import Any

import numpy as np
from numba import boolean, float32, float64, from_dtype, int32, int64

from .backward import backward
from .compile import inlined, kernel, reads, writes
from .forward import derive_inputs, forward, invert_dilations
from .layout import LAYER, PLAN, RAMP, TABLE
from .losses import differentiate
from .matmul import transpose
from .optimizers import GROUP, update
from .simd import (
    FLUSH_DENORMALS,
    LANES,
    Pointer,
    keep_first,
    load,
    load_first,
    prefetch,
    splat,
    start_of,
    store,
    swap_float_mode,
    total,
)

_LAYOUT = tuple(reads(from_dtype(record)) for record in (PLAN, LAYER, TABLE, RAMP))
_AHEAD = 1024  # Floats between asking for a row and reading it.


@inlined
def _gather(
    plan: Any,
    rows: np.ndarray,
    order: np.ndarray,
    first: int,
    n_rows: int,
    lanes: int,
    shrink: Pointer,
    work: Pointer,
) -> None:
    """Load the rows at ``order[first:]`` into a tile, repeating the last to fill."""
    width, n_numbers = rows.shape[1], plan.n_numbers
    data, by_row = start_of(rows), work + plan.rows
    ahead = _AHEAD // (width + LANES) + 1
    for row in range(lanes):
        at = first + (row if row < n_rows else n_rows - 1)
        source = data + order[at] * width
        coming = data + order[at + ahead if at + ahead < len(order) else at] * width
        target = by_row + row * plan.rows_down
        for j in range(0, n_numbers, LANES):
            prefetch(coming + j)
            inverse = load(shrink + (plan.input_dilations + j))
            store(target + j, load_first(source + j, n_numbers - j) * inverse)
        prefetch(coming + (width - 1))
        for j in range(n_numbers, width):
            work[plan.extras + (j - n_numbers) * plan.down + row] = source[j]
    transpose(lanes, n_numbers, by_row, plan.rows_down, work + plan.inputs, plan.down)


@kernel(
    (
        *(*_LAYOUT, writes(float32, 2), writes(float32), reads(float32, 2)),
        *(reads(int32), int64, boolean, reads(float64), reads(from_dtype(GROUP))),
        *(int64, float64, reads(float32), int64, int64),
    )
)
def run_batches(
    plans: np.ndarray,
    layers: np.ndarray,
    tables: np.ndarray,
    ramps: np.ndarray,
    state: np.ndarray,
    scratch: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    learn: bool,
    rates: np.ndarray,
    groups: np.ndarray,
    solver: int,
    momentum: float,
    dropout: np.ndarray,
    steps_taken: int,
    counter: int,
) -> tuple[float, float]:
    """Visit ``rows[order]`` in batches; return the summed loss and weight.

    With ``learn``, batch i updates ``state``, the (3, size) parameters and
    their two moments, at ``rates[i]``. The gradient is the weighted sum over the
    batch divided by ``batch_size``, so a short last batch counts for less.
    Without ``learn``, ``state`` is only read, and its first row is enough.
    """
    plan, parameters, work = plans[0], start_of(state), start_of(scratch)
    head, gradient, down = layers[plan.n_hidden], work + plan.gradient, plan.down
    targets = work + (plan.extras + len(tables) * down)
    weights = targets + plan.n_targets * down
    weighted = rows.shape[1] > plan.n_numbers + len(tables) + plan.n_targets
    last = layers[len(layers) - 1]
    summed_loss, summed_weight, share = 0.0, 0.0, 1.0 / batch_size
    mode = swap_float_mode(FLUSH_DENORMALS)

    for batch in range((len(order) + batch_size - 1) // batch_size):
        start = batch * batch_size
        stop = start + batch_size if start + batch_size < len(order) else len(order)
        shrink = invert_dilations(plan, parameters, work)
        for i in range(last.weights + last.n_out * last.stride, plan.size, LANES):
            store(gradient + i, 0.0)

        for first in range(start, stop, plan.tile):
            n_rows = stop - first if stop - first < plan.tile else plan.tile
            lanes = (n_rows + LANES - 1) & -LANES
            _gather(plan, rows, order, first, n_rows, lanes, shrink, work)
            derive_inputs(plan, tables, ramps, parameters, shrink, work, lanes)
            counter = (counter * 1103515245 + 12345) & 0x7FFFFFFF if learn else -1
            forward(plan, layers, parameters, shrink, work, lanes, dropout, counter)
            tile_loss, tile_weight = splat(0.0), splat(0.0)
            for row in range(0, lanes, LANES):
                weight = load(weights + row) if weighted else splat(1.0)
                weight = keep_first(weight, n_rows - row)
                outputs = work + (head.output + row)
                tile_weight += weight
                tile_loss += weight * differentiate(
                    plan.loss, outputs, targets + row, head.n_out, down, weight * share
                )
            summed_loss += total(tile_loss)
            summed_weight += total(tile_weight)
            if learn:
                add = first > start
                backward(plan, layers, tables, parameters, work, n_rows, lanes, add)

        if learn:
            rate, number = rates[batch], steps_taken + batch + 1
            update(
                solver,
                plan,
                layers,
                groups,
                parameters,
                gradient,
                rate,
                momentum,
                number,
            )
    swap_float_mode(mode)
    return summed_loss, summed_weight


@kernel(
    (
        *(*_LAYOUT, reads(float32), writes(float32), reads(float32, 2)),
        *(reads(float32), writes(float64, 2)),
    )
)
def run_forward(
    plans: np.ndarray,
    layers: np.ndarray,
    tables: np.ndarray,
    ramps: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    dropout: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Fill ``outputs`` (rows, outputs) from ``columns`` (inputs and levels, rows)."""
    plan, parameters, work = plans[0], start_of(weights), start_of(scratch)
    down, n_numbers = plan.down, plan.n_numbers
    head = work + layers[plan.n_hidden].output
    mode = swap_float_mode(FLUSH_DENORMALS)
    shrink = invert_dilations(plan, parameters, work)
    for first in range(0, len(outputs), plan.tile):
        n_rows = len(outputs) - first if len(outputs) - first < plan.tile else plan.tile
        lanes = (n_rows + LANES - 1) & -LANES
        for j in range(n_numbers + len(tables)):
            source = start_of(columns) + (j * columns.shape[1] + first)
            target = work + (plan.extras + (j - n_numbers) * down)
            inverse = np.float32(1.0)
            if j < n_numbers:
                target = work + (plan.inputs + j * down)
                inverse = shrink[plan.input_dilations + j]
            for row in range(0, lanes, LANES):
                prefetch(source + (row + plan.tile))
                store(target + row, load_first(source + row, n_rows - row) * inverse)
        derive_inputs(plan, tables, ramps, parameters, shrink, work, lanes)
        forward(plan, layers, parameters, shrink, work, lanes, dropout, np.int64(-1))
        for j in range(outputs.shape[1]):
            for row in range(n_rows):
                outputs[first + row, j] = head[j * down + row]
    swap_float_mode(mode)
