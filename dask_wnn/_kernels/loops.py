"""The minibatch loop and the prediction loop.

Callers check the arrays' shapes. The loops check every index as they read it.
"""

import numpy as np
from numba import float32, float64, from_dtype, int32, int64

from .backward import backward
from .compile import kernel, reads, writes
from .forward import derive_ramps, forward, invert_dilations
from .layout import LAYER, PLAN, RAMP, TABLE
from .optimizers import GROUP, SETTINGS, update
from .simd import (
    FLUSH_DENORMALS,
    LANES,
    never_unroll,
    next_line,
    start_of,
    store,
    swap_float_mode,
)
from .table_updates import accumulate, measure, rescale, update_entries
from .tables import look_up
from .tiles import add_outputs, gather, load_columns, perturb, score

_RECORDS = (reads(from_dtype(record)) for record in (PLAN, LAYER, TABLE, RAMP))
_LAYOUT = (*_RECORDS, reads(float32))
_BAG = reads(int32), reads(int32), reads(float32)
_SMALLEST_SCALE = 1e-6  # Of the tables: stored entries grow by its inverse.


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
    noise = settings.category_dropout, settings.table_noise
    batch_size = settings.batch_size if settings.batch_size < len(order) else len(order)
    summed_loss, summed_weight, scale, log_decay = 0.0, 0.0, 1.0, 0.0
    sound, measured = True, False
    for i in range(len(order)):
        sound &= 0 <= order[i] < len(rows)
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
            lanes = (n_rows + LANES - 1) & -LANES
            positions = order[first : first + n_rows]
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            gather(plan, rows, order, first, n_rows, lanes, inverses, work)
            # The tables draw from the seed downwards, and all else from above it.
            counter = perturb(plan, ramps, settings, inverses, work, lanes, seed + 1)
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
                add_outputs(plan, head, work, outputs, first, n_rows, 1.0)
                continue
            loss, weight = score(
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
    entries, sound = start_of(vectors), True
    mode, zero = swap_float_mode(FLUSH_DENORMALS), np.int64(0)
    inverses = invert_dilations(plan, start_of(constants), parameters, work)
    for first in range(0, len(outputs), plan.tile):
        n_rows = len(outputs) - first if len(outputs) - first < plan.tile else plan.tile
        lanes = (n_rows + LANES - 1) & -LANES
        load_columns(plan, columns, first, n_rows, inverses, work)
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
                (0.0, 0.0),
                zero,
            )
            if not sound:
                break
        forward(plan, layers, parameters, inverses, work, n_rows, work, np.int64(-1))
        add_outputs(plan, layers[plan.n_hidden], work, outputs, first, n_rows, weight)
    swap_float_mode(mode)
    return sound
