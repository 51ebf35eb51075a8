"""Tables of indexed vectors: embeddings of categories, and the bag.

A step costs time by the entries that its rows touch. Weight decay shrinks one common
``scale``, by which every stored vector is multiplied as it is read, and a table keeps
one second moment for all its entries.

``bag`` is a CSR matrix's (row starts, indices, amounts). ``touched`` holds a batch's
sparse gradient: each entry's slot, counted from one; each slot's (table, entry, hits),
with the number of slots in row zero; and each slot's vector.
"""

from typing import Any

import numpy as np

from .compile import inlined, step
from .matmul import transpose
from .noise import drop, is_dropped
from .simd import (
    LANES,
    Pointer,
    keep_first,
    load,
    prefetch,
    splat,
    start_of,
    store,
    total,
)

_AHEAD = 12  # Entries between asking for a vector and reading it.


@step
def set_gains(
    plan: Any,
    tables: np.ndarray,
    inverses: Pointer,
    work: Pointer,
    lanes: int,
    dropout: float,
    counter: int,
) -> int:
    """Work out the factor on each table in each row; give the next counter."""
    for i in range(len(tables)):
        gains = work + (plan.gains + i * plan.stride)
        for row in range(0, lanes, LANES):
            store(gains + row, inverses[plan.table_dilations + tables[i].number])
        if dropout > 0:
            counter = drop(gains, lanes, dropout, counter)
    return counter


@inlined
def _sum_bag(
    table: Any,
    vectors: Pointer,
    bag: tuple,
    row: int,
    gain: float,
    target: Pointer,
    dropout: float,
    counter: int,
) -> bool:
    """Sum one row's entries into ``target``, and tell whether all were in range."""
    starts, indices, amounts = bag
    start, stop = starts[row], starts[row + 1]
    if not 0 <= start <= stop <= len(indices):
        return False
    for j in range(0, table.width, LANES):
        summed = splat(0.0)
        for at in range(start, stop):
            if not 0 <= indices[at] < table.n_entries:
                return False
            if at + _AHEAD < stop:
                prefetch(vectors + indices[at + _AHEAD] * table.width)
            if not (dropout > 0 and is_dropped(counter + at, dropout)):
                summed += load(vectors + (indices[at] * table.width + j)) * amounts[at]
        store(target + j, summed * (gain / (1 - dropout)))
    return True


@step
def look_up(
    plan: Any,
    tables: np.ndarray,
    entries: Pointer,
    scale: float,
    bag: tuple,
    positions: np.ndarray,
    work: Pointer,
    lanes: int,
    dropout: float,
    counter: int,
) -> bool:
    """Give a tile its tables' inputs, and tell whether every index was in range.

    ``positions`` are the tile's rows in the bag, whose entries are left out with the
    chance ``dropout``. Whole vectors are copied; the next table overwrites the excess.
    """
    by_row, stride, factor = work + plan.by_row, plan.by_row_stride, np.float32(scale)
    for i in range(len(tables)):
        table, gains = tables[i], work + (plan.gains + i * plan.stride)
        vectors, target = entries + table.vectors, by_row + table.input
        width, n_entries = table.width, np.float32(table.n_entries)
        indices = work + (plan.extras + table.number * plan.stride)
        for row in range(len(positions)):
            gain, at = gains[row] * factor, target + row * stride
            if table.number == plan.n_embeddings:
                position = positions[row]
                if not _sum_bag(
                    table, vectors, bag, position, gain, at, dropout, counter
                ):
                    return False
            elif 0 <= indices[row] < n_entries:
                source = vectors + np.int64(indices[row]) * width
                for j in range(0, width, LANES):
                    store(at + j, load(source + j) * gain)
            else:
                return False
    n_looked_up, first = plan.n_inputs - plan.n_dilated, by_row + plan.n_dilated
    for row in range(len(positions), lanes):
        for j in range(0, n_looked_up, LANES):
            store(first + (row * stride + j), 0.0)
    inputs = work + (plan.inputs + plan.n_dilated * plan.stride)
    transpose(lanes, n_looked_up, first, stride, inputs, plan.stride)
    return True


@inlined
def _touch(
    touched: tuple,
    stride: int,
    i: int,
    table: Any,
    entry: int,
    errors: Pointer,
    by: Any,
) -> None:
    """Add ``by`` times the errors to the gradient of an entry of table ``i``."""
    slot_of, slots, sums = touched
    slot = np.int64(slot_of[table.first + entry])
    if slot == 0:
        slot = slots[0, 0] + 1
        slots[0, 0] = slot_of[table.first + entry] = slot
        slots[slot, 0], slots[slot, 1], slots[slot, 2] = i, entry, 0
        for j in range(0, table.width, LANES):
            store(start_of(sums) + (slot * stride + j), 0.0)
    slots[slot, 2] += 1
    for j in range(0, table.width, LANES):
        at = start_of(sums) + (slot * stride + j)
        store(at, load(at) + load(errors + j) * by)


