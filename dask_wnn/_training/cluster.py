"""Train jobs on a cluster, with one task for each worker rather than each replica.

Where the data fits on a worker and the jobs keep the workers busy, each job trains on
one of them. Otherwise every round is shared among the workers that hold the shards.
The model is the same either way. States return to the driver every few seconds, so
that is all that a lost worker can cost.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from .._model.network import Loss
from .._model.rows import Rows
from .._parallel.executors import DaskExecutor, Handle, Worker
from .._parallel.threads import worker_threads
from .data import TrainingData
from .in_process import Run, cost, split_replicas, train_in_process, validate
from .jobs import TrainingJob, TrainState
from .local_sgd import (
    Progress,
    Replica,
    Round,
    ShardSlice,
    Update,
    add_updates,
    count_rounds,
    end_pass,
    end_round,
    local_step,
    train_replicas,
)
from .shards import task_memory

GRAPH_SECONDS = 5.0  # Long against the cost of a graph, short against an interrupt.
ROUND_OVERHEAD = 1.4  # About the factor that a network costs rounds of typical length.

Updates = dict[int, list[Update]]  # By job.


class ClusterTrainer:
    """Takes jobs through as many passes at a time as fit in a few seconds."""

    def __init__(self, data: TrainingData, job_hooks: Sequence[Callable]) -> None:
        assert isinstance(data.executor, DaskExecutor)
        self.data, self.executor, self.job_hooks = data, data.executor, job_hooks
        self._n_passes = 1

    def train(self, runs: Sequence[Run], most: int) -> list[TrainState]:
        """Make one pass or more, and ``most`` at most."""
        started, workers = time.monotonic(), self.executor.workers()
        left = max(job.config.max_iter - len(state.losses) for job, state in runs)
        n_passes = min(self._n_passes, most, left)
        capacity = max(task_memory(self.executor) / self.data.shard_bytes, 1)
        if self._suit_one_worker_each(runs, workers, capacity):
            states = self._train_apart(runs, n_passes, workers)
        else:
            states = _Rounds(self, runs, workers, capacity).train(n_passes)
        seconds = max(time.monotonic() - started, 1e-3) / n_passes
        self._n_passes = math.ceil(GRAPH_SECONDS / seconds)
        return states

    def _suit_one_worker_each(
        self, runs: Sequence[Run], workers: list[Worker], capacity: float
    ) -> bool:
        n_each = math.ceil(len(runs) / len(workers))
        parts = sorted(len(self.data.parts[p]) for p in {job.part for job, _ in runs})
        if sum(parts[-n_each:]) + len(self.data.validation) > capacity:
            return False
        n_replicas = max(job.config.n_replicas for job, _ in runs)
        n_threads = sum(worker.n_threads for worker in workers)
        apart = math.ceil(n_each * n_replicas * len(workers) / n_threads)
        return apart <= ROUND_OVERHEAD * math.ceil(len(runs) * n_replicas / n_threads)

    def _train_apart(
        self, runs: Sequence[Run], n_passes: int, workers: list[Worker]
    ) -> list[TrainState]:
        given: dict[Worker, list[int]] = defaultdict(list)
        loads = dict.fromkeys(workers, 0.0)
        for i in sorted(range(len(runs)), key=lambda i: -cost(runs[i])):
            worker = min(
                workers, key=lambda w: (loads[w] + cost(runs[i])) / w.n_threads
            )
            given[worker].append(i)
            loads[worker] += cost(runs[i])
        tasks = []
        for worker, numbers in given.items():
            parts = {runs[i][0].part: self.data.parts[runs[i][0].part] for i in numbers}
            tasks.append(
                self.executor.call_on(
                    worker,
                    _train_jobs,
                    [runs[i] for i in numbers],
                    n_passes,
                    self.job_hooks,
                    {part: len(each) for part, each in parts.items()},
                    *(shard for shards in parts.values() for shard in shards),
                    *self.data.validation,
                )
            )
        results = zip(given.values(), self.executor.compute(tasks), strict=True)
        states = {
            i: s for own, found in results for i, s in zip(own, found, strict=True)
        }
        return [states[i] for i in range(len(runs))]


def _train_jobs(
    worker: Worker,
    runs: list[Run],
    n_passes: int,
    job_hooks: Sequence[Callable],
    counts: dict[int, int],
    *shards: Rows,
) -> list[TrainState]:
    rest, threads = iter(shards), worker_threads(worker.address, worker.n_threads)
    parts = {part: [*islice(rest, count)] for part, count in counts.items()}
    return train_in_process(runs, n_passes, job_hooks, parts, [*rest], threads)


class _Share(NamedTuple):
    """What one task does of a round: replicas by job, and the shards that they read."""

    replicas: dict[int, list[int]]
    shards: dict[tuple[int, int], None]
    begun: Handle = None


class _Rounds:
    """Builds the graph of some passes whose rounds all the workers share."""

    def __init__(
        self,
        trainer: ClusterTrainer,
        runs: Sequence[Run],
        workers: list[Worker],
        capacity: float,
    ) -> None:
        self.data, self.executor = trainer.data, trainer.executor
        self.job_hooks, self.capacity = trainer.job_hooks, capacity
        self.runs, self.workers = runs, workers
        self.jobs = self.executor.share([job for job, _ in runs])
        self.replicas = self._assign()
        # With large tables, every worker keeps the networks and is sent the changes.
        networks = [state.network for _, state in runs]
        self.keep_copies = len(self.replicas) > 1 and any(
            network.tables.size > network.state.size for network in networks
        )
        start = self.executor.share([Progress(state) for _, state in runs])
        self.progress = dict.fromkeys(self.replicas, start)

    def _worker_at(self, part: int, position: float) -> Worker:
        """Give the worker that keeps a part's rows at ``position``, from 0 to 1."""
        counts = [len(shards) for shards in self.data.parts]
        place = (sum(counts[:part]) + position * counts[part]) / sum(counts)
        return self.executor.worker_at(self.workers, place)

    def _assign(self) -> dict[Worker, list[tuple[int, int]]]:
        """Give each worker its (replica, job) pairs, next to their shards."""
        pairs = defaultdict(list)
        parts = [job.part for job, _ in self.runs]
        for j, (job, _) in enumerate(self.runs):
            offset = (parts[:j].count(job.part) + 0.5) / parts.count(job.part)
            for replica in range(job.config.n_replicas):
                position = (replica + offset) / job.config.n_replicas
                pairs[self._worker_at(job.part, position)].append((replica, j))
        return {
            worker: sorted(pairs[worker]) for worker in self.workers if pairs[worker]
        }

    def train(self, n_passes: int) -> list[TrainState]:
        for later in range(n_passes):
            numbers = {
                j: len(state.losses) + later
                for j, (job, state) in enumerate(self.runs)
                if len(state.losses) + later < job.config.max_iter
            }
            n_rounds = max(count_rounds(self.runs[j][0].config) for j in numbers)
            held = self._held(numbers)
            for position in range(n_rounds):
                # With nothing to validate, the last merge can end the pass too.
                ends = position == n_rounds - 1 and not held
                self._round(numbers, position, self.job_hooks if ends else None)
            if held:
                self._validate(held)
        (progress,) = self.executor.compute([next(iter(self.progress.values()))])
        return [each.state for each in progress]

    def _round(
        self, numbers: dict[int, int], position: int, job_hooks: Sequence | None
    ) -> None:
        rounds = {
            j: Round(job.config, len(self.data.parts[job.part]), numbers[j], position)
            for j, (job, _) in enumerate(self.runs)
            if j in numbers and position < count_rounds(job.config)
        }
        sums, counts = [], [len(shards) for shards in self.data.parts]
        for worker in self.replicas:
            earlier: Any = {}
            for share in self._shares(worker, rounds):
                earlier = self.executor.call_on(
                    worker,
                    _train_share,
                    self.jobs,
                    self.progress[worker],
                    counts,
                    position,
                    share.replicas,
                    share.begun,
                    earlier,
                    [*share.shards],
                    *(self.data.parts[part][i] for part, i in share.shards),
                )
            sums += [earlier] if earlier else []
        if self.keep_copies:
            sums = [self.executor.fold(_add_shares, sums)]
        self._advance(_merge, job_hooks, *self.executor.tree_reduce(_add_shares, sums))

    def _shares(self, worker: Worker, rounds: dict[int, Round]) -> Iterator[_Share]:
        """Cut a worker's replicas into tasks whose shards fit in memory; mostly one."""
        share = _Share({}, {})
        for replica, j in self.replicas[worker]:
            if j not in rounds:
                continue
            job, round_ = self.runs[j][0], rounds[j]
            shards = {(job.part, each[0]): None for each in round_.stretches(replica)}
            if len(shards) > self.capacity:
                *first, last = round_.slices(replica, job.seed)
                begun, start = None, self.progress[worker]
                for piece in first:  # The network goes to each shard in turn.
                    shard = self.data.parts[job.part][piece.shard]
                    begun = self.executor.call(
                        _train_slice, self.jobs, start, j, begun, piece, shard
                    )
                yield _Share({j: [replica]}, {(job.part, last.shard): None}, begun)
                continue
            if len(share.shards) + len(shards.keys() - share.shards) > self.capacity:
                yield share
                share = _Share({}, {})
            share.replicas.setdefault(j, []).append(replica)
            share.shards.update(shards)
        if share.replicas:
            yield share

    def _held(self, numbers: dict[int, int]) -> dict[Worker, dict[Handle, list]]:
        """Give each worker's held-out shards, and for each its (job, number) pairs."""
        held: dict = defaultdict(lambda: defaultdict(list))
        for j in numbers:
            job, state = self.runs[j]
            shards = self.data.held_rows(job.part, job.held) if state.holds_out else ()
            for i, shard in enumerate(shards):
                position = (i + 0.5) / len(shards)
                held[self._worker_at(job.part, position)][shard].append((j, i))
        return held

    def _validate(self, held: dict[Worker, dict[Handle, list]]) -> None:
        losses, anywhere = [], next(iter(self.progress.values()))
        for worker, uses in held.items():
            progress, shards = self.progress.get(worker, anywhere), [*uses]
            size = int(min(self.capacity, len(shards)))
            for some in (shards[i : i + size] for i in range(0, len(shards), size)):
                call = progress, [uses[shard] for shard in some], *some
                losses.append(self.executor.call_on(worker, _validate_share, *call))
        self._advance(_end_passes, self.job_hooks, *losses)

    def _advance(self, function: Callable, *arguments: Any) -> None:
        """Replace the jobs' progress, on each worker or once for all."""
        if self.keep_copies:
            for worker, own in self.progress.items():
                task = self.executor.call(function, self.jobs, own, *arguments)
                self.progress[worker] = self.executor.place(task, worker.place)
        else:
            start = next(iter(self.progress.values()))
            task = self.executor.call(function, self.jobs, start, *arguments)
            self.progress = dict.fromkeys(self.progress, task)


