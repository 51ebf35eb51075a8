"""Deal encoded rows into shards, each a bounded random sample of all the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.dataset import Block, Dataset
from .._kernels.preprocessing import shuffle_rows
from .._model.encoder import Encoder
from .._model.objectives import ClassObjective
from .._parallel.executors import Executor, Handle
from .seeds import Use, derive

SHARD_BYTES = 2**25
FAN_OUT = 16
_STRATUM_ROWS = 2**16  # Held-out rows are chosen among so many at a time.


class Shard(NamedTuple):
    """Encoded rows to train on, and others that are held out for validation."""

    train: np.ndarray
    held: np.ndarray


def encode_blocks(
    data: Dataset,
    encoder: Encoder,
    held_fraction: float,
    mix: bool,
    seed: int,
    sizes: Sequence[int] | None = None,
) -> list[Handle]:
    """Make a task for each block that encodes it and holds out a share of it.

    ``sizes`` has the numbers of rows that an earlier pass found in the blocks.
    """
    shared = data.executor.share(encoder)
    return data.map(
        _encode,
        lambda i: (
            *(shared, held_fraction, mix, derive(seed, Use.ENCODE, i)),
            None if sizes is None else sizes[i],
        ),
    )


def _encode(
    block: Block,
    encoder: Encoder,
    held_fraction: float,
    mix: bool,
    seed: int,
    size: int | None,
) -> Shard:
    rows = encoder.rows(block).dense
    if size is not None and len(rows) != size:
        raise ValueError(
            f"A partition had {size} rows, and {len(rows)} when it was computed again. "
            "Persist the data before fitting, so that it cannot change."
        )
    if held_fraction == 1:
        return Shard(rows[:0], rows)
    if mix:
        shuffle_rows(rows, seed)
    if not held_fraction:
        return Shard(rows, rows[:0])
    held = _choose_held(rows, encoder, held_fraction, mix, seed)
    # Swap them to the end, which needs no second copy of the block.
    split = len(rows) - np.count_nonzero(held)
    early, late = np.flatnonzero(held[:split]), np.flatnonzero(~held[split:]) + split
    n_swaps = 1 + 16 * len(early) * rows.shape[1] // SHARD_BYTES
    for out, back in zip(
        np.array_split(early, n_swaps), np.array_split(late, n_swaps), strict=True
    ):
        rows[out], rows[back] = rows[back], rows[out]
    return Shard(rows[:split], rows[split:])


def _choose_held(
    rows: np.ndarray, encoder: Encoder, fraction: float, shuffled: bool, seed: int
) -> np.ndarray:
    """Mark ``fraction`` of each class. A class too rare to spare a row keeps all."""
    target, rng = encoder.target, np.random.default_rng(seed)
    stratify = isinstance(target, ClassObjective) and not target.seen.multilabel
    counts = target.seen.counts if stratify else np.array([encoder.n_rows])  # type: ignore[union-attr]
    can_spare = counts * min(fraction, 1 - fraction) >= 1
    held = np.zeros(len(rows), bool)
    for start in range(0, len(rows), _STRATUM_ROWS):
        labels = rows[start : start + _STRATUM_ROWS, encoder.n_features]
        order = np.arange(len(labels)) if shuffled else rng.permutation(len(labels))
        if stratify:
            order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]
        # Evenly spaced picks round each class's share up or down, without bias.
        picks = np.arange(rng.random() / fraction, len(order), 1 / fraction)
        chosen = order[picks.astype(int).clip(max=len(order) - 1)]
        held[start + chosen] = can_spare[labels[chosen].astype(int) if stratify else 0]
    return held


def held_rows(shard: Shard) -> Shard:
    """Copy the held-out rows, so that validation need not load the others."""
    return Shard(shard.train[:0].copy(), shard.held.copy())


def stretch(rows: np.ndarray, start: int, stop: int, whole: int) -> np.ndarray:
    """Give the rows from ``start / whole`` of the way to ``stop / whole``."""
    return rows[len(rows) * start // whole : len(rows) * stop // whole]


def _cut(shard: Shard, start: int, stop: int, whole: int, turn: int) -> Shard:
    """Take a share of the rows; ``turn`` spreads rounding evenly over the shares."""

    def share(rows: np.ndarray) -> np.ndarray:
        low, high = ((len(rows) * i + turn % whole) // whole for i in (start, stop))
        return rows[low:high]

    return Shard(share(shard.train), share(shard.held))


def _cut_apart(shard: Shard, start: int, stop: int, whole: int, turn: int) -> Shard:
    """Copy a share. Spilling a mere view would free none of a worker's memory."""
    return Shard(*map(np.copy, _cut(shard, start, stop, whole, turn)))


