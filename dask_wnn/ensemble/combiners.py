"""Rules that turn the members' probabilities into the ensemble's."""

from collections.abc import Callable

import numpy as np

# No member is believed beyond this. Otherwise members that each rule out another
# class would leave the minimum, the median and the product with nothing to share.
FLOOR = 1e-15
_TIE_BREAK = 1e-9  # A share of one vote.


def _vote(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    votes = opinions.argmax(axis=-1)[..., None] == np.arange(opinions.shape[-1])
    return votes.sum(axis=0) + _TIE_BREAK * opinions.mean(axis=0)


def _product(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # The n-th root ranks classes as the product does, and is not overconfident.
    return np.exp(np.log(opinions.clip(min=FLOOR)).mean(axis=0))


def _weighted(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("m,m...->...", weights, opinions)


COMBINERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda opinions, weights: opinions.mean(axis=0),
    "median": lambda opinions, weights: np.median(opinions, axis=0),
    "max": lambda opinions, weights: opinions.max(axis=0),
    "min": lambda opinions, weights: opinions.min(axis=0),
    "product": _product,
    "vote": _vote,
    "weighted": _weighted,
}


def combine(name: str, opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Reduce (members, ..., classes) probabilities to positive ones that sum to 1."""
    support = COMBINERS[name](opinions, weights).clip(min=FLOOR)
    return support / support.sum(axis=-1, keepdims=True)
