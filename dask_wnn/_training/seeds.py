"""Every random choice has its own seed, derived from the fit's seed and its place."""

from enum import IntEnum
from typing import Any

from sklearn.utils import check_random_state

Use = IntEnum(
    "Use", "INITIALISE ENCODE JOIN TURN DEAL ORDER STEP GROW MEMBER FOLD TRIAL"
)
_MASK = 2**63 - 1


def draw_seed(random_state: Any) -> int:
    """Turn a ``random_state`` parameter into the seed of one fit."""
    if random_state is None or hasattr(random_state, "randint"):
        return int(check_random_state(random_state).randint(2**31))
    if hasattr(random_state, "integers"):
        return int(random_state.integers(2**31))
    return int(random_state)


def derive(seed: int, *place: int) -> int:
    """Hash a seed and some integers into a new 63-bit seed."""
    for part in place:
        seed = ((seed ^ seed >> 31) + 0x9E3779B97F4A7C15) * 0xD6E8FEB86659FD93 & _MASK
        seed = ((seed ^ seed >> 29) + part) * 0xBF58476D1CE4E5B9 & _MASK
    return seed ^ seed >> 32
