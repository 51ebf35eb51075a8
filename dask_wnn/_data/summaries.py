"""Summaries of blocks. They merge, and do not depend on row order or chunking."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import norm
from scipy.sparse import csr_array

from .._kernels.preprocessing import scan
from .containers import Table, take_rows
from .dataset import Block, Dataset
from .moments import Moments  # noqa: F401
from .schema import PIECE, Schema

MAX_DISTINCT = 2**16  # Counters for one categorical column.


def sample_size(n_columns: int) -> int:
    """Give the number of distinct rows that a summary keeps."""
    return int(np.clip(2**20 // max(n_columns, 1), 256, 2048))


class NumericSketch(NamedTuple):
    """Each numeric column's range and missing count, and a sample of rows.

    The sample holds the distinct rows with the smallest hashes, and how often
    each occurs. That is a random sample which no ordering can change.
    """

    low: np.ndarray
    high: np.ndarray
    missing: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray
    rows: np.ndarray

    def merge(self, other: "NumericSketch") -> "NumericSketch":
        hashes, counts, rows = map(
            np.concatenate, zip(self[3:], other[3:], strict=True)
        )
        hashes, counts, first = _smallest(hashes, counts, sample_size(len(self.low)))
        return NumericSketch(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.missing + other.missing,
            *(hashes, counts, rows[first]),
        )


class _Scan:
    """Builds ``NumericSketch`` from a block's pieces, copying only the sample."""

    def __init__(self, n_columns: int) -> None:
        self.size = sample_size(n_columns)
        self.extremes = np.tile([np.inf, -np.inf, 0.0], (n_columns, 1))
        self.hashes = np.empty(0, np.uint64)
        self.counts = self.places = np.empty(0, int)

    def add(self, values: np.ndarray, places: np.ndarray) -> None:
        """Take in rows, which lie at ``places`` in the block."""
        hashes = np.empty(len(values), np.uint64)
        scan(values, self.extremes, hashes)
        if len(self.hashes) == self.size:
            chosen = np.flatnonzero(hashes <= self.hashes[-1])
            hashes, places = hashes[chosen], places[chosen]
        counts = np.concatenate([self.counts, np.ones(len(hashes), int)])
        hashes = np.concatenate([self.hashes, hashes])
        self.hashes, self.counts, first = _smallest(hashes, counts, self.size)
        self.places = np.concatenate([self.places, places])[first]

    def finish(self, rows: np.ndarray) -> NumericSketch:
        """Give the summary, from the rows at ``places``."""
        low, high, missing = self.extremes.T
        rows = np.ascontiguousarray(rows, np.float64)
        return NumericSketch(low, high, missing, self.hashes, self.counts, rows)


def _smallest(
    hashes: np.ndarray, counts: np.ndarray | None, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the least distinct hashes, their summed counts and a place of each."""
    codes, distinct = pd.factorize(hashes)
    places = np.empty(len(distinct), np.intp)
    places[codes] = np.arange(len(codes))
    if len(distinct) > 2 * size:
        kept = np.argpartition(distinct, size)[:size]
        kept = kept[np.argsort(distinct[kept])]
    else:
        kept = np.argsort(distinct)[:size]
    return distinct[kept], np.bincount(codes, counts)[kept].astype(int), places[kept]


class Categories(NamedTuple):
    """How often each value of a column occurs, by its hash.

    Past ``MAX_DISTINCT`` values, hashes lose their ``dropped`` lowest bits, so
    rare values share counters while frequent ones still stand out.
    """

    keys: np.ndarray
    counts: np.ndarray
    dropped: int

    @classmethod
    def of(
        cls, keys: np.ndarray, counts: np.ndarray | None = None, dropped: int = 0
    ) -> "Categories":
        keys, counts, _ = _smallest(keys, counts, len(keys))
        if len(keys) <= MAX_DISTINCT:
            return cls(keys, counts, dropped)
        # Sorted neighbours fall together once their highest differing bit goes.
        gaps = np.sort(keys[1:] ^ keys[:-1])
        more = int(gaps[-MAX_DISTINCT]).bit_length()
        return cls.of(keys >> np.uint64(more), counts, dropped + more)

    def merge(self, other: "Categories") -> "Categories":
        dropped = max(self.dropped, other.dropped)
        keys = [
            part.keys >> np.uint64(dropped - part.dropped) for part in (self, other)
        ]
        counts = np.concatenate([self.counts, other.counts])
        return Categories.of(np.concatenate(keys), counts, dropped)


class BagCounts(NamedTuple):
    """The bag's columns that occur, in order, with their rows and sums of squares."""

    columns: np.ndarray
    rows: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, bag: csr_array) -> "BagCounts":
        return cls._add(bag.indices, None, np.square(bag.data, dtype=np.float64))

    @classmethod
    def _add(
        cls, columns: np.ndarray, rows: np.ndarray | None, squares: np.ndarray
    ) -> "BagCounts":
        codes, distinct = pd.factorize(columns, sort=True)
        rows = np.bincount(codes, rows).astype(np.int64)
        return cls(distinct.astype(np.int64), rows, np.bincount(codes, squares))

    def merge(self, other: "BagCounts") -> "BagCounts":
        return self._add(*map(np.concatenate, zip(self, other, strict=True)))


