"""Dask arrays and DataFrames as lists of row partitions, and views of their rows."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.base import collections_to_expr
from dask.core import flatten

from .._parallel.executors import DaskExecutor, Handle, Node
from .containers import join_rows, take_rows
from .fingerprints import order_mark


def is_lazy(data: Any) -> bool:
    """Tell a Dask collection, or a view of one, from data in memory."""
    if data is None or type(data) is np.ndarray:
        return False
    return isinstance(data, RowView) or dask.is_dask_collection(data)


def is_frame(collection: Any) -> bool:
    """Tell a Dask DataFrame or Series from a Dask array."""
    return hasattr(type(collection), "map_partitions")


def whole_rows(array: Any) -> Any:
    """Join a Dask array's column chunks."""
    if not hasattr(type(array), "chunks"):
        raise TypeError(f"Expected a Dask array or DataFrame, not {type(array)}.")
    if array.ndim > 1 and np.isnan(array.shape[1]):
        raise ValueError("The number of columns is unknown; use compute_chunk_sizes().")
    return (
        array.rechunk({1: -1}) if array.ndim > 1 and array.numblocks[1] > 1 else array
    )


def empty_like(data: Any) -> Any:
    """Give no rows of lazy data, with its columns and types, computing nothing."""
    if isinstance(data, RowView):
        data = data.base
    if not is_frame(data):
        return np.empty((0, *whole_rows(data).shape[1:]), data.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(data)


def simplify_together(*data: Any) -> list:
    """Push the frames' column selections and filters down to where they are read.

    Optimised apart, X and y from one frame would get different partitions, and
    each would repeat any shuffle that they share, perhaps in another order.
    """
    frames = [part for part in data if is_frame(part)]
    if not frames:
        return list(data)
    written = collections_to_expr(frames)
    simple = written.simplify()
    before, after = (
        Counter(type(step).__name__ for step in plan.walk())
        for plan in (written, simple)
    )
    if ((after - before).keys() & before.keys()) - {"Projection", "Filter"}:
        return list(data)  # A step that they shared would now run twice.
    plans = iter(simple.operands)
    return [type(part)(next(plans)) if is_frame(part) else part for part in data]


def persist_together(*data: Any) -> list:
    """Compute lazy X, y and weights once, and keep them while the results live.

    Whatever is not a Dask collection comes back as it is.
    """
    data = tuple(simplify_together(*data))
    return list(dask.persist(*data, traverse=False, optimize_graph=False))


@dataclass(frozen=True)
class Partitions:
    """Handles to consecutive stretches of rows, with their lengths if known."""

    handles: list[Handle]
    lengths: tuple[int, ...] | None

    @classmethod
    def of(cls, data: Any, executor: DaskExecutor) -> "Partitions":
        """Split lazy data. A view's rows come in the order of its base."""
        if isinstance(data, RowView):
            return data.ascending(executor)
        lengths = None
        if not is_frame(data):
            data = whole_rows(data)
            lengths = None if np.isnan(data.shape[0]) else data.chunks[0]
        # The graph stays as written; ``simplify_together`` says why.
        graph = dict(data.__dask_graph__())
        return cls([Node(key, graph) for key in flatten(data.__dask_keys__())], lengths)

    def recut(self, lengths: tuple[int, ...], executor: DaskExecutor) -> list[Handle]:
        """Give the same rows in stretches of other lengths."""
        if lengths == self.lengths:
            return self.handles
        assert self.lengths is not None
        edges, calls, start = np.cumsum((0, *self.lengths)), [], 0
        for stop in np.cumsum(lengths):
            first = min(int(edges.searchsorted(start, "right")), len(self.handles)) - 1
            last = max(int(edges.searchsorted(stop, "left")), first + 1)
            offset = edges[first]
            calls.append((start - offset, stop - offset, *self.handles[first:last]))
            start = stop
        return executor.map(_cut, calls)


def _cut(start: int, stop: int, *parts: Any) -> Any:
    pieces = []
    for part in parts:
        pieces.append(take_rows(part, slice(max(start, 0), max(stop, 0))))
        start, stop = start - len(part), stop - len(part)
    return join_rows(*([piece for piece in pieces if len(piece)] or pieces[:1]))


def measure(parts: list[Partitions], executor: DaskExecutor) -> list[Partitions]:
    """Find all unknown lengths, in one pass."""
    unknown = [(h,) for part in parts if part.lengths is None for h in part.handles]
    found = iter(executor.compute(executor.map(len, unknown)) if unknown else ())
    return [
        replace(part, lengths=part.lengths or tuple(next(found) for _ in part.handles))
        for part in parts
    ]


def _select(part: Any, rows: np.ndarray, mark: int, columns: Any) -> Any:
    if order_mark(part) != mark:
        raise RuntimeError(
            "X gave other rows, or another order, when it was computed again, so it no "
            "longer matches y. Persist the data before make_indexable."
        )
    part = take_rows(part, rows)
    return part if columns is None else part.take(columns, axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class RowView:
    """Chosen rows, and perhaps columns, of a Dask collection. Indexing is free."""

    source: Any
    lengths: tuple[int, ...]
    marks: tuple[int, ...]
    positions: np.ndarray
    column_positions: np.ndarray | None = None

    @property
    def base(self) -> Any:
        """The collection with the view's columns and all its rows."""
        if self.column_positions is None:
            return self.source
        source = self.source.iloc if is_frame(self.source) else self.source
        return source[:, self.column_positions.tolist()]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *empty_like(self).shape[1:]

    @property
    def ndim(self) -> int:
        return self.source.ndim

    @property
    def columns(self) -> pd.Index:
        return empty_like(self).columns

    @property
    def order(self) -> np.ndarray:
        """The permutation that puts the view's rows in the order of its base."""
        return np.argsort(self.positions, kind="stable")

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<lazy view of shape {self.shape}>"

    def __getitem__(self, key: Any) -> "RowView":
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        if "U" in (np.asarray(rows).dtype.kind, np.asarray(columns).dtype.kind):
            raise TypeError(
                "A view takes positions; select columns by name beforehand."
            )
        view = replace(self, positions=np.atleast_1d(self.positions[rows]))
        if columns is ... or (isinstance(columns, slice) and columns == slice(None)):
            return view
        present = self.column_positions
        present = np.arange(self.shape[1]) if present is None else present
        return replace(view, column_positions=np.atleast_1d(present[columns]))

    def ascending(self, executor: DaskExecutor) -> Partitions:
        """Give the rows in the order of the base, with one task a partition."""
        edges = np.cumsum((0, *self.lengths))
        ordered = np.sort(self.positions)
        shares = np.split(ordered, ordered.searchsorted(edges[1:-1]))
        handles = Partitions.of(self.source, executor).handles
        used = [i for i, share in enumerate(shares) if len(share)] or [0]
        calls = [
            (handles[i], shares[i] - edges[i], self.marks[i], self.column_positions)
            for i in used
        ]
        return Partitions(executor.map(_select, calls), tuple(len(c[1]) for c in calls))

    def compute(self, function: Any = None, *arguments: Any) -> Any:
        """Gather the rows, or ``function`` of each partition, in the view's order."""
        with DaskExecutor() as executor:
            handles = self.ascending(executor).handles
            if function is not None:
                shared = [executor.share(argument) for argument in arguments]
                handles = executor.map(function, [(h, *shared) for h in handles])
            return take_rows(
                join_rows(*executor.compute(handles)), self.order.argsort()
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.compute(), dtype=dtype)
