"""Move a tile of rows into scratch space, and its results out."""

from typing import Any

import numpy as np

from .compile import inlined
from .forward import derive_ramps
from .losses import loss_gradient
from .matmul import transpose
from .noise import drop_indices
from .simd import (
    LANES,
    Pointer,
    items_of,
    keep_first,
    load,
    load_first,
    prefetch,
    splat,
    start_of,
    store,
    total,
)

_AHEAD = 1024  # Floats between asking for a row and reading it.


@inlined
def gather(
    plan: Any,
    rows: np.ndarray,
    order: np.ndarray,
    first: int,
    n_rows: int,
    lanes: int,
    inverses: Pointer,
    work: Pointer,
) -> None:
    """Load the rows at ``order[first:]`` into a tile, repeating the last to fill."""
    width, n_numbers, stride = rows.shape[1], plan.n_numbers, plan.stride
    data, by_row, by_row_stride = start_of(rows), work + plan.by_row, plan.by_row_stride
    ahead, extras = _AHEAD // (width + LANES) + 1, work + plan.extras
    inverses = inverses + plan.input_dilations
    positions, whole = items_of(order), n_numbers & -LANES
    for top in range(0, lanes, LANES):  # Wide rows are transposed while in cache.
        for row in range(top, top + LANES):
            at = first + (row if row < n_rows else n_rows - 1)
            source, target = data + positions[at] * width, by_row + row * by_row_stride
            coming = (
                data + positions[at + ahead if at + ahead < len(order) else at] * width
            )
            for j in range(0, whole, LANES):
                prefetch(coming + j)
                store(target + j, load(source + j) * load(inverses + j))
            if whole < n_numbers:
                rest = load_first(source + whole, n_numbers - whole)
                store(target + whole, rest * load(inverses + whole))
            prefetch(coming + whole)
            prefetch(coming + (width - 1))
            for j in range(width - n_numbers):
                extras[j * stride + row] = source[n_numbers + j]
        strip, inputs = by_row + top * by_row_stride, work + (plan.inputs + top)
        transpose(np.int64(LANES), n_numbers, strip, by_row_stride, inputs, stride)


@inlined
def load_columns(
    plan: Any,
    columns: np.ndarray,
    first: int,
    n_rows: int,
    inverses: Pointer,
    work: Pointer,
) -> None:
    """Load rows from ``first`` on, which are already held a column at a time."""
    stride, n_numbers, whole = plan.stride, plan.n_numbers, n_rows & -LANES
    for j in range(n_numbers + plan.n_embeddings):
        source = start_of(columns) + (j * columns.shape[1] + first)
        target = work + (plan.extras + (j - n_numbers) * stride)
        inverse = np.float32(1.0)
        if j < n_numbers:
            target = work + (plan.inputs + j * stride)
            inverse = inverses[plan.input_dilations + j]
        for row in range(0, whole, LANES):
            prefetch(source + (row + plan.tile))
            store(target + row, load(source + row) * inverse)
        if whole < n_rows:
            store(target + whole, load_first(source + whole, n_rows - whole) * inverse)


@inlined
def perturb(
    plan: Any,
    ramps: np.ndarray,
    settings: Any,
    inverses: Pointer,
    work: Pointer,
    lanes: int,
    counter: int,
) -> int:
    """Drop a training tile's indices, and derive its ramps, also in ``by_row``."""
    derive_ramps(plan, ramps, inverses, work, lanes)
    if settings.category_dropout > 0:
        counter = drop_indices(plan, work, lanes, settings.category_dropout, counter)
    transpose(
        plan.n_dilated - plan.n_numbers,
        lanes,
        work + (plan.inputs + plan.n_numbers * plan.stride),
        plan.stride,
        work + (plan.by_row + plan.n_numbers),
        plan.by_row_stride,
    )
    return counter


@inlined
def score(
    plan: Any,
    head: Any,
    constants: Pointer,
    work: Pointer,
    n_rows: int,
    weighted: bool,
    share: float,
) -> tuple[float, float]:
    """Sum a tile's loss and weight, and turn its outputs into errors."""
    targets = work + (plan.extras + plan.n_embeddings * plan.stride)
    weights = targets + plan.n_targets * plan.stride
    summed_loss, summed_weight = splat(0.0), splat(0.0)
    for row in range(0, n_rows, LANES):
        weight = load(weights + row) if weighted else splat(1.0)
        weight = keep_first(weight, n_rows - row)
        loss = loss_gradient(
            plan.loss,
            constants,
            work + (head.output + row),
            targets + row,
            head.n_out,
            plan.n_targets,
            plan.stride,
            weight * share,
        )
        summed_weight += weight
        summed_loss += weight * keep_first(loss, n_rows - row)
    return total(summed_loss), total(summed_weight)


@inlined
def add_outputs(
    plan: Any,
    head: Any,
    work: Pointer,
    outputs: np.ndarray,
    first: int,
    n_rows: int,
    weight: float,
) -> None:
    results, width = items_of(outputs), head.n_out
    for j in range(width):
        values = work + (head.output + j * plan.stride)
        for row in range(n_rows):
            results[(first + row) * width + j] += values[row] * weight