class Summary(NamedTuple):
    """What is known of the data after one pass. Rows of zero weight do not count.

    ``sizes`` has each block's number of rows. The rest is None if all are empty.
    """

    sizes: tuple[int, ...]
    weighted: bool = False
    numbers: Any = None
    categories: Any = None
    target: Any = None
    weight_norm: float = 0.0  # The root of the summed squares of the weights.
    schema: Any = None
    bag: BagCounts | None = None

    @property
    def evenness(self) -> float:
        """The share of the rows that, equally weighted, would tell as much."""
        if not self.weighted:
            return 1.0
        return (self.target.weight / self.weight_norm) ** 2 / self.n_rows

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)


def summarise(block: Block, schema: Schema, task: Any) -> Summary:
    """Check and summarise one block; ``task.summarise`` summarises its targets."""
    weighted = block.weights is not None
    if not len(block.X):
        return Summary((0,), weighted)
    schema.refuse_numbers_as_text(block.X)
    scanned, categories, n_rows = _Scan(len(schema.numeric)), None, 0
    bags = []
    for rows in schema.pieces(block.X):
        table = schema.read(block.X, rows)
        places = np.arange(rows.start, rows.start + len(table))
        if block.weights is not None and not (used := block.weights[rows] > 0).all():
            table, places = table[used], places[used]
        n_rows += len(table)
        bags += [] if table.bag is None else [BagCounts.of(table.bag)]
        scanned.add(table.numbers, places)
        categories = _merge_each(categories, _count_categories(table))
    if len(table) == len(block.X):
        numbers = scanned.finish(table.numbers[scanned.places])
    else:
        numbers = scanned.finish(
            schema.read(take_rows(block.X, scanned.places)).numbers
        )
    schema.refuse_infinity((numbers.low == -np.inf) | (numbers.high == np.inf))
    target = _summarise_target(block, task)
    weight_norm = 0.0 if block.weights is None else norm(block.weights)
    bag = reduce(BagCounts.merge, bags) if bags else None
    return Summary(
        (n_rows,), weighted, numbers, categories, target, weight_norm, None, bag
    )


def _summarise_target(block: Block, task: Any) -> Any:
    y, weights = block.y, block.weights
    size = max(128, PIECE // 4 // (y.size // len(y)))
    pieces = (slice(start, start + size) for start in range(0, len(y), size))
    found = (
        task.summarise(y[rows], None if weights is None else weights[rows])
        for rows in pieces
    )
    return reduce(lambda a, b: a.merge(b), found)


def _count_categories(table: Table) -> list[Categories]:
    return [Categories.of(keys) for keys in table.keys.T]


def _merge_each(left: list | None, right: list) -> list:
    return right if left is None else list(map(Categories.merge, left, right))


def merge_summaries(*summaries: Summary) -> Summary:
    """Give the summary of several blocks together."""
    sizes = tuple(size for summary in summaries for size in summary.sizes)
    full = [summary for summary in summaries if summary.target is not None]
    if not full:
        return Summary(sizes)
    return Summary(
        sizes,
        full[0].weighted,
        reduce(NumericSketch.merge, (summary.numbers for summary in full)),
        reduce(_merge_each, (summary.categories for summary in full)),
        reduce(lambda a, b: a.merge(b), (summary.target for summary in full)),
        math.hypot(*(summary.weight_norm for summary in full)),
        None,
        full[0].bag and reduce(BagCounts.merge, (s.bag for s in full if s.bag)),
    )


def require_rows(summary: Summary) -> Summary:
    """Refuse data that has nothing to learn from."""
    if summary.target is None:
        raise ValueError("X has no rows: found 0 sample(s), and need at least 1.")
    if summary.n_rows == 0:
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return summary


def summarise_data(
    data: Dataset, task: Any, known: Schema | None = None, *, grow: bool = True
) -> Summary:
    """Check and summarise data in one pass; ``known`` has any earlier columns."""
    schema = known or Schema.infer(data.sample)
    summary = data.reduce(summarise, merge_summaries, schema, task)
    return require_rows(summary)._replace(schema=schema)


def infer_schema(data: Dataset) -> Schema:
    """Decide the columns' kinds."""
    return Schema.infer(data.sample)