def _train_slice(
    jobs: list[TrainingJob],
    progress: list[Progress],
    j: int,
    begun: Replica | None,
    piece: ShardSlice,
    shard: Rows,
) -> Replica | None:
    state = progress[j].state
    if state.is_over(jobs[j]):
        return None
    return local_step(jobs[j], state, begun or Replica(state.network), piece, shard)


def _train_share(
    worker: Worker,
    jobs: list[TrainingJob],
    progress: list[Progress],
    counts: list[int],
    position: int,
    replicas: dict[int, list[int]],
    begun: Replica | None,
    earlier: Updates,
    names: list[tuple[int, int]],
    *shards: Rows,
) -> Updates:
    parts: dict[int, dict[int, Rows]] = defaultdict(dict)
    for (part, i), shard in zip(names, shards, strict=True):
        parts[part][i] = shard
    owners, calls = [], []
    for j, numbers in replicas.items():
        job, state = jobs[j], progress[j].state
        round_ = Round(job.config, counts[job.part], len(state.losses), position)
        for some in (
            () if state.is_over(job) else split_replicas(numbers, worker.n_threads)
        ):
            owners.append(j)
            calls.append((job, state, round_, some, parts[job.part], begun))
    sums = worker_threads(worker.address, worker.n_threads).map(train_replicas, calls)
    return _add_shares(
        earlier, *({j: each} for j, each in zip(owners, sums, strict=True))
    )


