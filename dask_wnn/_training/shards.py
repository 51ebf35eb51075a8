"""Deal encoded rows into shards, each a bounded random sample of all the data."""

from collections.abc import Sequence

import numpy as np

from .._model.rows import Rows
from .._parallel.executors import Executor, Handle
from .seeds import Use, derive

SHARD_BYTES = 2**25
FAN_OUT = 16


def make_shards(
    executor: Executor,
    blocks: Sequence[Handle],
    sizes: Sequence[float],
    n_replicas: int,
    seed: int,
) -> list[Handle]:
    """Mix blocks of ``sizes`` bytes into as many shards for each replica."""
    n_shards = n_replicas * int(-(-sum(sizes) // (n_replicas * SHARD_BYTES)))
    calls = [(derive(seed, Use.ENCODE, i), block) for i, block in enumerate(blocks)]
    blocks = executor.map(_join, calls)
    return shuffle_into_shards(
        executor, blocks, sizes, n_shards, derive(seed, Use.DEAL)
    )


def _cut(rows: Rows, start: int, stop: int, whole: int, turn: int) -> Rows:
    """Take a share of the rows; ``turn`` spreads rounding evenly over the shares."""
    low, high = ((len(rows) * i + turn % whole) // whole for i in (start, stop))
    return rows[low:high]


def _cut_apart(rows: Rows, start: int, stop: int, whole: int, turn: int) -> Rows:
    """Copy a share. Spilling a mere view would free none of a worker's memory."""
    return _cut(rows, start, stop, whole, turn).copy()


def _join(seed: int, *pieces: Rows) -> Rows:
    rows = Rows.join(*pieces) if len(pieces) > 1 else pieces[0]
    return rows[np.random.default_rng(seed).permutation(len(rows))]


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
