"""Train jobs on the threads of one process, which holds all their shards."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from .._data.split import Folds
from .._model.network import Loss, Network, evaluate
from .._model.rows import Rows
from .._parallel.threads import Threads
from .jobs import TrainingJob, TrainState
from .local_sgd import (
    Progress,
    Round,
    count_rounds,
    end_pass,
    end_round,
    train_replicas,
)

Run = tuple[TrainingJob, TrainState]


def cost(run: Run) -> float:
    """Give a number in proportion to the time that a job still needs."""
    job, state = run
    return state.network.layout.size * (job.config.max_iter - len(state.losses))


def train_in_process(
    runs: Sequence[Run],
    n_passes: int,
    job_hooks: Sequence[Callable],
    parts: Sequence[Sequence[Rows]] | Mapping[int, Sequence[Rows]],
    validation: Sequence[Rows],
    threads: Threads,
) -> list[TrainState]:
    """Take each job through ``n_passes`` at most, without waiting for the others."""
    order = sorted(range(len(runs)), key=lambda i: -cost(runs[i]))  # Short ones last.
    calls = [
        (*runs[i], n_passes, job_hooks, parts[runs[i][0].part], validation, threads)
        for i in order
    ]
    states = dict(zip(order, threads.map(_train_job, calls), strict=True))
    return [states[i] for i in range(len(runs))]


def split_replicas(numbers: Sequence[int], n_threads: int) -> list[Sequence[int]]:
    """Group replicas, so that threads do most of the summing and end together."""
    count = min(len(numbers), 2 * n_threads if n_threads > 1 else 1)
    edges = [len(numbers) * i // count for i in range(count + 1)]
    return [numbers[start:stop] for start, stop in pairwise(edges)]


def validate(network: Network, rows: Rows, subset: np.ndarray | None = None) -> Loss:
    """Measure the loss on rows, of which there may be none."""
    is_empty = not len(rows if subset is None else subset)
    return Loss() if is_empty else evaluate(network, rows, subset)


def held_positions(shard: Rows, folds: Folds) -> np.ndarray:
    """Find the rows of a shard that are in some folds."""
    assert shard.folds is not None
    return folds.holds(shard.folds).nonzero()[0].astype(np.int32)


def _train_job(
    job: TrainingJob,
    state: TrainState,
    n_passes: int,
    job_hooks: Sequence[Callable],
    shards: Sequence[Rows],
    validation: Sequence[Rows],
    threads: Threads,
) -> TrainState:
    config, held = job.config, [(rows,) for rows in validation]
    if job.held and state.holds_out:
        held = [(shard, held_positions(shard, job.held)) for shard in shards]  # type: ignore[misc]
    n_threads = threads.count if config.n_replicas > 1 else 1
    groups = split_replicas(range(config.n_replicas), n_threads)
    for _ in range(n_passes):
        if state.is_over(job):
            break
        progress = Progress(state)
        for position in range(count_rounds(config)):
            threads.require_open()
            round_ = Round(config, len(shards), len(state.losses), position)
            calls = [(job, progress.state, round_, each, shards) for each in groups]
            sums = threads.map(train_replicas, calls)
            progress = end_round(job, progress, [u for each in sums for u in each])
        network = progress.state.network
        losses = threads.map(validate, [(network, *h) for h in held if state.holds_out])
        state = end_pass(job, progress, losses, job_hooks)
    return state
