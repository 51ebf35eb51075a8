"""Deal encoded rows into shards, each a bounded random sample of all the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.encoding import Encoding
from .._data.pairing import Block, Dataset
from .._data.runners import Handle, Runner
from .._data.targets import ClassCoding
from .._network.rows import shuffle_rows
from .seeds import Use, derive

SHARD_BYTES = 2**25
FAN_OUT = 16


class Shard(NamedTuple):
    """Encoded rows to train on, and others that are held out for validation."""

    train: np.ndarray
    held: np.ndarray


def encode_blocks(
    data: Dataset, encoding: Encoding, held_fraction: float, mix: bool, seed: int
) -> list[Handle]:
    """Make a task for each block that encodes it and holds out a share of it."""
    shared = data.runner.share(encoding)
    return data.map(
        _encode, lambda i: (shared, held_fraction, mix, derive(seed, Use.ENCODE, i))
    )


def _encode(
    block: Block, encoding: Encoding, held_fraction: float, mix: bool, seed: int
) -> Shard:
    rows = encoding.rows(block)
    if held_fraction == 1:
        return Shard(rows[:0], rows)
    if mix:
        shuffle_rows(rows, seed)
    if not held_fraction:
        return Shard(rows, rows[:0])
    held = _choose_held(rows, encoding, held_fraction, np.random.default_rng(seed))
    # Swap them to the end, which needs no second copy of the block.
    split = len(rows) - np.count_nonzero(held)
    out, back = np.flatnonzero(held[:split]), split + np.flatnonzero(~held[split:])
    rows[out], rows[back] = rows[back], rows[out]
    return Shard(rows[:split], rows[split:])


def _choose_held(
    rows: np.ndarray, encoding: Encoding, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark ``fraction`` of each class. A class too rare to spare a row keeps all."""
    target, held = encoding.target, np.zeros(len(rows), bool)
    stratify = isinstance(target, ClassCoding) and not target.seen.multilabel
    for start in range(0, len(rows), 2**16):
        labels = rows[start : start + 2**16, encoding.n_features]
        order = rng.permutation(len(labels))
        if stratify:
            order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]
        # Evenly spaced picks round each class's share up or down, without bias.
        picks = np.arange(rng.random() / fraction, len(order), 1 / fraction)
        chosen = order[picks.astype(int).clip(max=len(order) - 1)]
        if isinstance(target, ClassCoding) and stratify:
            counts = target.seen.counts[labels[chosen].astype(int)]
            chosen = chosen[counts * min(fraction, 1 - fraction) >= 1]
        held[start + chosen] = True
    return held


def stretch(rows: np.ndarray, start: int, stop: int, whole: int) -> np.ndarray:
    """Give the rows from ``start / whole`` of the way to ``stop / whole``."""
    return rows[len(rows) * start // whole : len(rows) * stop // whole]


def _cut(shard: Shard, start: int, stop: int, whole: int, turn: int | None) -> Shard:
    """Take a share of the rows.

    A piece with a ``turn`` is on its way to be joined with others. It is a copy,
    which frees its parent, and the turn spreads rounding evenly over the shares.
    """
    if turn is None:
        return Shard(*(stretch(rows, start, stop, whole) for rows in shard))
    turn %= whole
    return Shard(
        *(
            rows[
                (len(rows) * start + turn) // whole : (len(rows) * stop + turn) // whole
            ].copy()
            for rows in shard
        )
    )


def _join(seed: int, *pieces: Shard) -> Shard:
    shard = Shard(*map(np.concatenate, zip(*pieces, strict=True)))
    shuffle_rows(shard.train, seed)
    return shard


def deal(
    runner: Runner,
    blocks: Sequence[Handle],
    sizes: Sequence[float],
    n_shards: int,
    seed: int,
) -> list[Handle]:
    """Deal shuffled blocks, of ``sizes`` bytes, into equal shards.

    Each stage splits a piece ``FAN_OUT`` ways at most, so tasks grow with
    n log n in the number of shards, and none holds more than about one shard.
    """
    if len(blocks) == 1:
        calls: list[tuple] = [
            (blocks[0], i, i + 1, n_shards, None) for i in range(n_shards)
        ]
        return runner.map(_cut, calls) if n_shards > 1 else list(blocks)
    if n_shards == 1:
        return [runner.call(_join, seed, *blocks)]

    blocks, sizes = _coalesce(runner, blocks, sizes, derive(seed, Use.JOIN))
    if len(blocks) == 1:
        return deal(runner, blocks, sizes, n_shards, seed)
    n_stages = int(np.ceil(np.log(n_shards) / np.log(FAN_OUT) - 1e-9))
    n_groups = int(np.ceil(n_shards ** (1 / n_stages) - 1e-9))
    turns = [derive(seed, Use.TURN, i) for i in range(len(blocks))]
    shards = []
    for group in range(n_groups):
        start, stop = (n_shards * i // n_groups for i in (group, group + 1))
        calls = [
            (b, start, stop, n_shards, t) for b, t in zip(blocks, turns, strict=True)
        ]
        shares = [size * (stop - start) / n_shards for size in sizes]
        pieces = runner.map(_cut, calls)
        shards += deal(
            runner, pieces, shares, stop - start, derive(seed, Use.DEAL, group)
        )
    return shards


def _coalesce(
    runner: Runner, blocks: Sequence[Handle], sizes: Sequence[float], seed: int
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
        run[0] if len(run) == 1 else runner.call(_join, derive(seed, i), *run)
        for i, run in enumerate(runs)
    ]
    return joined, totals


def require_memory(runner: Runner, n_bytes: float) -> None:
    """Refuse to hold more encoded data than this process has room for."""
    if n_bytes < 2**28 or runner.has_cluster():
        return
    from distributed.system import MEMORY_LIMIT

    if n_bytes > 0.4 * MEMORY_LIMIT:  # Mixing holds up to two copies.
        raise MemoryError(
            f"The training data takes {n_bytes / 1e9:.1f} GB as float32, over 40% of "
            f"this machine's {MEMORY_LIMIT / 1e9:.1f} GB. Pass Dask collections and "
            "start a Client, whose workers spill to disk: "
            "`from distributed import Client; client = Client()`."
        )
