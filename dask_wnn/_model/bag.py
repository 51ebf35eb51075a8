"""Choose and weigh the words of texts, and the columns of a sparse matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._data.schema import Schema
from .._data.summaries import BagCounts
from .._data.table import Table
from .._kernels.sparse import select_entries

MAX_ENTRIES = 2**20
_LENGTH = 3.0  # Of a typical row's amounts, which sets how fast the bag is learned.
_OUTLIER = 10.0  # In those lengths: the most that one amount counts for.
_OFF_SCALE = 4.0  # A column this far above the usual size is in other units.


@dataclass(frozen=True)
class Selection:
    """Some raw columns of a bag, renumbered in this order and times ``gains``.

    Amounts stay within ``limit``. If there are ``groups``, amounts count words, and a
    row's words of one group (its text column) are scaled to the length ``limit``.
    """

    columns: np.ndarray
    gains: np.ndarray
    limit: float
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def _plan(self) -> tuple:
        """A directory with about a bucket for each column, and the weights."""
        entries = np.argsort(self.columns).astype(np.int32)
        columns, last = self.columns[entries], int(self.columns.max(initial=0))
        shift = (last // (2 * len(columns) + 1)).bit_length()
        edges = np.arange((last >> shift) + 2) << shift
        buckets = columns.searchsorted(edges).astype(np.int32)
        groups = entries[:0] if self.groups is None else self.groups.astype(np.int32)
        weights = self.gains.copy(), groups, self.groups is not None, self.limit
        return shift, buckets, columns, entries, *weights

    @cached_property
    def _n_groups(self) -> int:
        return 0 if self.groups is None else self.groups.max(initial=0) + 1

    def apply(self, bag: csr_array) -> csr_array:
        """Give the float32 amounts of the selected columns."""
        size, n_rows = len(bag.indices), bag.shape[0]
        starts, indices = np.empty(n_rows + 1, np.int32), np.empty(size, np.int32)
        amounts, count = np.empty(size, np.float32), -1
        if len(bag.data) == size < 2**31 and len(bag.indptr) == n_rows + 1:
            count = select_entries(
                bag.indptr.astype(np.int64),
                bag.indices.astype(np.int64),
                bag.data.astype(np.float32),
                *self._plan,
                np.zeros(self._n_groups),
                starts,
                indices,
                amounts,
            )
        if count < 0:
            raise ValueError("X is not a sound CSR matrix; see its check_format().")
        cells = amounts[:count], indices[:count], starts
        return csr_array(cells, shape=(n_rows, len(self)))


@dataclass(frozen=True)
class Bag:
    """How a table's raw bag becomes a network's.

    ``counts`` has the rows in which each of the ``entries`` was seen, out of
    ``n_rows``, and ``unit`` is the usual gain on a sparse matrix. Such a matrix's full
    columns are no entries, but numbers.
    """

    entries: Selection
    counts: np.ndarray
    n_rows: int
    unit: float

    @classmethod
    def fit(cls, schema: Schema, seen: BagCounts | None, n_rows: int) -> Bag:
        """Keep the commonest columns. A word seen just once can teach nothing."""
        none, nothing = np.empty(0, np.int64), np.empty(0)
        bag = cls(Selection(none, nothing, _LENGTH), none, 0, 0.0)
        if seen is None:
            return bag
        if not schema.n_sparse:
            seen = _take(seen, seen.rows > 1)
        return bag.grow(schema, seen, n_rows, MAX_ENTRIES)[0]

    def grow(
        self, schema: Schema, seen: BagCounts, n_rows: int, limit: int
    ) -> tuple[Bag, np.ndarray]:
        """Count in more rows, and give the entries that now mean another column.

        New columns are appended up to ``limit``. Then they take the place of the
        least counted entries, and inherit their counts, as in Space-Saving.

        A network needs an input. So a table that gives it none has one vacant entry,
        with a count of zero, until a column comes to take its place.
        """
        old, n_rows = self.entries, self.n_rows + n_rows
        counts = self.counts.copy()
        if not counts.any():
            old, counts = Selection(old.columns[:0], old.gains[:0], 0.0), counts[:0]
        seen = _take(seen, ~np.isin(seen.columns, schema.full_columns))
        _, known, repeated = np.intersect1d(old.columns, seen.columns, True, True)
        counts[known] += seen.rows[repeated]
        fresh = _take(seen, np.delete(np.arange(len(seen.rows)), repeated))
        fresh = _take(fresh, np.argsort(-fresh.rows, kind="stable"))
        n_added = min(len(fresh.rows), max(limit - len(old), 0))
        n_reused = min(len(fresh.rows) - n_added, len(old) - len(known))
        absent = np.delete(np.arange(len(old)), known)
        reused = absent[np.argsort(counts[absent], kind="stable")[:n_reused]]
        places = np.r_[len(old) : len(old) + n_added, reused]
        fresh = _take(fresh, slice(len(places)))

        others: tuple = schema.numeric, schema.categorical, old
        n_added = n_added or int(not any(map(len, others)))
        columns, gains, counts = (
            np.pad(each, (0, n_added)) for each in (old.columns, old.gains, counts)
        )
        columns[places] = fresh.columns
        counts[places] += fresh.rows
        unit = self.unit
        if schema.n_sparse:
            unit = unit or _unit(seen, n_rows - self.n_rows)
            gains[places] = unit / np.fmax(1.0, unit * fresh.sizes / _LENGTH)
            entries = Selection(columns, gains, _OUTLIER * _LENGTH)
        else:
            rarity = np.log((1 + n_rows) / (1 + counts.clip(max=n_rows))) + 1
            entries = Selection(columns, rarity, _LENGTH, schema.bag_sources(columns))
        grown = replace(self, entries=entries, counts=counts, n_rows=n_rows, unit=unit)
        return grown, reused

    def unseen(self, columns: np.ndarray) -> np.ndarray:
        """Give those of some raw columns that have no entry."""
        return columns[self._known.get_indexer(columns) < 0]

    @cached_property
    def _known(self) -> pd.Index:
        return pd.Index(self.entries.columns[self.counts > 0])

    def read(self, table: Table) -> csr_array:
        """Give the rows' entries."""
        if table.bag is None or table.bag.shape[0] != len(table):
            raise ValueError(
                "X lacks the words or sparse columns of the training data."
            )
        return self.entries.apply(table.bag)


def _take(seen: BagCounts, which: np.ndarray | slice) -> BagCounts:
    return BagCounts(*(each[which] for each in seen))


def _unit(seen: BagCounts, n_rows: int) -> float:
    """Give the gain that makes a typical row ``_LENGTH`` long, or zero if none does."""
    seen = _take(seen, seen.squares > 0)
    if not len(seen.rows):
        return 0.0
    squares = seen.sizes**2
    squares = squares.clip(max=_OFF_SCALE**2 * np.median(squares))
    return float(_LENGTH / np.sqrt((squares * seen.rows).sum() / n_rows))
