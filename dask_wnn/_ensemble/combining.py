"""Rules that turn the members' probabilities into the ensemble's."""

from collections.abc import Callable

import numpy as np

# No member is believed beyond this. Otherwise members that each rule out another
# class would leave the minimum, the median and the product with nothing to share.
FLOOR = 1e-15
TIE_BREAK = 1e-9  # A share of one vote.


def _vote(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    votes = probabilities.argmax(axis=-1)[..., None] == np.arange(
        probabilities.shape[-1]
    )
    return votes.sum(axis=0) + TIE_BREAK * probabilities.mean(axis=0)


def _product(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # The n-th root ranks classes as the product does, and is not overconfident.
    return np.exp(np.log(probabilities.clip(min=FLOOR)).mean(axis=0))


def _weighted(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("m,m...->...", weights, probabilities)


COMBINERS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda probabilities, weights: probabilities.mean(axis=0),
    "median": lambda probabilities, weights: np.median(probabilities, axis=0),
    "max": lambda probabilities, weights: probabilities.max(axis=0),
    "min": lambda probabilities, weights: probabilities.min(axis=0),
    "product": _product,
    "vote": _vote,
    "weighted": _weighted,
}


def combine(name: str, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Reduce (members, ..., classes) probabilities to positive ones that sum to 1."""
    support = COMBINERS[name](probabilities, weights).clip(min=FLOOR)
    return support / support.sum(axis=-1, keepdims=True)
