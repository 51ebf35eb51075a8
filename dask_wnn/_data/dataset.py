"""Pair X, y and weights, row by row, into blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._parallel.executors import DaskExecutor, Executor, Handle
from .containers import (
    Features,
    Values,
    as_features,
    as_values,
    as_weights,
    n_rows,
    take_rows,
)
from .fingerprints import IndexMark, PairingMark, hash_groups, require_unique_index
from .partitions import (
    Partitions,
    RowView,
    empty_like,
    is_frame,
    is_lazy,
    measure,
    require_same_shuffle,
    split_together,
)

_NAMES = "X", "y", "sample_weight", "groups"
# Pieces follow the data alone, so that the threads cannot change a result.
_PIECE_CELLS = 2**20  # Some milliseconds of work, well above the cost of a merge.
_WIDEST_PIECE = 64  # However wide, a piece has many more rows than a summary keeps.
_MAX_PIECES = 64
_UNSTEADY_LENGTHS = (
    "The partitions' lengths differ from the declared chunks, or change each time "
    "that they are computed."
)


@dataclass(frozen=True)
class Block:
    """Some rows in memory.

    ``weights`` is None where all are equal. ``groups`` has a hash of each row's
    group, if the rows come in groups.
    """

    X: Features
    y: Values
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def take(self, rows: Any) -> Block:
        """Select rows by position, with a slice, a mask or integers."""
        weights, groups = self.weights, self.groups
        return Block(
            take_rows(self.X, rows),
            self.y[rows],
            None if weights is None else weights[rows],
            None if groups is None else groups[rows],
        )

    def pieces(self) -> list[slice]:
        """Cut the rows into stretches that are each worth a thread."""
        n_cells = len(self.X) * min(getattr(self.X, "shape", (0, 1))[1], _WIDEST_PIECE)
        count = min(max(n_cells // _PIECE_CELLS, 1), _MAX_PIECES)
        edges = [len(self.X) * i // count for i in range(count + 1)]
        return list(starmap(slice, pairwise(edges)))


def _require_equal(*parts: Any) -> None:
    lengths = {
        name: sum(part.lengths or ()) if isinstance(part, Partitions) else n_rows(part)
        for name, part in zip(_NAMES, parts, strict=True)
        if part is not None
    }
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {n}" for name, n in lengths.items())
        raise ValueError(f"Found inconsistent numbers of samples: {found} rows.")


def make_block(X: Any, y: Any, weights: Any = None, groups: Any = None) -> Block:
    """Check and pair data in memory."""
    X, y = as_features(X), as_values(y, "y")
    if weights is not None:
        weights = as_weights(
            np.full(n_rows(X), weights) if np.isscalar(weights) else weights
        )
    if groups is not None:
        groups = hash_groups(as_values(groups, "groups"))
    _require_equal(X, y, weights, groups)
    if y.ndim == 2 and y.shape[1] == 0:
        raise ValueError("y has no columns.")
    return Block(X, y, weights, groups)


def _in_order(y: pd.DataFrame, columns: list) -> pd.DataFrame:
    """Give a partition of y its declared columns, which Dask does not see to."""
    if [*y] == columns:
        return y
    if {*y} != {*columns}:
        raise ValueError(f"A partition of y has the columns {[*y]}, not {columns}.")
    return y[columns]


def _as_parts(X: Any, y: Any, weights: Any, groups: Any) -> list:
    """Give X, y, weights and groups, each lazy, in memory or None, in one order."""
    if np.isscalar(weights):
        # Equal weights change nothing, unless they are zero.
        if not as_weights([weights]).any():
            raise ValueError(
                "Every sample_weight is zero; at least one must be positive."
            )
        weights = None
    if is_frame(y) and y.ndim == 2:
        meta = empty_like(y)
        y = y.map_partitions(_in_order, [*meta], meta=meta, enforce_metadata=False)
    parts = [X if is_lazy(X) else as_features(X)]
    is_view = isinstance(X, RowView)
    for part, name in zip((y, weights, groups), _NAMES[1:], strict=True):
        if isinstance(part, RowView) or (is_view and is_lazy(part)):
            part = part.compute()
        has_index = isinstance(part, pd.DataFrame | pd.Series)
        is_ready = part is None or is_lazy(part) or has_index
        parts.append(part if is_ready else as_values(part, name))
    if is_view:
        _require_equal(*parts)
        parts[1:] = [p if p is None else take_rows(p, X.order) for p in parts[1:]]
    return parts


class Dataset:
    """X, y and weights in any mix of containers, as a sequence of blocks.

    Lazy data is watched for rows that change partners from one pass to the next,
    unless it is to be read just ``once``.

    Attributes
    ----------
    sample
        Rows of X in memory, perhaps none, that show its columns.
    block
        All the data, if it is in memory.
    n_rows
        The number of rows, if that is known without computing.
    """

    def __init__(
        self,
        executor: Executor,
        X: Any,
        y: Any,
        weights: Any = None,
        groups: Any = None,
        *,
        once: bool = False,
    ) -> None:
        if y is None:
            raise ValueError(
                "This estimator requires y to be passed, but the target y is None."
            )
        self.executor, self._once = executor, once
        self._marks: list[PairingMark] = []
        self._parts: list[Any] = []
        self.block: Block | None = None
        self.n_rows: int | None = None
        if any(map(is_lazy, (X, y, weights, groups))):
            self._pair_lazily(_as_parts(X, y, weights, groups))
            return
        block = self.block = make_block(X, y, weights, groups)
        self.sample, self.y_shape = block.X, block.y.shape[1:]
        self.n_rows = n_rows(block.X)
        self._calls = [tuple(map(executor.share, (X, y, weights, groups)))]

    def _pair_lazily(self, given: list) -> None:
        executor = self.executor
        assert isinstance(executor, DaskExecutor)
        self.sample, y = (empty_like(p) if is_lazy(p) else p for p in given[:2])
        self.sample = as_features(self.sample)
        self.y_shape = y.shape[1:]
        X, *others = given
        self._parts = (
            [X.ascending(executor), *others]
            if isinstance(X, RowView)
            else split_together(*given)
        )
        self._by_index = require_same_shuffle(self._parts)
        present = [part for part in self._parts if part is not None]
        counts = {isinstance(p, Partitions) and len(p.handles) for p in present}
        if len(counts) == 1 and any(part.lengths is None for part in present):
            # Probably cut alike. The first pass finds out, which saves a pass.
            nothing = [None] * len(present[0].handles)
            columns = (part.handles if part else nothing for part in self._parts)
            self._calls = list(zip(*columns, strict=True))
        else:
            self._align()

    def _align(self) -> None:
        """Cut everything where the first lazy argument is cut."""
        executor = self.executor
        assert isinstance(executor, DaskExecutor)
        lazy = measure([p for p in self._parts if isinstance(p, Partitions)], executor)
        lengths, measured = lazy[0].lengths or (), iter(lazy)
        parts = [
            next(measured) if isinstance(p, Partitions) else p for p in self._parts
        ]
        _require_equal(*parts)
        stops = np.cumsum(lengths)
        slices = [slice(stop - n, stop) for stop, n in zip(stops, lengths, strict=True)]
        columns = (
            part.recut(lengths, executor)
            if isinstance(part, Partitions)
            else [part if part is None else take_rows(part, rows) for rows in slices]
            for part in parts
        )
        self._calls, self.n_rows = list(zip(*columns, strict=True)), sum(lengths)

    def map(
        self, function: Callable, arguments: Callable[[int], tuple]
    ) -> list[Handle]:
        """Make a task of ``function(block, *arguments(i))`` for each block i.

        Call ``reduce`` first: it is what proves that the blocks are paired.
        """
        if not isinstance(self.executor, DaskExecutor):
            return [function(self.block, *arguments(0))]
        marks = dict(enumerate(self._marks))
        calls = [
            (function, marks.get(i), *call, *arguments(i))
            for i, call in enumerate(self._calls)
        ]
        return self.executor.map(_on_block, calls)

    def reduce(
        self,
        function: Callable,
        merge: Callable,
        *arguments: Any,
        in_pieces: bool = False,
    ) -> Any:
        """Compute ``merge`` over ``function(block, *arguments)`` of every block.

        With ``in_pieces``, a large block in memory counts as several, which threads
        take side by side.
        """
        if self.block is not None:
            pieces = self.block.pieces() if in_pieces else []
            if len(pieces) < 2:
                return function(self.block, *arguments)
            calls = [(self.block.take(rows), *arguments) for rows in pieces]
            return merge(*self.executor.local.map(function, calls))
        executor, shared = self.executor, tuple(map(self.executor.share, arguments))
        marking = not (self._once or self._marks)
        calls = [
            (function, marking, self._by_index, *call, *shared) for call in self._calls
        ]
        (found,) = executor.compute(
            [executor.fold(_Merge(merge), executor.map(_try_block, calls))]
        )
        if found is not None:
            for name, mark in zip(_NAMES[1:], found.indexes, strict=True):
                mark.require_same_order(name)
            self._marks += found.marks
            return found.result
        if self.n_rows is not None:
            raise ValueError(_UNSTEADY_LENGTHS)
        self._align()
        return self.reduce(function, merge, *arguments)


class _Found(NamedTuple):
    """A result, and the pairing marks of the blocks behind it."""

    result: Any
    marks: list[PairingMark]
    indexes: list[IndexMark]


class _Merge:
    __name__ = "merge"

    def __init__(self, merge: Callable) -> None:
        self.merge = merge

    def __call__(self, *parts: Any) -> _Found | None:
        if any(part is None for part in parts):
            return None
        result = self.merge(*(part.result for part in parts))
        indexes = zip(*(part.indexes for part in parts), strict=True)
        return _Found(
            result,
            [mark for part in parts for mark in part.marks],
            [reduce(IndexMark.plus, marks) for marks in indexes],
        )


def _pair_parts(parts: tuple) -> Block | None:
    is_even = len({n_rows(part) for part in parts if part is not None}) == 1
    return make_block(*parts) if is_even else None


def _try_block(
    function: Callable, marking: bool, by_index: bool, *arguments: Any
) -> _Found | None:
    """Give None if the parts of the block differ in length."""
    parts, arguments = arguments[: len(_NAMES)], arguments[len(_NAMES) :]
    if (block := _pair_parts(parts)) is None:
        return None
    if by_index:
        require_unique_index(*parts)
    return _Found(
        function(block, *arguments),
        [PairingMark.of(block.X, block.y)] if marking else [],
        [IndexMark.of(parts[0], other) for other in parts[1:]],
    )


def _on_block(function: Callable, mark: PairingMark | None, *arguments: Any) -> Any:
    if (block := _pair_parts(arguments[: len(_NAMES)])) is None:
        raise ValueError(_UNSTEADY_LENGTHS)
    if mark is not None:
        mark.require_same(PairingMark.of(block.X, block.y))
    return function(block, *arguments[len(_NAMES) :])


def executor_for(*data: Any, n_jobs: int | None) -> Executor:
    """Give a Dask executor if any of the data is lazy, and a local one otherwise."""
    return (DaskExecutor if any(map(is_lazy, data)) else Executor)(n_jobs)
