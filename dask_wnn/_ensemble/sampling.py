"""Decide which rows each member learns from, and which are held out from them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.split import Folds, StratifiedSplit, Subset
from .._model.encoder import Encoder
from .._model.objectives import ClassObjective
from .._parallel.executors import Handle
from .._training.data import TrainingPart
from .._training.holdout import HoldOut
from .._training.seeds import derive

_UNUSED = -1  # The place of a row of zero weight.


class Reserve(NamedTuple):
    """Hold out the rows that ``holdout`` puts in ``folds``, as ``encoder`` reads them.

    So copies of a row, and rows of one group, stay together as in a network's fit.
    """

    holdout: HoldOut
    encoder: Encoder
    folds: Folds

    def marks(self, block: Block, number: int) -> np.ndarray:
        rows = self.encoder.rows(block)
        folds = self.holdout.assign(rows, block.groups, self.encoder, number).folds
        return self.folds.holds(np.asarray(folds))


def _place_rows(
    block: Block,
    number: int,
    split: StratifiedSplit,
    target: ClassObjective,
    reserve: Reserve | None,
) -> np.ndarray:
    """Give each row's part, plus the number of parts if it is held out."""
    places, used = np.full(len(block.X), _UNUSED, np.int32), slice(None)
    if block.weights is not None:
        used = np.flatnonzero(block.weights)  # type: ignore[assignment]
        block = block.take(used)
    if n_rows := len(block.X):
        is_plain = target.seen.multilabel or split.n_parts == 1
        strata = np.zeros(n_rows, int) if is_plain else target.codes(block.y)
        is_held = reserve is not None and reserve.marks(block, number)
        places[used] = split.assign(strata, number) + split.n_parts * is_held
    return places


def _select(block: Block, places: np.ndarray, wanted: range) -> Block:
    return block.take(np.flatnonzero(np.isin(places, wanted)))


def _mark_held(places: np.ndarray, both: range) -> np.ndarray:
    return places[np.isin(places, both)] == both[1]


def _count_places(places: np.ndarray, n_places: int) -> np.ndarray:
    return np.bincount(places[places != _UNUSED], minlength=n_places)


class Sampler:
    """The place of every row: in one of the split's parts, and held out or not.

    Finding them reads the data once. ``held`` keeps the held-out rows, or is None if
    there are none, or if a part would have no others. ``digest`` tells apart the ways
    to sample the same data.
    """

    def __init__(
        self,
        data: Dataset,
        split: StratifiedSplit,
        target: ClassObjective,
        reserve: Reserve | None = None,
    ) -> None:
        self.data, self.split = data, split
        self.held: Dataset | None = None
        self._places: Sequence[Handle] = ()
        executor, n_parts = data.executor, split.n_parts
        self.digest = derive(split.seed, n_parts, reserve.folds.stop if reserve else 0)
        if reserve is None and n_parts == 1:
            return
        shared = tuple(map(executor.share, (split, target, reserve)))
        self._places = data.map(_place_rows, lambda i: (i, *shared))
        if reserve is None:
            return
        held = self._blocks(range(n_parts, 2 * n_parts))
        kept = executor.persist([*self._places, *held])
        self._places, held = kept[: len(held)], kept[len(held) :]
        calls = [(places, 2 * n_parts) for places in self._places]
        counts = np.sum(executor.compute(executor.map(_count_places, calls)), axis=0)
        if counts[:n_parts].all() and counts[n_parts:].any():
            self.held = Subset(data, held)

    def part_of(self, member: int) -> int:
        return member % self.split.n_parts

    def rows(self, part: int, with_held: bool = True) -> Dataset:
        """Give a part's rows, with or without those of them that are held out."""
        if not with_held and self.held is not None:
            return Subset(self.data, self._blocks(self._both(part)[:1]))
        if self.split.n_parts == 1:
            return self.data
        return Subset(self.data, self._blocks(self._both(part)))

    def for_networks(self, part: int) -> TrainingPart:
        """Give all a part's rows to be encoded, with the held-out ones marked."""
        calls = [(places, self._both(part)) for places in self._places if self.held]
        marks = self.data.executor.map(_mark_held, calls)
        return TrainingPart(self.rows(part), self.split.part_sizes(part), marks)

    def _both(self, part: int) -> range:
        return range(part, 2 * self.split.n_parts, self.split.n_parts)

    def _blocks(self, wanted: range) -> list[Handle]:
        return self.data.map(_select, lambda i: (self._places[i], wanted))