def _join(seed: int, *pieces: Shard) -> Shard:
    shard = Shard(*map(np.concatenate, zip(*pieces, strict=True)))
    shuffle_rows(shard.train, seed)
    return shard


def shuffle_into_shards(
    executor: Executor,
    blocks: Sequence[Handle],
    sizes: Sequence[float],
    n_shards: int,
    seed: int,
) -> list[Handle]:
    """Deal shuffled blocks, of ``sizes`` bytes, into equal shards.

    Many blocks are dealt in stages, each of which splits a piece ``FAN_OUT`` ways
    at most. So tasks grow with n log n, and none holds more than a block or a shard.
    """
    if n_shards == 1:
        return [executor.call(_join, seed, *blocks) if len(blocks) > 1 else blocks[0]]
    cut = _cut_apart if executor.has_cluster() else _cut
    blocks, sizes = _coalesce(executor, blocks, sizes, derive(seed, Use.JOIN))
    if len(blocks) == 1:
        cuts = [(blocks[0], i, i + 1, n_shards, 0) for i in range(n_shards)]
        return executor.prioritise(executor.map(cut, cuts))

    n_stages = int(np.ceil(np.log(n_shards) / np.log(FAN_OUT) - 1e-9))
    if len(blocks) <= 2 * FAN_OUT:  # A shard's pieces are few already.
        n_stages = 1
    n_groups = int(np.ceil(n_shards ** (1 / n_stages) - 1e-9))
    turns = [derive(seed, Use.TURN, i) for i in range(len(blocks))]
    shards = []
    for group in range(n_groups):
        start, stop = (n_shards * i // n_groups for i in (group, group + 1))
        calls = [
            (b, start, stop, n_shards, t) for b, t in zip(blocks, turns, strict=True)
        ]
        shares = [size * (stop - start) / n_shards for size in sizes]
        pieces = executor.prioritise(executor.map(cut, calls))
        shards += shuffle_into_shards(
            executor, pieces, shares, stop - start, derive(seed, Use.DEAL, group)
        )
    return shards


def _coalesce(
    executor: Executor, blocks: Sequence[Handle], sizes: Sequence[float], seed: int
) -> tuple[list[Handle], list[float]]:
    """Join neighbours while they fit in a shard."""
    runs: list[list[Handle]] = []
    totals: list[float] = []
    for block, size in zip(blocks, sizes, strict=True):
        if not runs or totals[-1] + size > SHARD_BYTES:
            runs.append([])
            totals.append(0)
        runs[-1].append(block)
        totals[-1] += size
    joined = [
        run[0] if len(run) == 1 else executor.call(_join, derive(seed, i), *run)
        for i, run in enumerate(runs)
    ]
    return joined, totals


def require_memory(executor: Executor, n_bytes: float) -> None:
    """Refuse to hold more encoded data than this process has room for."""
    if n_bytes < 2**28 or executor.has_cluster():
        return
    limit = executor.memory_limit()
    if n_bytes > 0.4 * limit:  # Mixing holds up to two copies.
        raise MemoryError(
            f"The training data takes {n_bytes / 1e9:.1f} GB as float32, over 40% of "
            f"this machine's {limit / 1e9:.1f} GB. Pass Dask collections and "
            "start a Client, whose workers spill to disk: "
            "`from distributed import Client; client = Client()`."
        )
