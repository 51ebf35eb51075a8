"""The hold-out sampler: give every row a fold, so that any range of folds is a sample.

A fold is a uint8. The first ``N_FOLDS`` are equal and random, and those above mark
rows with a part of their own.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

N_FOLDS = 200
LATEST = 200  # The last rows in time.
RESERVED = 254  # Kept from training by an ensemble, which selects its members on them.
NEVER_HELD = 255  # Of a class too rare to spare a row.


class Folds(NamedTuple):
    """The random folds from ``start`` up to ``stop``, and any ``others``."""

    start: int = 0
    stop: int = 0
    others: tuple[int, ...] = ()

    @classmethod
    def share(cls, fraction: float) -> "Folds":
        """Give the first folds that make up about this share of the rows."""
        return cls(0, min(max(round(fraction * N_FOLDS), 1), N_FOLDS - 1))

    def __bool__(self) -> bool:
        return self.stop > self.start or bool(self.others)

    @property
    def fraction(self) -> float:
        return (self.stop - self.start) / N_FOLDS

    def holds(self, folds: np.ndarray) -> np.ndarray:
        """Mark the rows that are in these folds."""
        held = (folds >= self.start) & (folds < self.stop)
        for other in self.others:
            held |= folds == other
        return held


def rank_within_strata(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Number the rows of each stratum from zero, in random order."""
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    counts = np.bincount(strata)
    ranks = np.empty(len(strata), np.intp)
    ranks[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


def stratified_folds(
    strata: np.ndarray, seed: int, keys: np.ndarray | None = None
) -> np.ndarray:
    """Spread each stratum evenly over the folds. Rows with equal keys stay together."""
    if keys is not None:
        codes, distinct = pd.factorize(keys)
        of_each = np.empty(len(distinct), strata.dtype)
        of_each[codes] = strata
        return stratified_folds(of_each, seed)[codes]
    rng, counts = np.random.default_rng(seed), np.bincount(strata)
    places = rank_within_strata(strata, rng) + rng.random(len(counts))[strata]
    return (places * (N_FOLDS / counts[strata])).astype(np.uint8)


def hashed_folds(keys: np.ndarray, seed: int) -> np.ndarray:
    """Give rows with equal keys the same fold, in whichever block they lie."""
    bits = pd.util.hash_array(keys ^ np.uint64(seed))
    return (bits % np.uint64(N_FOLDS)).astype(np.uint8)
