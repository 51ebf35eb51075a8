"""Encode a fit's data once, into the shards that all its networks train on."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from .._data.dataset import Block, Dataset
from .._data.split import RESERVED, Folds
from .._model.encoder import Encoder
from .._model.rows import Rows
from .._model.target_statistics import Tally, cross_fit, merge_tallies, tally
from .._parallel.executors import Executor, Handle
from .._parallel.threads import Threads
from .holdout import HoldOut
from .seeds import Use, derive
from .shards import count_shards, require_memory, shuffle, shuffle_into_shards

_SAMPLED_SHARDS = 32  # Each is a sample of all the data, and may have to be loaded.


class TrainingPart(NamedTuple):
    """Data that a network trains on, and the rows that each of its blocks holds.

    ``reserved`` may have a mask of each block's rows of positive weight. Those get the
    fold ``RESERVED``, and their targets stay out of the target statistics.
    """

    data: Dataset
    sizes: tuple[int, ...]
    reserved: Sequence[Handle] = ()


class TrainingData:
    """The shards of each part of the data, kept where they were computed.

    ``validation`` has the encoded rows that the user gave to validate on, if any.
    ``shard_bytes`` is about the size of the largest shard. Without a cluster, the
    handles are the rows themselves.
    """

    def __init__(
        self,
        executor: Executor,
        encoder: Encoder,
        parts: Sequence[Sequence[Handle]],
        validation: Sequence[Handle],
        shard_bytes: float,
    ) -> None:
        self.executor, self.encoder = executor, encoder
        self.parts, self.validation, self.shard_bytes = parts, validation, shard_bytes
        self._held: dict[tuple[int, Folds], list[Handle]] = {}

    def held_rows(self, part: int, folds: Folds) -> Sequence[Handle]:
        """Give the rows to validate on. Copied out, they load without their shards."""
        if not folds:
            return self.validation
        if (part, folds) not in self._held:
            calls = [(shard, folds) for shard in self.parts[part]]
            handles = self.executor.prioritise(self.executor.map(_take_folds, calls))
            self._held[part, folds] = self.executor.persist(handles)
        return self._held[part, folds]

    def with_reserved(self) -> TrainingData:
        """Give up this data for the same, with statistics of the reserved rows too."""
        if not self.encoder.statistics:
            return self
        shards = [shard for part in self.parts for shard in part]
        encoder, shards = _add_statistics(self.executor, self.encoder, shards, tally)
        rest = iter(shards)
        parts = [[*islice(rest, len(part))] for part in self.parts]
        return TrainingData(self.executor, encoder, parts, [], self.shard_bytes)

    def sample(self, n_rows: int, part: int = 0) -> Rows:
        """Bring about ``n_rows`` random rows to the driver, or all that there are."""
        shards = self.parts[part]
        shards = shards[:: -(-len(shards) // _SAMPLED_SHARDS)]
        calls = [(s, -(-n_rows // len(shards)), i) for i, s in enumerate(shards)]
        return Rows.join(*self.executor.compute(self.executor.map(_sample, calls)))


def _take_folds(shard: Rows, folds: Folds) -> Rows:
    assert shard.folds is not None
    return shard[folds.holds(shard.folds).nonzero()[0]]


def _sample(shard: Rows, n_rows: int, seed: int) -> Rows:
    if len(shard) <= n_rows:
        return shard
    return shard[np.random.default_rng(seed).choice(len(shard), n_rows, replace=False)]


def encode_data(
    parts: Sequence[TrainingPart],
    validation: Dataset | None,
    encoder: Encoder,
    seed: int,
    *,
    n_replicas: int,
    mix: bool,
    with_folds: bool,
    with_statistics: bool = False,
    n_rounds: int = 1,
) -> TrainingData:
    """Read the data once, and keep it as encoded shards.

    ``with_statistics`` fills the encoder's target statistics from these rows.
    ``n_rounds`` is the number of rounds in a pass, which shards are cut to suit.
    """
    executor = parts[0].data.executor
    with_statistics = with_statistics and bool(encoder.statistics)
    n_entries = encoder.bag.counts.sum() / max(encoder.bag.n_rows, 1)
    row_bytes = 4 * encoder.width(True) + 8 * n_entries
    require_memory(executor, row_bytes * sum(sum(part.sizes) for part in parts))
    plans, shard_bytes = [], 0.0
    for data, sizes, reserved in parts:
        holdout = HoldOut(derive(seed, Use.FOLD), sum(size > 0 for size in sizes) == 1)
        has_folds = with_folds or with_statistics or reserved
        recipe = _Recipe(holdout if has_folds else None, mix, seed)
        blocks = _encode_blocks(data, encoder, recipe, sizes, reserved)
        blocks = [block for block, size in zip(blocks, sizes, strict=True) if size]
        n_bytes = [size * row_bytes for size in sizes if size]
        if mix:
            count = count_shards(sum(n_bytes), n_replicas, n_rounds)
            own_seed = derive(seed, Use.DEAL)
            blocks = shuffle_into_shards(executor, blocks, n_bytes, count, own_seed)
        shard_bytes = max(
            shard_bytes, sum(n_bytes) / len(blocks) if mix else max(n_bytes)
        )
        plans.append(blocks)
    keep = executor.persist if executor.has_cluster() else executor.compute
    shards = keep([shard for plan in plans for shard in plan])
    keeper = executor if executor.has_cluster() else executor.local
    if with_statistics:
        encoder, shards = _add_statistics(keeper, encoder, shards, _tally_unreserved)
    given = [] if validation is None else _encode_blocks(validation, encoder, _Recipe())
    rest = iter(shards)
    kept = [[*islice(rest, len(plan))] for plan in plans]
    return TrainingData(keeper, encoder, kept, given and keep(given), shard_bytes)


def _tally_unreserved(encoder: Encoder, rows: Rows) -> Tally:
    is_used = np.asarray(rows.folds) != RESERVED
    return tally(encoder, rows, None if is_used.all() else is_used.nonzero()[0])


def _add_statistics(
    executor: Executor, encoder: Encoder, shards: list[Handle], count: Callable
) -> tuple[Encoder, list[Handle]]:
    shared = executor.share(encoder)
    tallies = executor.map(count, [(shared, shard) for shard in shards])
    (total,) = executor.compute([executor.fold(merge_tallies, tallies)])
    filled = encoder.with_statistics(total)
    # A cluster may run a task again, so only here may the rows be overwritten.
    total, overwrite = executor.share(total), not executor.has_cluster()
    calls = [(shared, total, shard, overwrite) for shard in shards]
    fitted = executor.persist(executor.map(cross_fit, calls))
    executor.release(shards)
    return filled, fitted


class _Recipe(NamedTuple):
    """What is done to a block's rows once they are encoded."""

    holdout: HoldOut | None = None
    mix: bool = False
    seed: int = 0


