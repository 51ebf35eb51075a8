"""Decide which rows each member learns from, and which are held out.

The rows of a class are ranked: block after block, and at random within a block.
Evenly spaced ranks are held out, and the others are dealt to the parts in turn. So
the parts are disjoint and stratified to within one row, whatever the data's order.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.dataset import Block, Dataset
from .._data.summaries import Summary, require_rows
from .._model.objectives import ClassCounts, ClassObjective
from .._parallel.executors import DaskExecutor, Handle
from .._training.seeds import Use, derive

_UNUSED = -1  # The place of a row of zero weight.


class LabelCounts(NamedTuple):
    """The classes, each block's rows of each stratum, and the features' bytes.

    A stratum is a class. A multilabel target has just one.
    """

    labels: ClassCounts
    counts: np.ndarray
    n_bytes: int
    weighted: bool

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


def _count(block: Block) -> list[tuple[ClassCounts | None, int, int, bool]]:
    weighted = block.weights is not None
    if not len(block.X):
        return [(None, 0, 0, weighted)]
    n_rows = len(block.X) if block.weights is None else np.count_nonzero(block.weights)
    if isinstance(block.X, pd.DataFrame):
        n_bytes = int(block.X.memory_usage(index=False, deep=True).sum())
    else:
        n_bytes = getattr(block.X, "nbytes", 0)
    return [(ClassCounts.of(block.y, block.weights), int(n_rows), n_bytes, weighted)]


def _chain(*lists: list) -> list:
    return [item for items in lists for item in items]


def count_labels(data: Dataset) -> LabelCounts:
    """Check and count the labels, in one pass."""
    found, sizes, n_bytes, weighted = zip(*data.reduce(_count, _chain), strict=True)
    present = [labels for labels in found if labels is not None]
    labels = reduce(ClassCounts.merge, present) if present else None
    require_rows(Summary(sizes, target=labels))
    assert labels is not None
    if labels.multilabel:
        return LabelCounts(
            labels, np.array(sizes)[:, None], sum(n_bytes), any(weighted)
        )
    counts = np.zeros((len(sizes), len(labels.classes)), int)
    for row, block in zip(counts, found, strict=True):
        if block is not None:
            row[labels.classes.searchsorted(block.classes)] = block.counts
    return LabelCounts(labels, counts, sum(n_bytes), any(weighted))


def _count_held(ranks: np.ndarray, fraction: float) -> np.ndarray:
    """Count the held-out rows that rank lower. Rounding down spares rare classes."""
    return (ranks * fraction).astype(int)


def _place_rows(
    block: Block,
    target: ClassObjective,
    firsts: np.ndarray,
    turns: np.ndarray,
    n_parts: int,
    fraction: float,
    seed: int,
) -> np.ndarray:
    """Give each row's part, plus ``n_parts`` if it is held out."""
    places = np.full(len(block.X), _UNUSED, np.int32)
    rows = np.random.default_rng(seed).permutation(len(places))
    if block.weights is not None:
        rows = rows[block.weights[rows] > 0]
    if not len(rows):
        return places
    strata = np.zeros(len(rows), np.int16)
    if not target.seen.multilabel:
        strata[:] = target.codes(block.y)[rows]
    order = np.argsort(strata, kind="stable")
    rows, strata = rows[order], strata[order]
    starts = strata.searchsorted(np.arange(len(firsts)))
    ranks = np.arange(len(rows)) + (firsts - starts)[strata]
    earlier = _count_held(ranks, fraction)
    held = _count_held(ranks + 1, fraction) > earlier
    # Held-out rows are dealt backwards, so that the whole parts stay even too.
    turn = np.where(held, -1 - earlier, ranks - earlier) + turns[strata]
    places[rows] = turn % n_parts + n_parts * held
    return places


def _on_places(
    block: Block, places: np.ndarray, wanted: np.ndarray, function: Callable, *rest: Any
) -> Any:
    return function(_select(block, places, wanted), *rest)


def _select(block: Block, places: np.ndarray, wanted: np.ndarray) -> Block:
    chosen = np.append(wanted, False)[places]
    if chosen.all():
        return block
    rows = np.flatnonzero(chosen)
    return block.take(rows)


class Subset(Dataset):
    """Some rows of a dataset. They are picked inside the tasks that read them."""

    def __init__(
        self,
        data: Dataset,
        places: Sequence[Handle],
        wanted: np.ndarray,
        sizes: np.ndarray,
    ) -> None:
        self.executor, self.sample, self.y_shape = (
            data.executor,
            data.sample,
            data.y_shape,
        )
        self.sizes: tuple[int, ...] = tuple(sizes.tolist())
        self.n_rows, self.block = sum(self.sizes), None
        self.is_lazy = isinstance(data.executor, DaskExecutor)
        self._data, self._places, self._wanted = data, places, wanted

    def map(
        self, function: Callable, arguments: Callable[[int], tuple]
    ) -> list[Handle]:
        return self._data.map(
            _on_places,
            lambda i: (self._places[i], self._wanted, function, *arguments(i)),
        )

    def reduce(self, function: Callable, merge: Callable, *arguments: Any) -> Any:
        executor, shared = self.executor, tuple(map(self.executor.share, arguments))
        results = self.map(function, lambda i: shared)
        return executor.compute([executor.fold(merge, results)])[0]


@dataclass
class StratifiedSplit:
    """The place of every row: in one of ``n_parts``, and held out or not.

    ``turn`` is the part that gets the first row.
    """

    data: Dataset
    label_counts: LabelCounts
    n_parts: int
    fraction: float
    seed: int
    turn: int = 0

    def __post_init__(self) -> None:
        counts, executor = self.label_counts.counts, self.data.executor
        # Each block's ranks, and the held-out rows below them, as (from, to).
        self._ranks = np.stack([counts.cumsum(axis=0) - counts, counts.cumsum(axis=0)])
        self._held = _count_held(self._ranks, self.fraction)
        # A class is dealt on from the part where the one before it ended.
        totals = (self._ranks - self._held)[1, -1]
        self._turns = totals.cumsum() - totals + self.turn
        target = executor.share(ClassObjective(self.label_counts.labels, None))
        self._places = self.data.map(
            _place_rows,
            lambda i: (
                *(target, self._ranks[0, i], self._turns, self.n_parts, self.fraction),
                derive(self.seed, Use.DEAL, i),
            ),
        )

    @property
    def n_held(self) -> int:
        return int(self._held[1, -1].sum())

    def held(self) -> Subset:
        """Give the held-out rows."""
        wanted = np.arange(2 * self.n_parts) >= self.n_parts
        sizes = (self._held[1] - self._held[0]).sum(axis=1)
        return Subset(self.data, self._places, wanted, sizes)

    def shares(self, numbers: Iterable[int], with_held: bool = False) -> list[Subset]:
        """Give these members' shares. Those of one part get the same object."""
        parts = [int(number) % self.n_parts for number in numbers]
        shares = {part: self.part(part, with_held) for part in set(parts)}
        return [shares[part] for part in parts]

    def part(self, number: int, with_held: bool = False) -> Subset:
        """Give a part's rows, with or without its share of the held-out ones."""

        def count(edges: np.ndarray) -> np.ndarray:
            below = (edges + self._turns - number - 1) // self.n_parts
            return (below[1] - below[0]).sum(axis=1)

        wanted = np.zeros(2 * self.n_parts, bool)
        wanted[[number, number + self.n_parts * with_held]] = True
        sizes = count(self._ranks - self._held) - with_held * count(-self._held)
        return Subset(self.data, self._places, wanted, sizes)
