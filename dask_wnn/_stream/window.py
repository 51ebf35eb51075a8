"""The rows that a learner keeps, to train on them again."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.containers import join_rows
from .._data.dataset import Block
from . import defaults

_GOLDEN = 0.6180339887498949  # Its multiples spread evenly, however many are taken.


def join_blocks(*blocks: Block) -> Block:
    """Put rows one under another. They take the form of the last."""
    features, targets, last = [b.X for b in blocks], [b.y for b in blocks], blocks[-1]
    if isinstance(last.X, pd.DataFrame):
        features = [pd.DataFrame(X, columns=last.X.columns) for X in features]
    if targets[0].ndim != last.y.ndim:  # A column and a vector are the same target.
        targets = [y.reshape(-1, *last.y.shape[1:]) for y in targets]
    weights = None
    if [block for block in blocks if block.weights is not None]:
        weights = join_rows(
            *(np.ones(len(b.y)) if b.weights is None else b.weights for b in blocks)
        )
    return Block(join_rows(*features), np.concatenate(targets), weights)


def latest_rows(block: Block, count: float) -> Block:
    """View the last rows. A short end of many is copied, to free the rest."""
    start = len(block.y) - count
    if start <= 0:
        return block
    is_short = start > count
    return block.take(
        np.arange(start, len(block.y)) if is_short else slice(start, None)
    )


class Window(NamedTuple):
    """The latest rows, oldest first, and the sizes of the batches that they are of."""

    rows: Block | None = None
    sizes: tuple[int, ...] = ()

    def followed_by(self, block: Block) -> Block:
        """Give these rows and a block's, in memory that its producer cannot change."""
        if self.rows is None:
            return block.take(np.arange(len(block.y)))
        return join_blocks(self.rows, block)

    def since(self, n_rows: float) -> Window:
        """Keep no more than the last rows."""
        if self.rows is None or n_rows <= 0:
            return Window()
        return Window(latest_rows(self.rows, n_rows), self.sizes)


class Sample(NamedTuple):
    """Distinct positions in a window, in order, and which of them each visit is to.

    Without ``visits``, each is visited once.
    """

    places: np.ndarray
    visits: np.ndarray | None


class WindowPolicy(NamedTuple):
    """How a window moves on, and what of it is trained on. ``length`` is in batches."""

    length: int | str
    max_rows: int | None

    def reach(self, n_new: float, n_cells: float) -> float:
        """Give the most rows of ``n_cells`` to keep after a batch of ``n_new``."""
        if self.length != "auto":
            return 0 if self.length == 2 else self.max_rows or inf
        n_new = min(n_new, defaults.MAX_REPLAYED)
        n_rows = defaults.REACH_ROWS / max(n_cells / defaults.NARROW, 1) ** 0.5
        wanted = max(n_rows, defaults.REACH_BATCHES * n_new)
        return self.max_rows or int(min(wanted, defaults.MAX_CELLS / max(n_cells, 1)))

    def choose(self, n_kept: int, n_new: int, number: int) -> Sample:
        """Choose what to train on, among kept rows followed by batch ``number``."""
        end = n_kept + n_new
        count = int(min(end, max(n_new, self.max_rows or inf)))
        if self.length != "auto":
            return Sample(np.arange(end - count, end), None)
        # Rounded down to a few sizes, a growing window finds its sample in the cache.
        count = max(count - count % (1 << max(count.bit_length() - 3, 0)), n_new)
        choose = _recall_sample if n_new <= defaults.MAX_REPLAYED else _sample
        offsets, visits = choose(count, n_new, number % defaults.TURNS)
        return Sample(offsets + end, visits)

    def choose_kept(self, n_kept: int, n_new: int, number: int) -> np.ndarray:
        """Choose as ``choose`` does, but only among the kept rows."""
        end = n_kept + n_new
        count = int(min(end, max(n_new, self.max_rows or inf)))
        if self.length != "auto":
            return np.arange(end - count, n_kept)
        places = end - 1 - _ages(count, n_new, number % defaults.TURNS)
        return places[places < n_kept]

    def slide(self, window: Window, rows: Block, n_new: int, reach: float) -> Window:
        """Give the next window, from ``rows`` that end with a batch of ``n_new``."""
        if isinstance(self.length, str):
            return Window(rows).since(reach)
        sizes = (*window.sizes, n_new)[2 - self.length :]
        return Window(rows, sizes).since(min(reach, sum(sizes)))


def _ages(n_rows: int, n_new: int, turn: int) -> np.ndarray:
    """Give the ages of the rows to replay, oldest first.

    They are spread evenly on a log scale, so a row's chance falls as 1 / age.
    Recent rows follow a drift, and older ones keep the network from forgetting.
    """
    wanted = max(defaults.REPLAYS * n_new, defaults.MIN_REPLAYED)
    count = min(wanted, defaults.MAX_REPLAYED, defaults.REPLAYS * n_rows)
    count -= (count + n_new) % 16 if count > 16 else 0  # Kernels take 16 at a time.
    points = (np.arange(count)[::-1] + turn * _GOLDEN % 1) / count
    near = max(defaults.NEAR, n_new * defaults.NEAR_SHARE)
    ages = (near * (1 + n_rows / near) ** points - near).astype(np.intp)
    return ages.clip(max=n_rows - 1)


def _sample(n_rows: int, n_new: int, turn: int) -> Sample:
    """Give a sample whose places count back from the end."""
    chosen = np.concatenate([-1 - _ages(n_rows, n_new, turn), np.arange(-n_new, 0)])
    places, visits = np.unique(chosen, return_inverse=True)
    return Sample(places, visits.astype(np.int32))


_recall_sample = lru_cache(maxsize=512)(_sample)
