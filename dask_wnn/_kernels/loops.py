"""The minibatch loop and the prediction loop.

Callers check the arrays' shapes. The loops check every index as they read it.
"""

from typing import Any

import numpy as np
from numba import float32, float64, from_dtype, int32, int64

from .backward import backward
from .compile import inlined, kernel, reads, writes
from .forward import derive_ramps, forward, invert_dilations
from .layout import LAYER, PLAN, RAMP, TABLE
from .losses import loss_gradient
from .matmul import transpose
from .noise import add_noise, drop_indices, drop_numbers
from .optimizers import GROUP, SETTINGS, update
from .simd import (
    FLUSH_DENORMALS,
    LANES,
    Pointer,
    items_of,
    keep_first,
    load,
    load_first,
    never_unroll,
    next_line,
    prefetch,
    splat,
    start_of,
    store,
    swap_float_mode,
    total,
)
from .table_updates import accumulate, measure, rescale, update_entries
from .tables import look_up

_RECORDS = (reads(from_dtype(record)) for record in (PLAN, LAYER, TABLE, RAMP))
_LAYOUT = (*_RECORDS, reads(float32))
_BAG = reads(int32), reads(int32), reads(float32)
_AHEAD = 1024  # Floats between asking for a row and reading it.
_SMALLEST_SCALE = 1e-6  # Of the tables: stored entries grow by its inverse.


