"""Dropout and noise, for training.

Each function draws from ``counter`` on, and gives the counter to go on from.
"""

from typing import Any

import numpy as np

from .compile import inlined, step
from .simd import LANES, Pointer, Vector, if_less, load, normal, store, uniform


@inlined
def dropout_factor(counter: int, chance: float) -> Vector:
    """Draw zero with this chance, and otherwise what keeps the mean at one."""
    return if_less(uniform(counter), chance, 0.0, 1 / (1 - chance))


@inlined
def is_dropped(counter: int, chance: float) -> bool:
    """Make a single draw."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(bits >> np.uint64(40)) < chance * 2.0**24  # type: ignore[return-value]


@step
def drop(values: Pointer, lanes: int, chance: float, counter: int) -> int:
    """Apply dropout to one unit or input."""
    for row in range(0, lanes, LANES):
        store(values + row, load(values + row) * dropout_factor(counter + row, chance))
    return counter + lanes


@step
def add_noise(
    plan: Any,
    inverses: Pointer,
    work: Pointer,
    lanes: int,
    deviation: float,
    counter: int,
) -> int:
    """Add noise to each number, of this deviation before its dilation."""
    for i in range(plan.n_numbers):
        numbers = work + (plan.inputs + i * plan.stride)
        spread = deviation * inverses[plan.input_dilations + i]
        for row in range(0, lanes, LANES):
            store(numbers + row, load(numbers + row) + normal(counter) * spread)
            counter += LANES
    return counter


@step
def drop_numbers(
    plan: Any, ramps: np.ndarray, work: Pointer, lanes: int, chance: float, counter: int
) -> int:
    """Apply dropout to the numbers; a ramp shares the draws of its source."""
    for i in range(plan.n_dilated):
        source = i if i < plan.n_numbers else ramps[i - plan.n_numbers].source
        values = work + (plan.inputs + i * plan.stride)
        drop(values, lanes, chance, counter + source * lanes)
    return counter + plan.n_numbers * lanes


@step
def drop_indices(
    plan: Any, work: Pointer, lanes: int, chance: float, counter: int
) -> int:
    """Turn indices into zero, which stands for a value never seen."""
    for i in range(plan.n_embeddings):
        indices = work + (plan.extras + i * plan.stride)
        for row in range(0, lanes, LANES):
            index = load(indices + row)
            store(indices + row, if_less(uniform(counter), chance, 0.0, index))
            counter += LANES
    return counter