def _encode_blocks(
    data: Dataset,
    encoder: Encoder,
    recipe: _Recipe,
    sizes: Sequence[int] = (),
    reserved: Sequence[Handle] = (),
) -> list[Handle]:
    """``sizes`` has the numbers of rows that an earlier reading found."""
    executor, shared = data.executor, data.executor.share(encoder)
    threads = executor.threads if executor.local is executor else None
    size_of, mask_of = dict(enumerate(sizes)).get, dict(enumerate(reserved)).get
    return data.map(
        _encode, lambda i: (shared, recipe, i, size_of(i), mask_of(i), threads)
    )


def _encode(
    block: Block,
    encoder: Encoder,
    recipe: _Recipe,
    number: int,
    size: int | None,
    reserved: np.ndarray | None,
    threads: Threads | None,
) -> Rows:
    rows = _encode_pieces(block, encoder, threads) if threads else encoder.rows(block)
    if size is not None and len(rows) != size:
        raise ValueError(
            f"A partition had {size} rows, and {len(rows)} when it was computed again. "
            "Persist the data before fitting, so that it cannot change."
        )
    if recipe.holdout is not None and len(rows):
        groups = block.groups
        if groups is not None and block.weights is not None:
            groups = groups[block.weights > 0]
        rows = recipe.holdout.assign(rows, groups, encoder, number)
        if reserved is not None and rows.folds is not None:
            rows.folds[reserved] = RESERVED
    return (
        shuffle(rows, derive(recipe.seed, Use.ENCODE, number)) if recipe.mix else rows
    )


def _encode_pieces(block: Block, encoder: Encoder, threads: Threads) -> Rows:
    """Encode a large block on several threads, into one array."""
    pieces = block.pieces()
    if len(pieces) == 1 or threads.count == 1:
        return encoder.rows(block)
    dense = np.empty(
        (len(block.X), encoder.width(block.weights is not None)), np.float32
    )
    parts = threads.map(encoder.rows, [(block.take(p), dense[p]) for p in pieces])
    if sum(map(len, parts)) < len(dense):  # Rows of zero weight have left gaps.
        return Rows.join(*parts)
    return Rows(
        dense, None if parts[0].bag is None else vstack([p.bag for p in parts], "csr")
    )
