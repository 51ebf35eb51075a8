"""Dropout and noise, for training.

Hashing each draw would cost more than a narrow layer does. So draws are read from a
fixed, shuffled pool of evenly spaced quantiles, from a place that a ``counter`` is
hashed to. A function that takes a counter gives the one to go on from.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from .compile import inlined, step
from .layout import LARGEST_TILE
from .simd import LANES, Pointer, if_less, load, start_of, store

_POOL_BITS = 11
POOL = 2**_POOL_BITS  # Draws repeat after so many, and go on for a tile beyond.
_RANKS = np.resize(np.random.RandomState(0).permutation(POOL), POOL + LARGEST_TILE)
UNIFORM = ((_RANKS + 0.5) / POOL).astype(np.float32)
NORMAL = np.array([*map(NormalDist().inv_cdf, UNIFORM.tolist())], np.float32)


@inlined
def place(counter: int) -> int:
    """Hash a counter to a place in the pool."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(bits >> np.uint64(64 - _POOL_BITS))  # type: ignore[return-value]


@step
def drop(values: Pointer, lanes: int, chance: float, counter: int) -> None:
    """Zero values with this chance, and scale the others so as to keep the mean."""
    draws, factor = start_of(UNIFORM) + place(counter), 1 / (1 - chance)
    for row in range(0, lanes, LANES):
        kept = load(values + row) * factor
        store(values + row, if_less(load(draws + row), chance, 0.0, kept))


@step
def drop_indices(
    plan: Any, work: Pointer, lanes: int, chance: float, counter: int
) -> int:
    """Turn indices into zero, which stands for a value never seen."""
    for i in range(plan.n_embeddings):
        indices = work + (plan.extras + i * plan.stride)
        draws = start_of(UNIFORM) + place(counter + i)
        for row in range(0, lanes, LANES):
            index = load(indices + row)
            store(indices + row, if_less(load(draws + row), chance, 0.0, index))
    return counter + plan.n_embeddings