@inlined
def _gather(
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
def _perturb(
    plan: Any,
    ramps: np.ndarray,
    settings: Any,
    inverses: Pointer,
    work: Pointer,
    lanes: int,
    counter: int,
) -> int:
    """Derive a training tile's ramps amid its noise, and copy them to ``by_row``."""
    unchanged = plan.n_numbers
    if settings.input_noise > 0:
        counter = add_noise(plan, inverses, work, lanes, settings.input_noise, counter)
        unchanged = 0
    derive_ramps(plan, ramps, inverses, work, lanes)
    if settings.input_dropout > 0:
        counter = drop_numbers(
            plan, ramps, work, lanes, settings.input_dropout, counter
        )
        unchanged = 0
    if settings.category_dropout > 0:
        counter = drop_indices(plan, work, lanes, settings.category_dropout, counter)
    transpose(
        plan.n_dilated - unchanged,
        lanes,
        work + (plan.inputs + unchanged * plan.stride),
        plan.stride,
        work + (plan.by_row + unchanged),
        plan.by_row_stride,
    )
    return counter


@inlined
def _score(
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
def _add_outputs(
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


@kernel(
    (
        *(*_LAYOUT, reads(float32, 2), reads(float32), writes(float32)),
        *(reads(float32, 2), *_BAG, reads(int32), reads(from_dtype(SETTINGS))),
        *(reads(from_dtype(GROUP)), reads(float32), reads(float64), int64, int64),
        *(*(writes(int32),) * 3, writes(float32), writes(float64, 2)),
    )
)
def run_batches(
    plans: np.ndarray,
    layers: np.ndarray,
    tables: np.ndarray,
    ramps: np.ndarray,
    constants: np.ndarray,
    state: np.ndarray,
    vectors: np.ndarray,
    scratch: np.ndarray,
    rows: np.ndarray,
    bag_starts: np.ndarray,
    bag_indices: np.ndarray,
    bag_amounts: np.ndarray,
    order: np.ndarray,
    all_settings: np.ndarray,
    groups: np.ndarray,
    dropout: np.ndarray,
    rates: np.ndarray,
    steps_taken: int,
    seed: int,
    slot_of: np.ndarray,
    counts: np.ndarray,
    entry_of: np.ndarray,
    sums: np.ndarray,
    outputs: np.ndarray,
) -> tuple[bool, float, float, float]:
    """Visit ``rows[order]`` in batches, to learn, to measure, or to add to ``outputs``.

    Given ``rates``, batch i changes ``state``, the (3, size) parameters and their two
    moments, and the tables' ``vectors``, at ``rates[i]``. Otherwise both are only read.
    The gradient is the weighted sum over the batch divided by the batch size, so a
    short last batch counts for less.

    Returns whether all indices were in range, the summed loss and weight, and the
    logarithm of the factor by which the tables decayed.
    """
    never_unroll()
    plan, settings, learn = plans[0], all_settings[0], len(rates) > 0
    parameters, entries, fixed = start_of(state), start_of(vectors), start_of(constants)
    work, bag = next_line(start_of(scratch)), (bag_starts, bag_indices, bag_amounts)
    head, last = layers[plan.n_hidden], layers[len(layers) - 1]
    gradient, touched = work + plan.gradient, (slot_of, counts, entry_of, sums)
    weighted = rows.shape[1] > plan.n_numbers + plan.n_embeddings + plan.n_targets
    noise = settings.category_dropout, settings.input_dropout, settings.table_noise
    batch_size = settings.batch_size if settings.batch_size < len(order) else len(order)
    summed_loss, summed_weight, scale, log_decay = 0.0, 0.0, 1.0, 0.0
    sound, measured = True, False
    for i in range(len(order)):
        sound &= np.uint32(order[i]) < np.uint32(len(rows))
    mode = swap_float_mode(FLUSH_DENORMALS)

    batch, start = 0, 0
    while sound and start < len(order):
        stop = start + batch_size if start + batch_size < len(order) else len(order)
        inverses = invert_dilations(plan, fixed, parameters, work)
        if settings.table_noise > 0 and not measured:
            measure(plan, tables, entries, work)
            measured = True
        for i in range(last.weights + last.n_out * last.stride, plan.size, LANES):
            store(gradient + i, 0.0)

        for first in range(start, stop, plan.tile):
            n_rows = stop - first if stop - first < plan.tile else plan.tile
            lanes, positions = (
                (n_rows + LANES - 1) & -LANES,
                order[first : first + n_rows],
            )
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            _gather(plan, rows, order, first, n_rows, lanes, inverses, work)
            # The tables draw from the seed downwards, and all else from above it.
            counter = _perturb(plan, ramps, settings, inverses, work, lanes, seed + 1)
            if len(tables) and not look_up(
                plan,
                tables,
                entries,
                scale,
                inverses,
                bag,
                positions,
                work,
                lanes,
                noise,
                seed,
            ):
                sound = False
                break
            counter = counter if learn else -1
            forward(
                plan,
                layers,
                parameters,
                inverses,
                work,
                lanes,
                start_of(dropout),
                counter,
            )
            if len(outputs):
                _add_outputs(plan, head, work, outputs, first, n_rows, 1.0)
                continue
            loss, weight = _score(
                plan, head, fixed, work, n_rows, weighted, 1.0 / batch_size
            )
            summed_loss, summed_weight = summed_loss + loss, summed_weight + weight
            if learn:
                backward(plan, layers, parameters, work, n_rows, lanes, first > start)
                if len(tables):
                    accumulate(
                        plan,
                        tables,
                        bag,
                        positions,
                        work,
                        touched,
                        settings,
                        batch_size,
                        seed,
                    )

        if learn and sound:
            rate, number = rates[batch], steps_taken + batch + 1
            update(
                settings, plan, layers, tables, groups, parameters, work, rate, number
            )
            if len(tables):
                scale /= 1.0 + rate * settings.table_decay
                if scale < _SMALLEST_SCALE or (stop == len(order) and scale != 1):
                    rescale(entries, len(vectors), scale)
                    scale, log_decay, measured = 1.0, log_decay + np.log(scale), False
                moments = parameters + (2 * plan.size + plan.table_moments)
                rate *= settings.table_pace / scale
                update_entries(
                    plan,
                    tables,
                    entries,
                    moments,
                    work,
                    touched,
                    settings,
                    batch_size,
                    rate,
                )
        batch, start = batch + 1, stop
    swap_float_mode(mode)
    return sound, summed_loss, summed_weight, log_decay


@kernel(
    (
        *(*_LAYOUT, reads(float32, 2), reads(float32), writes(float32)),
        *(reads(float32, 2), *_BAG, reads(int32), float64, writes(float64, 2)),
    )
)
def run_forward(
    plans: np.ndarray,
    layers: np.ndarray,
    tables: np.ndarray,
    ramps: np.ndarray,
    constants: np.ndarray,
    state: np.ndarray,
    vectors: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    bag_starts: np.ndarray,
    bag_indices: np.ndarray,
    bag_amounts: np.ndarray,
    counting: np.ndarray,
    weight: float,
    outputs: np.ndarray,
) -> bool:
    """Add ``weight`` times the network's outputs to ``outputs`` (rows, outputs).

    ``columns`` is (numbers and indices, rows). ``counting`` is 0, 1, 2, ... for a
    tile's rows. Returns whether all indices were in range.
    """
    never_unroll()
    plan, parameters, work = plans[0], start_of(state), next_line(start_of(scratch))
    stride, n_numbers = plan.stride, plan.n_numbers
    entries, sound = start_of(vectors), True
    mode, zero = swap_float_mode(FLUSH_DENORMALS), np.int64(0)
    inverses = invert_dilations(plan, start_of(constants), parameters, work)
    for first in range(0, len(outputs), plan.tile):
        n_rows = len(outputs) - first if len(outputs) - first < plan.tile else plan.tile
        lanes, whole = (n_rows + LANES - 1) & -LANES, n_rows & -LANES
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
                store(
                    target + whole, load_first(source + whole, n_rows - whole) * inverse
                )
        derive_ramps(plan, ramps, inverses, work, lanes)
        if len(tables):
            bag = bag_starts[first:], bag_indices, bag_amounts
            positions = counting[:n_rows]
            sound = look_up(
                plan,
                tables,
                entries,
                1.0,
                inverses,
                bag,
                positions,
                work,
                n_rows,
                (0.0, 0.0, 0.0),
                zero,
            )
            if not sound:
                break
        forward(plan, layers, parameters, inverses, work, n_rows, work, np.int64(-1))
        _add_outputs(plan, layers[plan.n_hidden], work, outputs, first, n_rows, weight)
    swap_float_mode(mode)
    return sound
