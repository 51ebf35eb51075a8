"""Train the tables, in time that follows the entries which a batch touches.

``touched`` is a batch's sparse gradient, and is all zeros between batches. It has each
entry's slot, counted from one within its table; each table's count of slots in use;
each slot's entry; and each slot's vector. A table has a slot for each row of a batch
or each entry, whichever are fewer, but the bag comes last and has all the rest.
"""

from typing import Any

import numpy as np

from .compile import inlined, step
from .noise import place
from .simd import (
    LANES,
    Pointer,
    items_of,
    keep_first,
    load,
    prefetch,
    splat,
    start_of,
    store,
    total,
)
from .tables import AHEAD, is_kept


@inlined
def _claim(slot_of: Any, entry_of: Any, entry: int, count: int) -> tuple:
    """Give an entry's slot from zero, and the new count, without a branch."""
    slot = np.int64(slot_of[entry])
    count += slot == 0
    slot = slot if slot else count
    slot_of[entry], entry_of[slot - 1] = slot, entry
    return slot - 1, count


@inlined
def _select(
    plan: Any, table: Any, touched: tuple, first_slot: int, batch_size: int
) -> tuple:
    """Give a table's part of ``touched``, and the next table's first slot."""
    slot_of, _, entry_of, sums = touched
    room = table.n_entries if table.n_entries < batch_size else batch_size
    return (
        items_of(slot_of[table.first :]),
        items_of(entry_of[first_slot:]),
        start_of(sums) + first_slot * plan.widest_table,
        first_slot + room,
    )


@step
def accumulate(
    plan: Any,
    tables: np.ndarray,
    bag: tuple,
    positions: np.ndarray,
    work: Pointer,
    touched: tuple,
    settings: Any,
    batch_size: int,
    seed: int,
) -> None:
    """Add a tile to the gradient of the entries that it read."""
    starts, entries, amounts = items_of(bag[0]), items_of(bag[1]), start_of(bag[2])
    stride, error_stride, first = plan.widest_table, plan.table_errors_stride, 0
    dropout, first_chance = settings.category_dropout, place(seed)
    for i in range(len(tables)):
        table, gains = tables[i], work + (plan.gains + i * plan.stride)
        slot_of, entry_of, sums, first = _select(
            plan, table, touched, first, batch_size
        )
        indices = work + (plan.extras + table.number * plan.stride)
        count, is_bag = np.int64(touched[1][i]), table.number == plan.n_embeddings
        for j in range(0, table.width, LANES):
            errors = work + (plan.table_errors + table.input - plan.n_dilated + j)
            for row in range(len(positions)):
                error = load(errors + row * error_stride) * gains[row]
                if not is_bag:
                    slot, count = _claim(
                        slot_of, entry_of, np.int64(indices[row]), count
                    )
                    at = sums + (slot * stride + j)
                    store(at, load(at) + error)
                    continue
                error /= 1 - dropout
                for k in range(starts[positions[row]], starts[positions[row] + 1]):
                    if is_kept(k, dropout, first_chance):
                        slot, count = _claim(
                            slot_of, entry_of, np.int64(entries[k]), count
                        )
                        at = sums + (slot * stride + j)
                        store(at, load(at) + error * amounts[k])
        touched[1][i] = count


@inlined
def _sum_squares(values: Pointer, n_rows: int, stride: int, width: int) -> float:
    summed = splat(0.0)
    for j in range(0, width, LANES):
        for row in range(n_rows):
            value = keep_first(load(values + (row * stride + j)), width - j)
            summed += value * value
    return total(summed)


@step
def measure(plan: Any, tables: np.ndarray, entries: Pointer, work: Pointer) -> None:
    """Sum each table's squares, which ``update_entries`` then keeps up to date."""
    for i in range(len(tables)):
        n_entries, width = tables[i].n_entries, tables[i].width
        vectors = entries + tables[i].vectors
        work[plan.squares + i] = _sum_squares(vectors, n_entries, width, width)


@step
def update_entries(
    plan: Any,
    tables: np.ndarray,
    entries: Pointer,
    moments: Pointer,
    work: Pointer,
    touched: tuple,
    settings: Any,
    batch_size: int,
    rate: float,
) -> None:
    """Move the entries that a batch touched, and empty ``touched``.

    An entry moves by -rate g, which adaptive solvers divide by sqrt(v + mean(g²)). The
    table's v averages g² over steps and touched entries. So steps follow the evidence,
    as ridge regression's do, and yet none is much longer than ``rate``.
    """
    stride, first, one = plan.widest_table, 0, np.int64(1)
    for i in range(len(tables)):
        table, count = tables[i], np.int64(touched[1][i])
        slot_of, entry_of, sums, first = _select(
            plan, table, touched, first, batch_size
        )
        if count == 0:
            continue
        width, vectors, v = table.width, entries + table.vectors, moments[table.number]
        now = _sum_squares(sums, count, stride, width) / (count * width)
        moments[table.number] = now + (settings.beta_2 if v > 0 else 0.0) * (v - now)
        floor = np.float32(
            width * (moments[table.number] + settings.epsilon * settings.epsilon)
        )
        length, grown = np.float32(rate * np.sqrt(width)), splat(0.0)
        for slot in range(count):
            if slot + AHEAD < count:
                prefetch(vectors + entry_of[slot + AHEAD] * width)
            gradient, vector = sums + slot * stride, vectors + entry_of[slot] * width
            slot_of[entry_of[slot]], pace = 0, np.float32(rate)
            if settings.adaptive:
                pace = length / np.sqrt(
                    floor + _sum_squares(gradient, one, stride, width)
                )
            for j in range(0, width, LANES):
                old, move = load(vector + j), load(gradient + j) * pace
                new = old - keep_first(move, width - j)
                grown += (new - old) * (new + old)
                store(vector + j, new)
                store(gradient + j, 0.0)
        work[plan.squares + i] += total(grown)
        touched[1][i] = 0


@inlined
def rescale(entries: Pointer, size: int, scale: float) -> None:
    """Multiply the common scale into every entry."""
    for at in range(0, size, LANES):
        store(entries + at, load(entries + at) * scale)
