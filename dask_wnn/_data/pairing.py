"""Pair X, y and weights, row by row, into blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .containers import (
    Features,
    Values,
    as_features,
    as_values,
    as_weights,
    check_shape,
    take_rows,
)
from .partitions import Partitions, RowView, empty_like, is_lazy, measure
from .runners import DaskRunner, Handle, Runner

_NAMES = "X", "y", "sample_weight"


class Block(NamedTuple):
    """Some rows in memory. ``weights`` is None where all are equal."""

    X: Features
    y: Values
    weights: np.ndarray | None


def _require_equal(lengths: list[int]) -> None:
    if len(set(lengths)) > 1:
        found = ", ".join(f"{a} has {n}" for a, n in zip(_NAMES, lengths, strict=False))
        raise ValueError(f"Found inconsistent numbers of samples: {found} rows.")


def make_block(X: Any, y: Any, weights: Any = None) -> Block:
    """Check and pair data in memory."""
    X, y = as_features(X), as_values(y, "y")
    if weights is not None:
        weights = as_weights(
            np.full(len(X), weights) if np.isscalar(weights) else weights
        )
    _require_equal([len(part) for part in (X, y, weights) if part is not None])
    if y.ndim == 2 and y.shape[1] == 0:
        raise ValueError("y has no columns.")
    return Block(X, y, weights)


class Dataset:
    """X, y and weights in any mix of containers, as a sequence of blocks.

    Attributes
    ----------
    sample
        Rows of X in memory, perhaps none, that show its columns and their kinds.
    block
        All the data, if it is in memory.
    n_rows
        The number of rows, if that is known without computing.
    """

    def __init__(self, runner: Runner, X: Any, y: Any, weights: Any = None) -> None:
        if y is None:
            raise ValueError(
                "This estimator requires y to be passed, but the target y is None."
            )
        self.runner = runner
        self._parts: list[Any] = []
        if not any(map(is_lazy, (X, y, weights))):
            block = make_block(X, y, weights)
            self.sample, self.y_shape = block.X, block.y.shape[1:]
            self.n_rows: int | None = len(block.X)
            self._calls = [tuple(runner.share(p) for p in block if p is not None)]
            self.block: Block | None = block
            return

        assert isinstance(runner, DaskRunner)
        self.block = None
        given = [X if is_lazy(X) else as_features(X), y]
        given += [] if weights is None or np.isscalar(weights) else [weights]
        for i, name in enumerate(_NAMES[1 : len(given)], 1):
            if isinstance(given[i], RowView) or (
                isinstance(X, RowView) and is_lazy(given[i])
            ):
                given[i] = given[i].compute()
            if not is_lazy(given[i]):
                given[i] = as_values(given[i], name)
        if isinstance(X, RowView):
            _require_equal([len(part) for part in given])
            given[1:] = [part[X.order] for part in given[1:]]

        self.sample = empty_like(X) if is_lazy(X) else given[0]
        check_shape(self.sample.shape)
        self.y_shape = (empty_like(y) if is_lazy(y) else given[1]).shape[1:]
        self._parts = [Partitions.of(p, runner) if is_lazy(p) else p for p in given]
        self.n_rows = None
        counts = {
            len(part.handles) if isinstance(part, Partitions) else None
            for part in self._parts
        }
        if len(counts) == 1 and any(part.lengths is None for part in self._parts):
            # Probably cut alike. The first pass finds out, which saves a pass.
            self._calls = list(zip(*(p.handles for p in self._parts), strict=True))
        else:
            self._align()
        if is_lazy(X):
            self._look_into_objects()

    def _align(self) -> None:
        """Cut everything where the first lazy argument is cut."""
        runner = self.runner
        assert isinstance(runner, DaskRunner)
        lazy = measure([p for p in self._parts if isinstance(p, Partitions)], runner)
        lengths, measured = lazy[0].lengths or (), iter(lazy)
        parts = [
            next(measured) if isinstance(p, Partitions) else p for p in self._parts
        ]
        _require_equal(
            [
                sum(p.lengths or ()) if isinstance(p, Partitions) else len(p)
                for p in parts
            ]
        )
        stops = np.cumsum(lengths)
        slices = [slice(stop - n, stop) for stop, n in zip(stops, lengths, strict=True)]
        columns = (
            part.recut(lengths, runner)
            if isinstance(part, Partitions)
            else [take_rows(part, rows) for rows in slices]
            for part in parts
        )
        self._calls, self.n_rows = list(zip(*columns, strict=True)), sum(lengths)

    def _look_into_objects(self) -> None:
        """Fetch some values if dtypes alone do not tell what the columns hold."""
        self.sample = as_features(self.sample)
        if isinstance(self.sample, pd.DataFrame) and any(self.sample.dtypes == "O"):
            parts = [call[:1] for call in self._calls]
            found = self.runner.fold(_examples, self.runner.map(_examples, parts))
            self.sample = self.runner.compute([found])[0]

    def map(
        self, function: Callable, arguments: Callable[[int], tuple]
    ) -> list[Handle]:
        """Make a task of ``function(block, *arguments(i))`` for each block i.

        Call ``reduce`` first: it is what proves that the blocks are paired.
        """
        if not isinstance(self.runner, DaskRunner):
            return [function(self.block, *arguments(0))]
        calls = [
            (function, len(call), *call, *arguments(i))
            for i, call in enumerate(self._calls)
        ]
        return self.runner.map(_on_block, calls)

    def reduce(self, function: Callable, merge: Callable, *arguments: Any) -> Any:
        """Compute ``merge`` over ``function(block, *arguments)`` of every block."""
        shared = tuple(map(self.runner.share, arguments))
        results = self.map(function, lambda i: shared)
        if self.block is not None:
            return self.runner.compute(results)[0]
        (result,) = self.runner.compute([self.runner.fold(_Merge(merge), results)])
        if not isinstance(result, _Unpaired):
            return result
        if self.n_rows is not None:
            raise ValueError(
                "The partitions' lengths differ from the declared chunks, or change "
                "each time that they are computed."
            )
        self._align()
        return self.reduce(function, merge, *arguments)


class _Unpaired:
    """The result for a block whose X, y and weights differ in length."""


class _Merge:
    __name__ = "merge"

    def __init__(self, merge: Callable) -> None:
        self.merge = merge

    def __call__(self, *results: Any) -> Any:
        if any(isinstance(result, _Unpaired) for result in results):
            return _Unpaired()
        return self.merge(*results)


def _on_block(function: Callable, n_parts: int, *arguments: Any) -> Any:
    parts = arguments[:n_parts]
    if len({len(part) for part in parts}) > 1:
        return _Unpaired()
    return function(make_block(*parts), *arguments[n_parts:])


def _examples(*parts: Any) -> pd.DataFrame:
    """Keep a few rows that show every type of value in each object column."""
    frame = pd.concat([as_features(part) for part in parts], ignore_index=True)
    keep = np.zeros(len(frame), bool)
    for _, column in frame.items():
        if column.dtype == object:
            keep |= ~column.map(type).duplicated().to_numpy()
    return frame[keep]


@contextmanager
def runner_for(*data: Any, n_jobs: int | None) -> Iterator[Runner]:
    """Open a Dask runner if any of the data is lazy, and a local one otherwise."""
    with (DaskRunner if any(map(is_lazy, data)) else Runner)(n_jobs) as runner:
        yield runner
