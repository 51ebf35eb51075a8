"""The one training loop."""

from collections.abc import Sequence

from .callbacks import Callback
from .cluster import ClusterTrainer
from .data import TrainingData
from .in_process import train_in_process
from .jobs import TrainingJob, TrainState


def train(
    jobs: Sequence[TrainingJob], data: TrainingData, callbacks: Sequence[Callback] = ()
) -> list[TrainState]:
    """Train networks side by side, until each has made its passes or is stopped.

    Jobs wait for one another after a pass only if a callback is to see them then.
    """
    states = [TrainState(job.network) for job in jobs]
    for callback in callbacks:
        states = callback.on_start(jobs, states)
    job_hooks = [
        callback.on_job_pass_end
        for callback in _overriding(callbacks, "on_job_pass_end")
    ]
    watchers = _overriding(callbacks, "on_pass_end")
    cluster = ClusterTrainer(data, job_hooks) if data.executor.has_cluster() else None
    while going := [i for i, job in enumerate(jobs) if not states[i].is_over(job)]:
        runs = [(jobs[i], states[i]) for i in going]
        n_passes = 1 if watchers else max(job.config.max_iter for job in jobs)
        if cluster:
            passed = cluster.train(runs, n_passes)
        else:
            shards, threads = (data.parts, data.validation), data.executor.threads
            passed = train_in_process(runs, n_passes, job_hooks, *shards, threads)
        states = list(states)
        for i, state in zip(going, passed, strict=True):
            states[i] = state
        for callback in watchers:
            states = callback.on_pass_end(jobs, states)
    return states


def _overriding(callbacks: Sequence[Callback], hook: str) -> list[Callback]:
    default = getattr(Callback, hook)
    return [each for each in callbacks if getattr(type(each), hook) is not default]
