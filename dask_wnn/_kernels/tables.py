"""Tables of indexed vectors: embeddings of categories, and the bag.

A step costs time by the entries that its rows touch. Weight decay shrinks one common
``scale``, by which every stored vector is multiplied as it is read, and a table keeps
one second moment for all its entries.

``bag`` is a CSR matrix's (row starts, indices, amounts). ``touched`` holds a batch's
sparse gradient: each entry's slot, counted from one; each slot's table and
entry, with the number of slots in place of slot zero; and each slot's vector.
"""

from typing import Any

import numpy as np

from .compile import inlined, step
from .matmul import transpose
from .noise import drop, is_dropped
from .simd import (
    LANES,
    Pointer,
    items_of,
    keep_first,
    load,
    load_first,
    normal,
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
    starts, indices, amounts = bag[0], items_of(bag[1]), start_of(bag[2])
    start, stop = np.int64(starts[row]), np.int64(starts[row + 1])
    if not 0 <= start <= stop <= len(bag[1]):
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
    dropout: float,
    counter: int,
) -> bool:
    """Read the tables into ``by_row``, and tell whether every index was in range.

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
    return True


@step
def finish_inputs(plan: Any, work: Pointer, n_rows: int, lanes: int) -> None:
    """Copy what was looked up, a row at a time, into the tile's inputs."""
    n_looked_up, stride = plan.n_inputs - plan.n_dilated, plan.by_row_stride
    first = work + (plan.by_row + plan.n_dilated)
    for row in range(n_rows, lanes):
        for j in range(0, n_looked_up, LANES):
            store(first + (row * stride + j), 0.0)
    inputs = work + (plan.inputs + plan.n_dilated * plan.stride)
    transpose(lanes, n_looked_up, first, stride, inputs, plan.stride)


@step
def measure(plan: Any, tables: np.ndarray, entries: Pointer, work: Pointer) -> None:
    """Sum each table's squares, which ``update_entries`` then keeps up to date."""
    for i in range(len(tables)):
        count = tables[i].n_entries * tables[i].width
        work[plan.squares + i] = (
            _mean_square(entries + tables[i].vectors, count) * count
        )


@step
def blur(
    plan: Any,
    tables: np.ndarray,
    bag: tuple,
    positions: np.ndarray,
    work: Pointer,
    deviation: float,
    counter: int,
) -> int:
    """Add to the tables' sums what noise on every entry's amount would add.

    That penalises the squared effect of the entries, however later layers scale them,
    as ridge regression does. ``deviation`` is for amounts of unit length, and one
    draw stands in for all the entries. Gives the next counter.
    """
    starts, _, amounts = bag
    for i in range(len(tables)):
        table, gains = tables[i], work + (plan.gains + i * plan.stride)
        squares = work[plan.squares + i] if work[plan.squares + i] > 0 else 0.0
        # Tables seldom vary in more directions than there are outputs.
        rank = table.width if table.width < plan.n_outputs else plan.n_outputs
        spread = np.float32(deviation * np.sqrt(squares / rank))
        for row in range(len(positions)):
            size = spread * gains[row]
            if table.number == plan.n_embeddings:
                start = starts[positions[row]]
                count = starts[positions[row] + 1] - start
                if count:
                    squares = _mean_square(start_of(amounts) + start, count) * count
                size *= np.float32(np.sqrt(squares) if count else 0.0)
            values = work + (plan.by_row + table.input + row * plan.by_row_stride)
            for j in range(0, table.width, LANES):
                noise = keep_first(normal(counter), table.width - j)
                store(values + j, load(values + j) + noise * size)
                counter += LANES
    return counter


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
    n_kept = LANES if slot else 0
    if slot == 0:
        slot = slots[0] + 1
        slots[0] = slot_of[table.first + entry] = slot
        slots[2 * slot], slots[2 * slot + 1] = i, entry
    for j in range(0, table.width, LANES):
        at = sums + (slot * stride + j)
        store(at, keep_first(load(at), n_kept) + load(errors + j) * by)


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
    starts, entries, amounts = bag[0], items_of(bag[1]), start_of(bag[2])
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
        value = load_first(values + j, count - j)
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

    An entry moves by -rate g, which adaptive solvers divide by sqrt(v + mean(g²)). The
    table's v averages g² over steps and touched entries. So steps follow the evidence,
    as ridge regression's do, and yet none is much longer than ``rate``.
    """
    slot_of, slots, sums = touched
    n_slots, stride, tallies = slots[0], plan.widest_table, work + plan.tallies
    for i in range(2 * len(tables)):
        tallies[i] = 0.0
    for slot in range(1, n_slots + 1):
        i = slots[2 * slot]
        tallies[2 * i] += _mean_square(sums + slot * stride, tables[i].width)
        tallies[2 * i + 1] += 1.0
    for i in range(len(tables)):
        if tallies[2 * i + 1] > 0:
            at, now = tables[i].number, tallies[2 * i] / tallies[2 * i + 1]
            kept = settings.beta_2 if moments[at] > 0 else 0.0
            moments[at] = now + kept * (moments[at] - now)

    floor = np.float32(settings.epsilon * settings.epsilon)
    for slot in range(1, n_slots + 1):
        if slot + _AHEAD <= n_slots:
            table = tables[slots[2 * (slot + _AHEAD)]]
            prefetch(
                entries + (table.vectors + slots[2 * (slot + _AHEAD) + 1] * table.width)
            )
        table, entry = tables[slots[2 * slot]], slots[2 * slot + 1]
        slot_of[table.first + entry] = 0
        gradient, width = sums + slot * stride, table.width
        pace = np.float32(rate * settings.table_pace / scale)
        if settings.adaptive:
            own = _mean_square(gradient, width)
            pace /= np.sqrt(moments[table.number] + own + floor)
        vector = entries + (table.vectors + entry * width)
        for j in range(0, width, LANES):
            old, move = (
                load(vector + j),
                keep_first(load(gradient + j), width - j) * pace,
            )
            store(vector + j, old - move)
            if settings.table_noise > 0:
                work[plan.squares + slots[2 * slot]] += total(move * (move - old * 2.0))
    slots[0] = 0


@inlined
def rescale(entries: Pointer, size: int, scale: float) -> None:
    """Multiply the common scale into every entry."""
    for at in range(0, size, LANES):
        store(entries + at, load(entries + at) * scale)
