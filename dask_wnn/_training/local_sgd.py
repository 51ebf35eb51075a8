"""Local SGD: replicas train side by side, and are merged after each round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest
from statistics import median
from typing import NamedTuple

import numpy as np

from .._model.network import Loss, Network, count_steps, evaluate, train
from .._model.rows import Rows
from .._parallel.executors import Executor, Handle
from .config import TrainingConfig
from .overfitting import N_GROUPS
from .seeds import Use, derive
from .shards import Shard, stretch


class Replica(NamedTuple):
    """A network in training, the outer momentum, and the loss met on the way.

    ``loss`` covers this round, and ``earlier`` the pass before this round.
    """

    network: Network
    velocity: np.ndarray | None = None
    loss: Loss = Loss()
    earlier: Loss = Loss()


class ShardSlice(NamedTuple):
    """One task's rows, as a stretch of a shard, and its stretch of the schedule."""

    shard: int
    rows: tuple[int, int, int]
    progress: tuple[float, float]
    seed: int
    with_held: bool


@dataclass(frozen=True)
class TrainingJob:
    """What one network trains on, and how."""

    config: TrainingConfig
    shards: Sequence[Handle]
    seed: int

    def validates(self, number: int) -> bool:
        """Tell whether the held-out rows are still held out in pass ``number``."""
        return self.config.watch is None or number < self.config.watch.n_passes

    def rounds(self, number: int) -> list[list[list[ShardSlice]]]:
        """Plan pass ``number``: for each round, each replica's visits.

        Laid end to end, the shards are cut evenly among the replicas, and each
        replica's part among the rounds. So a replica keeps to the same shards,
        and they stay on its worker.
        """
        config, n_shards = self.config, len(self.shards)
        n_rounds = config.rounds_per_pass if config.n_replicas > 1 else n_shards
        whole, plan = config.n_replicas * n_rounds, []
        with_held = not self.validates(number)
        parts = sorted(
            range(n_rounds), key=lambda i: derive(self.seed, Use.ORDER, number, i)
        )
        for position, part in enumerate(parts):
            now = number * n_rounds + position
            replicas = []
            for replica in range(config.n_replicas):
                start = (replica * n_rounds + part) * n_shards
                visits = []
                for shard in range(start // whole, -(-(start + n_shards) // whole)):
                    low = max(start, shard * whole)
                    high = min(start + n_shards, (shard + 1) * whole)
                    rows = low - shard * whole, high - shard * whole, whole
                    begin, end = (
                        (now + (edge - start) / n_shards) / (n_rounds * config.max_iter)
                        for edge in (low, high)
                    )
                    seed = derive(self.seed, Use.STEP, now, replica, shard)
                    visits.append(
                        ShardSlice(shard, rows, (begin, end), seed, with_held)
                    )
                replicas.append(visits)
            plan.append(replicas)
        return plan if config.n_replicas > 1 else [[[v for r in plan for v in r[0]]]]


def local_step(
    replica: Replica, shard: Shard, visit: ShardSlice, config: TrainingConfig
) -> Replica:
    """Run minibatch SGD over one stretch of a shard."""
    rows = stretch(shard.train, *visit.rows)
    if visit.with_held:
        rows = np.concatenate([rows, stretch(shard.held, *visit.rows)])
    if not len(rows):
        return replica
    rates = config.rates(
        *visit.progress, count_steps(len(rows), config.optimizer.batch_size)
    )
    network, loss = train(
        replica.network, Rows(rows), config.optimizer, rates, visit.seed
    )
    return Replica(network, replica.velocity, replica.loss.plus(loss), replica.earlier)


def average(*replicas: Replica) -> Replica:
    """Take the mean of parameters and moments, weighted by the rows' weight."""
    loss = reduce(Loss.plus, (replica.loss for replica in replicas))
    if len(replicas) == 1 or not loss.weight:
        return replicas[0]
    state = np.zeros_like(replicas[0].network.state)
    with np.errstate(all="ignore"):  # Divergence is reported after the pass.
        for replica in replicas:
            state += replica.network.state * np.float32(
                replica.loss.weight / loss.weight
            )
    steps = max(replica.network.steps for replica in replicas)
    network = replace(replicas[0].network, state=state, steps=steps)
    return replicas[0]._replace(network=network, loss=loss)


def merge(momentum: float, start: Replica, *replicas: Replica) -> Replica:
    """Average the replicas, and take a Nesterov step along their mean move."""
    mean = average(*replicas)
    network, velocity = mean.network, start.velocity
    if momentum:
        with np.errstate(all="ignore"):
            move = network.state[0] - start.network.state[0]
            velocity = move if velocity is None else momentum * velocity + move
            state = network.state.copy()
            state[0] += momentum * velocity
        network = replace(network, state=state)
    return Replica(network, velocity, Loss(), start.earlier.plus(mean.loss))


def validate(replica: Replica, shard: Shard, n_groups: int) -> Loss:
    """Measure the loss on a shard's held-out rows, as the median over some groups."""
    groups = (stretch(shard.held, i, i + 1, n_groups) for i in range(n_groups))
    losses = [evaluate(replica.network, Rows(rows)) for rows in groups]
    weight = add_losses(*losses).weight
    means = [loss.mean for loss in losses if loss.weight]
    return Loss(median(means) * weight, weight) if weight else Loss()


def add_losses(*losses: Loss) -> Loss:
    return reduce(Loss.plus, losses)


def run_pass(
    executor: Executor,
    jobs: Sequence[TrainingJob],
    replicas: Sequence[Replica],
    number: int,
    held: Sequence[Handle],
) -> list[tuple[Replica, Loss, Loss]]:
    """Take networks, side by side, through one pass over their shards.

    They travel by value, so a lost task costs at most this pass. Returns each
    with its training loss, and its loss on the rows that ``held`` holds out.
    """
    current = [executor.share(replica) for replica in replicas]
    for round_ in zip_longest(*(c.rounds(number) for c in jobs), fillvalue=()):
        visits = {
            (c, r): v for c, plan in enumerate(round_) for r, v in enumerate(plan)
        }
        copies = {(c, r): current[c] for c, r in visits}
        for step in range(max(map(len, visits.values()))):
            due = {key: plan[step] for key, plan in visits.items() if step < len(plan)}
            calls = [
                (copies[c, r], jobs[c].shards[visit.shard], visit, jobs[c].config)
                for (c, r), visit in due.items()
            ]
            copies.update(zip(due, executor.map(local_step, calls), strict=True))
        for c, plan in enumerate(round_):
            trained = [copies[c, r] for r in range(len(plan))]
            if len(trained) > 1:
                trained = [*executor.tree_reduce(average, trained)]
                momentum = jobs[c].config.outer_momentum
                current[c] = executor.call(merge, momentum, current[c], *trained)
            elif trained:
                current[c] = trained[0]

    judged = [c for c, job in enumerate(jobs) if held and job.validates(number)]
    n_groups = [1 if job.config.watch is None else N_GROUPS for job in jobs]
    losses = executor.map(
        validate, [(current[c], shard, n_groups[c]) for c in judged for shard in held]
    )
    totals = [
        executor.fold(add_losses, losses[start : start + len(held)])
        for start in range(0, len(losses), len(held) or 1)
    ]
    results = executor.compute([*current, *totals])
    held_losses = dict(zip(judged, results[len(current) :], strict=True))
    return [
        (
            Replica(done.network, done.velocity),
            done.earlier.plus(done.loss),
            held_losses.get(c, Loss()),
        )
        for c, done in enumerate(results[: len(current)])
    ]
