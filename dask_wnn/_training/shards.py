"""Deal encoded rows into shards, each a bounded random sample of all the data."""

import math
from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from .._kernels.preprocessing import shuffle_rows
from .._model.rows import Rows
from .._parallel.executors import DaskExecutor, Executor, Handle
from .seeds import Use, derive

SHARD_BYTES = 2**25
SMALLEST_SHARD = 1 / 16  # Of that. A smaller one loads in less time than a task takes.
MEMORY_SHARE = 1 / 8  # Of a worker's, for the inputs of a task, which cannot spill.
FAN_IN = 8  # Shards' worth of input that a task should hold.
MAX_STAGES = 3  # Each copies all the data. Past this the fan-in grows instead.
_WHOLE = 0, 1, 1


def count_shards(n_bytes: float, n_replicas: int, n_rounds: int) -> int:
    """Give every replica as many shards, none above ``SHARD_BYTES``.

    A round loads whole shards, perhaps from disk. So where that leaves them worth a
    task, there are enough for each round to have its own.
    """
    share = n_bytes / n_replicas
    least = math.ceil(share / SHARD_BYTES)
    if least >= n_rounds:
        return n_replicas * least
    most = min(int(share / (SHARD_BYTES * SMALLEST_SHARD)), n_rounds)
    even = (count for count in range(least, most + 1) if n_rounds % count == 0)
    return n_replicas * max(even, default=least)


def shuffle(rows: Rows, seed: int) -> Rows:
    """Put rows in random order. Their dense part is overwritten, to save a copy."""
    shuffle_rows(rows.dense, seed)
    if rows.bag is None and rows.folds is None:
        return rows
    order = np.arange(len(rows), dtype=np.int32)
    shuffle_rows(order.view(np.float32)[:, None], seed)
    bag, folds = (None if p is None else p[order] for p in (rows.bag, rows.folds))
    return Rows(rows.dense, bag, folds)


def _cut(rows: Rows, start: int, stop: int, whole: int, turn: int = 0) -> Rows:
    """Take a share of the rows; ``turn`` spreads rounding evenly over the shares."""
    low, high = ((len(rows) * i + turn % whole) // whole for i in (start, stop))
    return rows[low:high]


def _cut_apart(rows: Rows, *share: int) -> Rows:
    """Copy a share. Spilling a mere view would free none of a worker's memory."""
    return _cut(rows, *share).copy()


def _mix(share: tuple[int, int, int], turns: int, seed: int, *blocks: Rows) -> Rows:
    """Join the same share of each block, and shuffle it."""
    pieces = (_cut(b, *share, derive(turns, i)) for i, b in enumerate(blocks))
    return shuffle(Rows.join(*pieces), seed)


def shuffle_into_shards(
    executor: Executor,
    blocks: Sequence[Handle],
    sizes: Sequence[float],
    n_shards: int,
    seed: int,
) -> list[Handle]:
    """Deal shuffled blocks, of ``sizes`` bytes, into equal shards.

    A stage splits the shards into groups, and gives each group its share of every few
    blocks. The tasks that read the same blocks run on one worker, so a stage moves
    the data once, with about one task for each shard.
    """
    runs = _runs(sizes, 1)
    if len(runs) <= len(blocks) / 2:  # Small blocks are joined first.
        calls = [
            (_WHOLE, 0, derive(seed, Use.JOIN, run.start), *blocks[run]) for run in runs
        ]
        blocks, sizes = executor.map(_mix, calls), [sum(sizes[run]) for run in runs]
    n_stages = math.ceil(math.log(max(sum(sizes) / SHARD_BYTES, 2), FAN_IN))
    dealer = _Dealer(executor, task_memory(executor))
    return dealer.deal(blocks, sizes, n_shards, min(n_stages, MAX_STAGES), seed, 0, 1)


def task_memory(executor: Executor) -> float:
    """Give the bytes of input that one task may hold."""
    if not (isinstance(executor, DaskExecutor) and executor.has_cluster()):
        return math.inf
    return MEMORY_SHARE * min(worker.memory for worker in executor.workers())


class _Dealer(NamedTuple):
    executor: Executor
    room: float

    def deal(
        self,
        blocks: Sequence[Handle],
        sizes: Sequence[float],
        n_shards: int,
        n_stages: int,
        seed: int,
        left: float,
        width: float,
    ) -> list[Handle]:
        """Make shards that a cluster will keep at ``width`` places from ``left``."""
        executor, total = self.executor, sum(sizes)
        if len(blocks) == 1:
            cut = _cut_apart if executor.has_cluster() else _cut
            cuts = [(blocks[0], i, i + 1, n_shards) for i in range(n_shards)]
            return (
                executor.prioritise(executor.map(cut, cuts))
                if n_shards > 1
                else [*blocks]
            )
        is_last = n_stages == 1 or n_shards == 1
        n_groups = min(math.ceil((total / SHARD_BYTES) ** (1 / n_stages)), n_shards)
        runs = [slice(None)] if is_last else _runs(sizes, n_groups)
        shards = []
        for group in range(n_groups):
            start, stop = (n_shards * i // n_groups for i in (group, group + 1))
            own_seed, part = derive(seed, Use.DEAL, group), (stop - start) / n_shards
            places = left + width * start / n_shards, width * part
            mixed = []
            for i, run in enumerate(runs):
                seeds = derive(seed, Use.TURN, i), derive(own_seed, i)
                task = self._mix(
                    (start, stop, n_shards), *seeds, blocks[run], sizes[run]
                )
                mixed.append(executor.place(task, left + width * (i + 0.5) / len(runs)))
            shares = [sum(sizes[run]) * part for run in runs]
            shards += self.deal(
                mixed, shares, stop - start, n_stages - 1, own_seed, *places
            )
        return shards

    def _mix(
        self,
        share: tuple[int, int, int],
        turns: int,
        seed: int,
        blocks: Sequence[Handle],
        sizes: Sequence[float],
    ) -> Handle:
        executor = self.executor
        if sum(sizes) <= self.room:
            task = executor.call(_mix, share, turns, seed, *blocks)
            return executor.prioritise([task])[0]
        # The same rows, for workers too small to hold these blocks at once.
        cuts = [(block, *share, derive(turns, i)) for i, block in enumerate(blocks)]
        pieces = executor.prioritise(executor.map(_cut_apart, cuts))
        return executor.call(_mix, _WHOLE, 0, seed, *pieces)


def _runs(sizes: Sequence[float], n_shards: int) -> list[slice]:
    """Group neighbours while they fit in so many shards."""
    starts, total = [0], 0.0
    for i, size in enumerate(sizes):
        if total and total + size > n_shards * SHARD_BYTES:
            starts.append(i)
            total = 0
        total += size
    return list(starmap(slice, pairwise([*starts, len(sizes)])))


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
