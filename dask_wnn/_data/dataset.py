"""Pair X, y and weights, row by row, into blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    check_shape,
    take_rows,
)
from .fingerprints import PairingMark, hash_groups
from .partitions import (
    Partitions,
    RowView,
    empty_like,
    is_lazy,
    measure,
    simplify_together,
)

_NAMES = "X", "y", "sample_weight", "groups"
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

    def __iter__(self) -> Iterator:
        parts = self.X, self.y, self.weights, self.groups
        return iter(parts[: 3 if self.groups is None else 4])

    def _replace(self, **changes: Any) -> "Block":
        return replace(self, **changes)

    def take(self, rows: Any) -> "Block":
        """Select rows by position, with a slice, a mask or integers."""
        return Block(*(None if p is None else take_rows(p, rows) for p in self))


def _require_equal(lengths: list[int | None]) -> None:
    named = [(a, n) for a, n in zip(_NAMES, lengths, strict=False) if n is not None]
    if len({n for _, n in named}) > 1:
        found = ", ".join(f"{name} has {n}" for name, n in named)
        raise ValueError(f"Found inconsistent numbers of samples: {found} rows.")


def make_block(X: Any, y: Any, weights: Any = None, groups: Any = None) -> Block:
    """Check and pair data in memory."""
    X, y = as_features(X), as_values(y, "y")
    if weights is not None:
        weights = as_weights(
            np.full(len(X), weights) if np.isscalar(weights) else weights
        )
    if groups is not None:
        groups = hash_groups(as_values(groups, "groups"))
    _require_equal([p if p is None else len(p) for p in (X, y, weights, groups)])
    if y.ndim == 2 and y.shape[1] == 0:
        raise ValueError("y has no columns.")
    return Block(X, y, weights, groups)


def _as_parts(X: Any, y: Any, weights: Any, groups: Any) -> list:
    """Give X, y and any weights, each lazy or in memory, in one order of rows."""
    if np.isscalar(weights):
        # Equal weights change nothing, unless they are zero.
        if not as_weights([weights]).any():
            raise ValueError(
                "Every sample_weight is zero; at least one must be positive."
            )
        weights = None
    X, *others = simplify_together(X, y, weights, groups)
    if isinstance(X, RowView):
        others = [part.compute() if is_lazy(part) else part for part in others]
    others = [
        part if part is None or is_lazy(part) else as_values(part, name)
        for part, name in zip(others, _NAMES[1:], strict=False)
    ]
    if isinstance(X, RowView):
        _require_equal([p if p is None else len(p) for p in (X, *others)])
        others = [part if part is None else part[X.order] for part in others]
    return [X if is_lazy(X) else as_features(X), *others]


class Dataset:
    """X, y and weights in any mix of containers, as a sequence of blocks.

    Lazy data is watched for rows that change partners from one pass to the next,
    unless it is to be read just ``once``.

    Attributes
    ----------
    sample
        Rows of X in memory, perhaps none, that show its columns and their kinds.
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
        if isinstance(y, RowView):
            y = y.compute()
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
        self.n_rows = len(block.X)
        self._calls = [tuple(map(executor.share, (X, y, weights, groups)))]

    def _pair_lazily(self, given: list) -> None:
        executor = self.executor
        assert isinstance(executor, DaskExecutor)
        self.sample, y = (empty_like(p) if is_lazy(p) else p for p in given[:2])
        check_shape(self.sample.shape)
        self.y_shape = y.shape[1:]
        self._parts = [Partitions.of(p, executor) if is_lazy(p) else p for p in given]
        counts = {
            len(part.handles) if isinstance(part, Partitions) else None
            for part in self._parts
            if part is not None
        }
        if len(counts) == 1 and any(p and p.lengths is None for p in self._parts):
            # Probably cut alike. The first pass finds out, which saves a pass.
            nothing = [None] * len(self._parts[0].handles)
            columns = (p.handles if p else nothing for p in self._parts)
            self._calls = list(zip(*columns, strict=True))
        else:
            self._align()
        if is_lazy(given[0]):
            self._look_into_objects()

    def _align(self) -> None:
        """Cut everything where the first lazy argument is cut."""
        executor = self.executor
        assert isinstance(executor, DaskExecutor)
        lazy = measure([p for p in self._parts if isinstance(p, Partitions)], executor)
        lengths, measured = lazy[0].lengths or (), iter(lazy)
        parts = [
            next(measured) if isinstance(p, Partitions) else p for p in self._parts
        ]
        _require_equal(
            [
                sum(p.lengths or ())
                if isinstance(p, Partitions)
                else p
                if p is None
                else len(p)
                for p in parts
            ]
        )
        stops = np.cumsum(lengths)
        slices = [slice(stop - n, stop) for stop, n in zip(stops, lengths, strict=True)]
        columns = (
            part.recut(lengths, executor)
            if isinstance(part, Partitions)
            else [part if part is None else take_rows(part, rows) for rows in slices]
            for part in parts
        )
        self._calls, self.n_rows = list(zip(*columns, strict=True)), sum(lengths)

    def _look_into_objects(self) -> None:
        """Fetch some values if dtypes alone do not tell what the columns hold."""
        self.sample = as_features(self.sample)
        if isinstance(self.sample, pd.DataFrame) and any(self.sample.dtypes == "O"):
            parts = [call[:1] for call in self._calls]
            found = self.executor.fold(_examples, self.executor.map(_examples, parts))
            self.sample = self.executor.compute([found])[0]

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
            (function, marks.get(i), len(call), *call, *arguments(i))
            for i, call in enumerate(self._calls)
        ]
        return self.executor.map(_on_block, calls)

    def reduce(self, function: Callable, merge: Callable, *arguments: Any) -> Any:
        """Compute ``merge`` over ``function(block, *arguments)`` of every block."""
        executor, shared = self.executor, tuple(map(self.executor.share, arguments))
        if self.block is not None:
            return executor.compute(self.map(function, lambda i: shared))[0]
        marking = not (self._once or self._marks)
        calls = [(function, marking, len(call), *call, *shared) for call in self._calls]
        (found,) = executor.compute(
            [executor.fold(_Merge(merge), executor.map(_try_block, calls))]
        )
        if found is not None:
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