@step
def accumulate(
    plan: Any,
    tables: np.ndarray,
    bag: tuple,
    positions: np.ndarray,
    work: Pointer,
    touched: tuple,
    dropout: float,
    counter: int,
) -> None:
    """Add a tile to the gradient of the entries that it read, and of the dilations."""
    starts, entries, amounts = bag
    stride = plan.widest_table
    for i in range(len(tables)):
        table, gains = tables[i], work + (plan.gains + i * plan.stride)
        indices = work + (plan.extras + table.number * plan.stride)
        first_errors = work + (plan.table_errors + table.input - plan.n_dilated)
        for row in range(len(positions)):
            errors = first_errors + row * plan.table_errors_stride
            if table.number < plan.n_embeddings:
                entry = np.int64(indices[row])
                _touch(touched, stride, i, table, entry, errors, gains[row])
                continue
            gain = np.float32(gains[row] / (1 - dropout))
            for at in range(starts[positions[row]], starts[positions[row] + 1]):
                if not (dropout > 0 and is_dropped(counter + at, dropout)):
                    entry = np.int64(entries[at])
                    _touch(touched, stride, i, table, entry, errors, gain * amounts[at])

        values, moved = work + (plan.by_row + table.input), np.float32(0.0)
        for j in range(0, table.width, LANES):
            summed = splat(0.0)
            for row in range(len(positions)):
                error = load(first_errors + (row * plan.table_errors_stride + j))
                summed += error * load(values + (row * plan.by_row_stride + j))
            moved += total(keep_first(summed, table.width - j))
        work[plan.gradient + plan.table_dilations + table.number] -= moved


@inlined
def _mean_square(values: Pointer, count: int) -> float:
    summed = splat(0.0)
    for j in range(0, count, LANES):
        value = keep_first(load(values + j), count - j)
        summed += value * value
    return total(summed) / np.float32(count)


@step
def update_entries(
    plan: Any,
    tables: np.ndarray,
    entries: Pointer,
    scale: float,
    moments: Pointer,
    work: Pointer,
    touched: tuple,
    settings: Any,
    rate: float,
) -> None:
    """Move the entries that a batch touched, and empty ``touched``.

    With SGD an entry moves by -rate g / (1 - momentum), all that momentum would in
    time add up to. Otherwise it moves by -rate g / sqrt(v + s mean(g²)). The table's
    v averages g² over steps and entries, as Adam's would if entries were equally
    common, and s = min(hits / reach, 1)². So an entry that is touched at every step
    moves about as far as ``rate``, and a rare one up to ``reach`` times as far.
    """
    slot_of, slots, sums = touched
    n_slots, stride, tallies = slots[0, 0], plan.widest_table, work + plan.tallies
    for i in range(2 * len(tables)):
        tallies[i] = 0.0
    for slot in range(1, n_slots + 1):
        i = slots[slot, 0]
        tallies[2 * i] += _mean_square(start_of(sums) + slot * stride, tables[i].width)
        tallies[2 * i + 1] += 1.0
    for i in range(len(tables)):
        table, v = tables[i], moments[tables[i].number]
        count = tallies[2 * i + 1] * settings.reach**2
        if count > 0:
            now = tallies[2 * i] / (
                count if count < table.n_entries else table.n_entries
            )
            moments[table.number] = now + settings.beta_2 * (v - now) if v > 0 else now

    floor, crowd = np.float32(settings.epsilon**2), np.float32(1 / settings.reach)
    for slot in range(1, n_slots + 1):
        if slot + _AHEAD <= n_slots:
            table = tables[slots[slot + _AHEAD, 0]]
            prefetch(entries + (table.vectors + slots[slot + _AHEAD, 1] * table.width))
        table, entry = tables[slots[slot, 0]], slots[slot, 1]
        slot_of[table.first + entry] = 0
        gradient, width = start_of(sums) + slot * stride, table.width
        is_bag = table.number == plan.n_embeddings
        pace = np.float32(
            rate / scale * (settings.bag_pace if is_bag else settings.pace)
        )
        if settings.adaptive:
            share = np.float32(slots[slot, 2]) * crowd
            share = share * share if share < 1 else np.float32(1.0)
            own = share * _mean_square(gradient, width)
            pace /= np.sqrt(moments[table.number] + own + floor)
        vector = entries + (table.vectors + entry * width)
        for j in range(0, width, LANES):
            move = keep_first(load(gradient + j), width - j)
            store(vector + j, load(vector + j) - move * pace)
    slots[0, 0] = 0


@inlined
def rescale(entries: Pointer, size: int, scale: float) -> None:
    """Multiply the common scale into every entry."""
    for at in range(0, size, LANES):
        store(entries + at, load(entries + at) * scale)
