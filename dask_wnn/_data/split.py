"""The hold-out sampler: give every row a fold, so that any range of folds is a sample.

A fold is a uint8. The first ``N_FOLDS`` are equal and random, and those above mark
rows with a role of their own. Disjoint parts are dealt from the same ranking.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._parallel.executors import DaskExecutor, Handle
from .dataset import Block, Dataset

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
    def share(cls, fraction: float) -> Folds:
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


class StratifiedSplit(NamedTuple):
    """Deals the rows of blocks of ``sizes`` to ``n_parts`` in turn, from part ``turn``.

    A block's rows are dealt stratum after stratum. So the parts differ by one row at
    most, and by one row of a stratum in each block, however the data is sorted.
    """

    sizes: tuple[int, ...]
    n_parts: int
    seed: int
    turn: int = 0

    def assign(self, strata: np.ndarray, number: int) -> np.ndarray:
        """Give the rows of block ``number`` their parts."""
        rng, counts = np.random.default_rng([self.seed, number]), np.bincount(strata)
        # In a fixed order, small blocks that are alike would favour the same parts.
        order, starts = rng.permutation(len(counts)), np.empty_like(counts)
        starts[order] = counts[order].cumsum() - counts[order]
        first = self.turn + sum(self.sizes[:number])
        return (first + starts[strata] + rank_within_strata(strata, rng)) % self.n_parts

    def part_sizes(self, part: int) -> tuple[int, ...]:
        """Count a part's rows in each block."""
        edges = np.cumsum([self.turn, *self.sizes])
        return tuple(np.diff((edges - part - 1) // self.n_parts).tolist())


class Subset(Dataset):
    """Some rows of a dataset, as a handle to a ``Block`` for each of its blocks."""

    def __init__(self, data: Dataset, blocks: Sequence[Handle]) -> None:
        self.executor, self.sample = data.executor, data.sample
        self.y_shape, self.n_rows, self.blocks = data.y_shape, None, blocks
        self.block = None if isinstance(data.executor, DaskExecutor) else blocks[0]

    def map(
        self, function: Callable, arguments: Callable[[int], tuple]
    ) -> list[Handle]:
        calls = [(block, *arguments(i)) for i, block in enumerate(self.blocks)]
        return self.executor.map(function, calls)

    def reduce(
        self,
        function: Callable,
        merge: Callable,
        *arguments: Any,
        in_pieces: bool = False,
    ) -> Any:
        executor, shared = self.executor, tuple(map(self.executor.share, arguments))
        results = self.map(function, lambda _: shared)
        return executor.compute([executor.fold(merge, results)])[0]


def _read(block: Block) -> Block:
    return block


def persisted(data: Dataset) -> Dataset:
    """Read lazy data once more, and keep its blocks for all later passes."""
    if data.block is not None:
        return data
    return Subset(data, data.executor.persist(data.map(_read, lambda _: ())))
