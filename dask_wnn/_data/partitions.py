"""Dask arrays and DataFrames as lists of row partitions, and views of their rows."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._parallel.executors import DaskExecutor, Handle, Node
from .._parallel.plans import Shuffle, fuse, last_shuffle, optimise_together
from .containers import join_rows, n_rows, take_rows
from .fingerprints import order_mark


def is_lazy(data: Any) -> bool:
    """Tell a Dask collection, or a view of one, from data in memory."""
    if not hasattr(type(data), "__dask_graph__"):
        return isinstance(data, RowView)
    from dask import is_dask_collection

    return is_dask_collection(data)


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
    if is_frame(data):
        from dask.dataframe.utils import make_meta

        return make_meta(data)
    from dask.array.utils import meta_from_array

    shape = 0, *whole_rows(data).shape[1:]
    if issparse(meta := meta_from_array(data)):
        return type(meta)(shape, dtype=data.dtype)
    return np.empty(shape, data.dtype)


def split_together(*data: Any) -> list:
    """Give each Dask collection's ``Partitions``, and whatever else as it is.

    Dask optimises them as one expression, so they share their reading and any
    shuffle. Where they are cut alike, one task gives a partition of them all: so
    X and y cannot come from two readings of it, even if a worker is lost.
    """
    parts = list(data)
    frames = [i for i, part in enumerate(data) if is_frame(part)]
    arrays = [i for i, part in enumerate(data) if is_lazy(part) and i not in frames]
    for places, split in (frames, _split_frames), (arrays, _split_arrays):
        for i, part in zip(places, split([data[i] for i in places]), strict=True):
            parts[i] = part
    return parts


def _pack(*parts: Any) -> tuple:
    return parts


def _nodes(collection: Any, optimise: bool = False) -> list[Node]:
    from dask.core import flatten
    from dask.highlevelgraph import MaterializedLayer

    graph, keys = collection.__dask_graph__(), [*flatten(collection.__dask_keys__())]
    if optimise:  # ``to_delayed`` would drop the user's annotations.
        graph = collection.__dask_optimize__(graph, keys)
        # That leaves tasks which a slice does not need, fused in their own way. A
        # scheduler that knows their keys from another slice would fail on them.
        if isinstance(graph, dict):
            graph = dict(MaterializedLayer(graph).cull(set(keys), graph)[0])
    return [Node(key, graph) for key in keys]


def _unpack(nodes: list[Node], n_parts: int) -> list[list[Node]]:
    return [[replace(node, item=item) for node in nodes] for item in range(n_parts)]


def _split_frames(frames: list) -> list[Partitions]:
    if not frames:
        return []
    frames = optimise_together(frames)
    if len(frames) > 1 and len({frame.npartitions for frame in frames}) == 1:
        packed = frames[0].map_partitions(
            _pack,
            *frames[1:],
            meta=pd.DataFrame(),
            enforce_metadata=False,
            clear_divisions=True,
        )
        nodes = _unpack(_nodes(fuse(packed)), len(frames))
    else:
        fused = [fuse(frames[0])] if len(frames) == 1 else frames
        nodes = list(map(_nodes, fused))
    return [
        Partitions(handles, None, last_shuffle(frame))
        for handles, frame in zip(nodes, frames, strict=True)
    ]


def _split_arrays(arrays: list) -> list[Partitions]:
    if not arrays:
        return []
    import dask.array as da

    arrays = [whole_rows(array) for array in arrays]
    lengths = [None if np.isnan(a.shape[0]) else a.chunks[0] for a in arrays]
    if len(arrays) > 1 and len({array.numblocks[0] for array in arrays}) == 1:
        packed = da.blockwise(
            _pack,
            (0,),
            *(part for array in arrays for part in (array, tuple(range(array.ndim)))),
            name=f"pack-{uuid.uuid4().hex}",
            align_arrays=False,
            concatenate=True,
            meta=np.empty(0, object),
        )
        nodes = _unpack(_nodes(packed, optimise=True), len(arrays))
    else:  # Optimised apart, they would each repeat the steps that they share.
        nodes = [_nodes(array, optimise=len(arrays) == 1) for array in arrays]
    return list(map(Partitions, nodes, lengths, strict=True))


def require_same_shuffle(parts: Sequence[Any]) -> bool:
    """Refuse to pair shuffled rows with others that did not go through that shuffle.

    Tells whether the pairing rests on an index by which the rows were then sorted.
    """
    shuffles = {
        part.shuffle if isinstance(part, Partitions) else None
        for part in parts
        if part is not None
    }
    sorts = {shuffle.sorted_by for shuffle in shuffles if shuffle and len(shuffles) > 1}
    if None in sorts:
        raise ValueError(
            "A shuffle or a merge gives its rows in another order each time, so they "
            "cannot be paired with values that were computed apart. Select X and y "
            "from one Dask DataFrame and keep both lazy, or persist their source first."
        )
    return "index" in sorts


def persist_together(*data: Any) -> list:
    """Compute lazy X, y and weights once, and keep them while the results live.

    Whatever is not a Dask collection comes back as it is.
    """
    from dask import persist

    given = [None if isinstance(part, RowView) else part for part in data]
    parts = split_together(*given)
    require_same_shuffle(parts)
    with DaskExecutor() as executor:
        tasks = executor.to_delayed(
            [h for part in parts if isinstance(part, Partitions) for h in part.handles]
        )
    kept = iter(persist(*tasks, optimize_graph=False))
    return [
        _rebuild(source, [next(kept) for _ in part.handles])
        if isinstance(part, Partitions)
        else source
        for source, part in zip(data, parts, strict=True)
    ]


def _rebuild(source: Any, partitions: list) -> Any:
    """Make a collection like ``source`` of its computed partitions."""
    meta = empty_like(source)
    if is_frame(source):
        import dask.dataframe as dd

        return dd.from_delayed(partitions, meta, verify_meta=False)
    import dask.array as da

    blocks = [
        da.from_delayed(partition, (length, *meta.shape[1:]), meta=meta)
        for partition, length in zip(partitions, source.chunks[0], strict=True)
    ]
    return da.concatenate(blocks)


@dataclass(frozen=True)
class Partitions:
    """Handles to consecutive stretches of rows, with their lengths if known."""

    handles: list[Handle]
    lengths: tuple[int, ...] | None
    shuffle: Shuffle | None = None

    def recut(self, lengths: tuple[int, ...], executor: DaskExecutor) -> list[Handle]:
        """Give the same rows in stretches of other lengths."""
        if lengths == self.lengths:
            return self.handles
        assert self.lengths is not None
        edges, calls, start = np.cumsum((0, *self.lengths)), [], 0
        for stop in np.cumsum(lengths).tolist():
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
        start, stop = start - n_rows(part), stop - n_rows(part)
    return join_rows(*([piece for piece in pieces if n_rows(piece)] or pieces[:1]))


def measure(parts: list[Partitions], executor: DaskExecutor) -> list[Partitions]:
    """Find all unknown lengths, in one pass."""
    unknown = [(h,) for part in parts if part.lengths is None for h in part.handles]
    found = iter(executor.compute(executor.map(n_rows, unknown)) if unknown else ())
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
    if columns is None:
        return part
    return (part.iloc if isinstance(part, pd.DataFrame) else part)[:, columns]


@dataclass(frozen=True, eq=False, repr=False)
class RowView:
    """Chosen rows, and perhaps columns, of a Dask collection. Indexing is free."""

    source: Any
    partitions: Partitions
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

    def __getitem__(self, key: Any) -> RowView:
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
        edges = np.cumsum((0, *(self.partitions.lengths or ())))
        ordered = np.sort(self.positions)
        shares = np.split(ordered, ordered.searchsorted(edges[1:-1]))
        handles = self.partitions.handles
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
