"""Summaries of blocks. They merge, and do not depend on row order or chunking."""

import math
from collections.abc import Iterable
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import norm
from scipy.sparse import csr_array

from .._kernels.preprocessing import scan
from .containers import take_rows
from .dataset import Block, Dataset
from .profiles import NUMBERS
from .schema import PIECE, Profiles, Schema, UnclearColumnsError
from .table import Keys, Table

MAX_DISTINCT = 2**18  # Counters for one column: twice what a vocabulary keeps.
# A sparse matrix's columns that are this full are read as ordinary numbers.
_FULL_SHARE, _MIN_FULL_ROWS, _MAX_FULL = 0.9, 16, 512
_SPREAD = 3.0  # Amounts without outliers have a root mean square within this factor.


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

    def merge(self, other: NumericSketch) -> NumericSketch:
        hashes, counts, rows = map(
            np.concatenate, zip(self[3:], other[3:], strict=True)
        )
        hashes, counts, first = _smallest(hashes, counts, sample_size(len(self.low)))
        return NumericSketch(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.missing + other.missing,
            hashes,
            counts,
            rows[first],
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
    """How often each text of a column occurs.

    Past ``MAX_DISTINCT`` texts the rarest are forgotten, so counts may fall short.
    """

    tally: dict[str, int]

    @property
    def counts(self) -> np.ndarray:
        return np.fromiter(self.tally.values(), np.int64, len(self.tally))

    @classmethod
    def of(cls, keys: Keys) -> Categories:
        places, texts = keys.used()
        counts = np.bincount(places, minlength=len(texts)).tolist()
        return cls({})._add(zip(texts, counts, strict=True))

    def merge(self, other: Categories) -> Categories:
        return self._add(other.tally.items())

    def _add(self, counts: Iterable[tuple[str, int]]) -> Categories:
        tally = self.tally.copy()
        for text, count in counts:
            if count:
                tally[text] = tally.get(text, 0) + count
        if len(tally) > MAX_DISTINCT:
            is_kept = np.zeros(len(tally), bool)
            order = np.argsort(-Categories(tally).counts, kind="stable")
            is_kept[order[:MAX_DISTINCT]] = True
            tally = dict(compress(tally.items(), is_kept.tolist()))
        return Categories(tally)


class BagCounts(NamedTuple):
    """The bag's columns that occur, in order, and their amounts' counts and sums.

    ``logs`` sums the logarithms of the amounts' sizes.
    """

    columns: np.ndarray
    rows: np.ndarray
    squares: np.ndarray
    logs: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """Each column's root mean square, as far as its geometric mean bears it out."""
        typical = np.exp(self.logs / self.rows)
        return np.minimum(np.sqrt(self.squares / self.rows), _SPREAD * typical)

    def full_columns(self, n_rows: int) -> list[int]:
        """List the columns that nearly all of ``n_rows`` have."""
        (full,) = np.nonzero(self.rows >= max(_FULL_SHARE * n_rows, _MIN_FULL_ROWS))
        full = full[np.argsort(-self.rows[full], kind="stable")[:_MAX_FULL]]
        return self.columns[np.sort(full)].tolist()

    @classmethod
    def of(cls, bag: csr_array) -> BagCounts:
        present = ~np.isnan(bag.data)
        amounts = bag.data[present].astype(np.float64)
        logs = np.log(np.abs(amounts))
        return cls._add(bag.indices[present], None, amounts * amounts, logs)

    @classmethod
    def _add(cls, columns: np.ndarray, *weights: np.ndarray | None) -> BagCounts:
        if columns.max(initial=0) < 4 * len(columns):  # Counting beats sorting.
            codes, distinct = columns.astype(np.intp), np.arange(columns.max() + 1)
        else:
            distinct, codes = np.unique(columns.astype(np.int64), return_inverse=True)
        rows, squares, logs = (np.bincount(codes, each) for each in weights)
        used = np.flatnonzero(rows)
        return cls(
            distinct[used], rows[used].astype(np.int64), squares[used], logs[used]
        )

    @classmethod
    def join(cls, parts: list[BagCounts]) -> BagCounts | None:
        if len(parts) < 2:
            return parts[0] if parts else None
        return cls._add(*map(np.concatenate, zip(*parts, strict=True)))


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


class _Tally:
    """Builds a block's summary from the tables of its pieces."""

    def __init__(self, block: Block, schema: Schema) -> None:
        self.block, self.schema = block, schema
        self.scan, self.n_rows = _Scan(len(schema.numeric)), 0
        self.categories: list | None = None
        self.bags: list[BagCounts] = []

    def add(self, table: Table, rows: slice) -> None:
        places = np.arange(rows.start, rows.start + len(table))
        weights = self.block.weights
        if weights is not None and not (used := weights[rows] > 0).all():
            table, places = table[used], places[used]
        self.latest = table
        self.n_rows += len(table)
        self.scan.add(table.numbers, places)
        found = [Categories.of(table.keys[:, i]) for i in range(table.keys.shape[1])]
        self.categories = _merge_each(self.categories, found)
        if table.bag is not None:
            self.bags.append(BagCounts.of(table.bag))

    def finish(self, task: Any) -> Summary:
        block, schema, places = self.block, self.schema, self.scan.places
        if len(self.latest) == len(block.X):
            numbers = self.scan.finish(self.latest.numbers[places])
        else:
            numbers = self.scan.finish(schema.read(take_rows(block.X, places)).numbers)
        schema.refuse_infinity((numbers.low == -np.inf) | (numbers.high == np.inf))
        return Summary(
            (self.n_rows,),
            block.weights is not None,
            numbers,
            self.categories,
            _summarise_target(block, task),
            0.0 if block.weights is None else norm(block.weights),
            schema,
            BagCounts.join(self.bags),
        )


def summarise(block: Block, schema: Schema, task: Any) -> Summary:
    """Check and summarise one block; ``task.summarise`` summarises its targets."""
    if not len(block.X):
        return Summary((0,), block.weights is not None)
    tally = _Tally(block, schema)
    for rows in schema.pieces(block.X):
        tally.add(schema.read(block.X, rows), rows)
    return tally.finish(task)


class _Attempt(NamedTuple):
    """Some blocks' evidence, and their summary if they all were read alike."""

    profiles: Profiles
    summary: Summary | None


def _attempt(block: Block, known: Schema, task: Any) -> _Attempt:
    """Summarise a block as its own first piece suggests, and profile all of it."""
    profiles, tally = known.profiles, None
    if not len(block.X):
        return _Attempt(profiles, summarise(block, known, task))
    for rows in known.pieces(block.X):
        source = known.source(block.X, rows)
        earlier, profiles = profiles, source.add_to(profiles)
        if not rows.start or (tally and profiles is not earlier):
            try:
                schema = known.with_profiles(profiles)
            except UnclearColumnsError:  # The other rows may yet make them clear.
                tally = None
                continue
            tally = tally or _Tally(block, schema)
            if schema.layout != tally.schema.layout:
                tally = None
        if tally:
            tally.add(schema.read(source), rows)
            tally.schema = schema
    return _Attempt(profiles, tally.finish(task) if tally else None)


def _merge_attempts(*attempts: _Attempt) -> _Attempt:
    profiles = _merge_profiles(*(attempt.profiles for attempt in attempts))
    summaries = [each.summary for each in attempts if each.summary is not None]
    layouts = [summary.schema.layout for summary in summaries if summary.schema]
    if len(summaries) < len(attempts) or any(each != layouts[0] for each in layouts):
        return _Attempt(profiles, None)
    return _Attempt(profiles, merge_summaries(*summaries))


def _merge_profiles(first: Profiles, *others: Profiles) -> Profiles:
    for other in others:
        if other != first:
            pairs = zip(first, other, strict=True)
            first = tuple(a.merge(b) if a and b else None for a, b in pairs)
    return first


def _summarise_target(block: Block, task: Any) -> Any:
    y, weights = block.y, block.weights
    size = max(128, PIECE // 4 // (y.size // len(y)))
    pieces = (slice(start, start + size) for start in range(0, len(y), size))
    found = (
        task.summarise(y[rows], None if weights is None else weights[rows])
        for rows in pieces
    )
    return reduce(lambda a, b: a.merge(b), found)


def _merge_each(left: list | None, right: list) -> list:
    if left is None:
        return right
    return list(map(Categories.merge, left, right, strict=True))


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
        full[0].schema,
        BagCounts.join([summary.bag for summary in full if summary.bag]),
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
    """Check and summarise data, and decide its columns' kinds from all of it.

    ``known`` has any earlier columns, which the data may ``grow``. It takes one
    pass, or two if some blocks alone suggest other kinds than all do together, or if a
    sparse X turns out to have full columns.
    """
    sample, summary, is_first = data.sample, None, known is None
    if isinstance(sample, Table):
        schema = sample.schema if known is None else known
        schema = schema.following(sample) if grow else schema
    elif known is not None and not grow:
        schema = known
    else:
        known = Schema.blank(sample) if known is None else known.following(sample)
        profiles, summary = data.reduce(
            _attempt, _merge_attempts, known, task, in_pieces=True
        )
        schema = known.with_profiles(profiles)
    if summary is None or (summary.schema or schema).layout != schema.layout:
        summary = data.reduce(summarise, merge_summaries, schema, task, in_pieces=True)
    require_rows(summary)
    may_choose = is_first and schema.n_sparse and not isinstance(sample, Table)
    if (
        may_choose
        and summary.bag
        and (full := summary.bag.full_columns(summary.n_rows))
    ):
        schema = schema.with_full_columns(full)
        summary = data.reduce(summarise, merge_summaries, schema, task, in_pieces=True)
    if data.block is not None:  # However many pieces, it is one block.
        summary = summary._replace(sizes=(summary.n_rows,))
    n_missing = np.zeros(len(schema.kinds))
    if not schema.n_sparse:
        n_missing[schema.numeric] = summary.numbers.missing
    n_missing[schema.categorical] = [c.tally.get("", 0) for c in summary.categories]
    return summary._replace(schema=schema.with_counts(summary.n_rows, n_missing))


def _profile(block: Block, blank: Schema) -> Profiles:
    return blank.profile(block.X)


def infer_schema(data: Dataset) -> Schema:
    """Decide the columns' kinds in one pass over the data, or from types alone."""
    if isinstance(data.sample, Table):
        return data.sample.schema
    blank = Schema.blank(data.sample)
    if blank.n_sparse or (data.block is None and all(blank.source(data.sample).plain)):
        return blank.with_profiles((NUMBERS,) * len(blank.kinds))
    return blank.with_profiles(data.reduce(_profile, _merge_profiles, blank))
