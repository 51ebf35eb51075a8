"""Read the tables of indexed vectors: embeddings of categories, and the bag.

Every stored vector is multiplied by one common ``scale`` as it is read, which is how
weight decay reaches them all at no cost. ``bag`` is a CSR matrix's (row starts,
indices, amounts), and ``positions`` are a tile's rows in it. Vectors are copied whole
into ``by_row``, where the next table overwrites the excess.

A table's noise is what noise on the amount of every entry, present or not, would add
to its sum. That penalises the entries' squared effect however later layers scale it,
as ridge regression does. One draw stands in for all the entries.
"""

from typing import Any

import numpy as np

from .compile import inlined, step
from .matmul import transpose
from .noise import NORMAL, POOL, UNIFORM, place
from .simd import (
    LANES,
    Pointer,
    all_less,
    items_of,
    keep_first,
    load,
    prefetch,
    splat,
    start_of,
    store,
)

AHEAD = 12  # Entries between asking for a vector and reading it.


@inlined
def is_kept(at: int, dropout: float, first_draw: int) -> bool:
    """Tell whether an entry of the bag escapes dropout."""
    return start_of(UNIFORM)[(first_draw + at) & (POOL - 1)] >= dropout


@inlined
def _embed(
    plan: Any, table: Any, vectors: Pointer, work: Pointer, n_rows: int, factors: tuple
) -> bool:
    gains, scale, spread, first_draw = factors
    indices = work + (plan.extras + table.number * plan.stride)
    for row in range(0, n_rows, LANES):
        index = keep_first(load(indices + row), n_rows - row)
        if not (all_less(-1.0, index) and all_less(index, table.n_entries)):
            return False
    width, stride = table.width, plan.by_row_stride
    for j in range(0, width, LANES):
        target = work + (plan.by_row + table.input + j)
        for row in range(n_rows):
            vector = load(vectors + (np.int64(indices[row]) * width + j))
            draw = load(
                start_of(NORMAL) + ((first_draw + row * width + j) & (POOL - 1))
            )
            store(target + row * stride, (vector * scale + draw * spread) * gains[row])
    return True


@inlined
def _sum_bag(
    plan: Any,
    table: Any,
    vectors: Pointer,
    work: Pointer,
    bag: tuple,
    positions: np.ndarray,
    factors: tuple,
    dropout: float,
    seed: int,
) -> bool:
    gains, scale, spread, first_draw = factors
    starts, indices, amounts = items_of(bag[0]), items_of(bag[1]), start_of(bag[2])
    width, n_entries, first_chance = table.width, table.n_entries, place(seed)
    for row in range(len(positions)):
        start, stop = np.int64(starts[positions[row]]), starts[positions[row] + 1]
        if not 0 <= start <= stop <= len(bag[1]):
            return False
        target = work + (plan.by_row + table.input + row * plan.by_row_stride)
        for j in range(0, width, LANES):
            summed, squares = splat(0.0), np.float32(0.0)
            for at in range(start, stop):
                if not 0 <= indices[at] < n_entries:
                    return False
                if at + AHEAD < stop:
                    prefetch(vectors + indices[at + AHEAD] * width)
                kept = amounts[at] * np.float32(is_kept(at, dropout, first_chance))
                summed += load(vectors + (indices[at] * width + j)) * kept
                squares += amounts[at] * amounts[at]
            draw = load(
                start_of(NORMAL) + ((first_draw + row * width + j) & (POOL - 1))
            )
            noise = draw * (spread * np.sqrt(squares) if spread else spread)
            store(target + j, (summed * (scale / (1 - dropout)) + noise) * gains[row])
    return True


@step
def look_up(
    plan: Any,
    tables: np.ndarray,
    entries: Pointer,
    scale: float,
    inverses: Pointer,
    bag: tuple,
    positions: np.ndarray,
    work: Pointer,
    lanes: int,
    noise: tuple,
    seed: int,
) -> bool:
    """Give ``lanes`` rows their tables' inputs; tell whether all indices were in range.

    ``noise`` has the chance that an entry of the bag is left out, and the deviation
    of the noise on amounts of unit length. The factor on each table in each row is
    left in ``gains``.
    """
    (entry_dropout, deviation), n_rows = noise, len(positions)
    for i in range(len(tables)):
        table, gains = tables[i], work + (plan.gains + i * plan.stride)
        for row in range(0, lanes, LANES):
            store(gains + row, inverses[plan.table_dilations + table.number])
        spread = 0.0
        if deviation > 0 and work[plan.squares + i] > 0:
            # Tables seldom vary in more directions than there are outputs.
            rank = table.width if table.width < plan.n_outputs else plan.n_outputs
            spread = deviation * scale * np.sqrt(work[plan.squares + i] / rank)
        factors = gains, np.float32(scale), np.float32(spread), place(seed - 2 * i - 2)
        vectors = entries + table.vectors
        if table.number < plan.n_embeddings:
            sound = _embed(plan, table, vectors, work, n_rows, factors)
        else:
            sound = _sum_bag(
                plan, table, vectors, work, bag, positions, factors, entry_dropout, seed
            )
        if not sound:
            return False

    n_looked_up, stride = plan.n_inputs - plan.n_dilated, plan.by_row_stride
    first = work + (plan.by_row + plan.n_dilated)
    for row in range(n_rows, lanes):
        for j in range(0, n_looked_up, LANES):
            store(first + (row * stride + j), 0.0)
    inputs = work + (plan.inputs + plan.n_dilated * plan.stride)
    transpose(lanes, n_looked_up, first, stride, inputs, plan.stride)
    return True