def _add_shares(*shares: Updates) -> Updates:
    by_job: Updates = defaultdict(list)
    for share in shares:
        for j, updates in share.items():
            by_job[j] += updates
    return {
        j: add_updates(sorted(updates, key=lambda update: update.first))
        for j, updates in by_job.items()
    }


def _merge(
    jobs: list[TrainingJob],
    progress: list[Progress],
    job_hooks: Sequence[Callable] | None,
    *shares: Updates,
) -> list[Progress]:
    progress = list(progress)
    for j, updates in _add_shares(*shares).items():
        progress[j] = end_round(jobs[j], progress[j], updates)
    return progress if job_hooks is None else _end_passes(jobs, progress, job_hooks)


def _validate_share(
    worker: Worker, progress: list[Progress], uses: list[list], *shards: Rows
) -> dict[tuple[int, int], Loss]:
    calls = {
        (j, i): (progress[j].state.network, shard)
        for pairs, shard in zip(uses, shards, strict=True)
        for j, i in pairs
        if progress[j].state.holds_out and not progress[j].state.is_stopped
    }
    threads = worker_threads(worker.address, worker.n_threads)
    return dict(zip(calls, threads.map(validate, [*calls.values()]), strict=True))


def _end_passes(
    jobs: list[TrainingJob],
    progress: list[Progress],
    job_hooks: Sequence[Callable],
    *shares: dict[tuple[int, int], Loss],
) -> list[Progress]:
    held = defaultdict(list)
    for (j, _), loss in sorted(item for share in shares for item in share.items()):
        held[j].append(loss)
    return [
        each
        if each.state.is_over(job)
        else Progress(end_pass(job, each, held[j], job_hooks))
        for j, (job, each) in enumerate(zip(jobs, progress, strict=True))
    ]