class _Merge:
    __name__ = "merge"

    def __init__(self, merge: Callable) -> None:
        self.merge = merge

    def __call__(self, *parts: Any) -> _Found | None:
        if any(part is None for part in parts):
            return None
        result = self.merge(*(part.result for part in parts))
        return _Found(result, [mark for part in parts for mark in part.marks])


def _pair_parts(parts: tuple) -> Block | None:
    is_even = len({np.shape(part)[0] for part in parts if part is not None}) == 1
    return make_block(*parts) if is_even else None


def _try_block(
    function: Callable, marking: bool, n_parts: int, *arguments: Any
) -> _Found | None:
    """Give None if X, y and weights differ in length."""
    if (block := _pair_parts(arguments[:n_parts])) is None:
        return None
    result = function(block, *arguments[n_parts:])
    return _Found(result, [PairingMark.of(block.X, block.y)] if marking else [])


def _on_block(
    function: Callable, mark: PairingMark | None, n_parts: int, *arguments: Any
) -> Any:
    if (block := _pair_parts(arguments[:n_parts])) is None:
        raise ValueError(_UNSTEADY_LENGTHS)
    if mark is not None:
        mark.require_same(PairingMark.of(block.X, block.y))
    return function(block, *arguments[n_parts:])


def _examples(*parts: Any) -> pd.DataFrame:
    """Keep a few rows that show every type of value in each object column."""
    frame = pd.concat([as_features(part) for part in parts], ignore_index=True)
    keep = np.zeros(len(frame), bool)
    for _, column in frame.items():
        if column.dtype == object:
            keep |= ~column.map(type).duplicated().to_numpy()
    return frame[keep]


def executor_for(*data: Any, n_jobs: int | None) -> Executor:
    """Give a Dask runner if any of the data is lazy, and a local one otherwise."""
    return (DaskExecutor if any(map(is_lazy, data)) else Executor)(n_jobs)
