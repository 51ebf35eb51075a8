"""Encode a fit's data once, into the shards that all its networks train on."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from .._data.dataset import Block, Dataset
from .._data.split import Folds
from .._model.encoder import Encoder
from .._model.rows import Rows
from .._parallel.executors import Executor, Handle
from .holdout import HoldOut
from .seeds import Use, derive
from .shards import make_shards, require_memory


class Part(NamedTuple):
    """Data that a network trains on, and the rows that each of its blocks holds."""

    data: Dataset
    sizes: tuple[int, ...]


class TrainingData:
    """The shards of each part of the data, kept where they were computed.

    ``validation`` has the encoded rows that the user gave to validate on, if any.
    """

    def __init__(
        self,
        executor: Executor,
        encoder: Encoder,
        parts: Sequence[Sequence[Handle]],
        validation: Sequence[Handle] = (),
    ) -> None:
        self.executor, self.encoder = executor, encoder
        self.parts, self.validation = parts, validation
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


def _take_folds(shard: Rows, folds: Folds) -> Rows:
    assert shard.folds is not None
    return shard[folds.holds(shard.folds).nonzero()[0]]


def encode_data(
    parts: Sequence[Part],
    validation: Dataset | None,
    encoder: Encoder,
    seed: int,
    *,
    n_replicas: int,
    mix: bool,
    with_folds: bool,
) -> TrainingData:
    """Read the data once, and keep it as encoded shards."""
    executor = parts[0].data.executor
    row_bytes = 4 * encoder.width(True)
    require_memory(executor, row_bytes * sum(sum(part.sizes) for part in parts))
    plans = []
    for data, sizes in parts:
        is_whole = sum(size > 0 for size in sizes) == 1
        holdout = HoldOut(derive(seed, Use.FOLD), is_whole) if with_folds else None
        blocks = _encode_blocks(data, encoder, holdout, sizes)
        blocks = [block for block, size in zip(blocks, sizes, strict=True) if size]
        if mix:
            n_bytes = [size * row_bytes for size in sizes if size]
            blocks = make_shards(executor, blocks, n_bytes, n_replicas, seed)
        plans.append(blocks)
    kept = iter(executor.persist([shard for plan in plans for shard in plan]))
    shards = [[*islice(kept, len(plan))] for plan in plans]
    given = [] if validation is None else _encode_blocks(validation, encoder)
    return TrainingData(executor, encoder, shards, given and executor.persist(given))


def _encode_blocks(
    data: Dataset,
    encoder: Encoder,
    holdout: HoldOut | None = None,
    sizes: Sequence[int] = (),
) -> list[Handle]:
    """``sizes`` has the numbers of rows that an earlier reading found."""
    shared = data.executor.share(encoder)
    return data.map(
        _encode, lambda i: (shared, holdout, i, sizes[i] if sizes else None)
    )


def _encode(
    block: Block,
    encoder: Encoder,
    holdout: HoldOut | None,
    number: int,
    size: int | None,
) -> Rows:
    rows = encoder.rows(block)
    if size is not None and len(rows) != size:
        raise ValueError(
            f"A partition had {size} rows, and {len(rows)} when it was computed again. "
            "Persist the data before fitting, so that it cannot change."
        )
    if holdout is None or not len(rows):
        return rows
    groups = block.groups
    if groups is not None and block.weights is not None:
        groups = groups[block.weights > 0]
    return holdout.assign(rows, groups, encoder, number)
