"""Local SGD: replicas train side by side, and are merged after each round."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from .._data.split import Folds
from .._model.network import Loss, Network, count_steps, evaluate, train
from .._model.rows import Rows
from .._parallel.executors import Handle
from .config import TrainingConfig
from .data import TrainingData
from .jobs import TrainingJob, TrainState
from .seeds import Use, derive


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


def plan_rounds(
    config: TrainingConfig, n_shards: int, seed: int, number: int
) -> list[list[list[ShardSlice]]]:
    """Plan pass ``number``: for each round, each replica's slices.

    Laid end to end, the shards are cut evenly among the replicas, and each replica's
    part among the rounds. So a replica keeps to the same shards, and they stay on its
    worker.
    """
    n_rounds = config.rounds_per_pass if config.n_replicas > 1 else n_shards
    whole, plan = config.n_replicas * n_rounds, []
    parts = sorted(range(n_rounds), key=lambda i: derive(seed, Use.ORDER, number, i))
    for position, part in enumerate(parts):
        now = number * n_rounds + position
        replicas = []
        for replica in range(config.n_replicas):
            start = (replica * n_rounds + part) * n_shards
            slices = []
            for shard in range(start // whole, -(-(start + n_shards) // whole)):
                low = max(start, shard * whole)
                high = min(start + n_shards, (shard + 1) * whole)
                rows = low - shard * whole, high - shard * whole, whole
                begin, end = (
                    (now + (edge - start) / n_shards) / (n_rounds * config.max_iter)
                    for edge in (low, high)
                )
                own_seed = derive(seed, Use.STEP, now, replica, shard)
                slices.append(ShardSlice(shard, rows, (begin, end), own_seed))
            replicas.append(slices)
        plan.append(replicas)
    return plan if config.n_replicas > 1 else [[[s for r in plan for s in r[0]]]]


def local_step(
    replica: Replica,
    shard: Rows,
    piece: ShardSlice,
    config: TrainingConfig,
    left_out: tuple[Folds, ...],
) -> Replica:
    """Run minibatch SGD over one stretch of a shard."""
    start, stop = (len(shard) * edge // piece.rows[2] for edge in piece.rows[:2])
    subset = np.arange(start, stop, dtype=np.int32)
    if left_out and shard.folds is not None:
        folds = shard.folds[start:stop]
        subset = subset[~reduce(np.logical_or, (f.holds(folds) for f in left_out))]
    if not len(subset):
        return replica
    optimizer = config.optimizer
    rates = config.rates(
        *piece.progress, count_steps(len(subset), optimizer.batch_size)
    )
    network, loss = train(replica.network, shard, optimizer, rates, piece.seed, subset)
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


def validate(replica: Replica, rows: Rows) -> Loss:
    """Measure the loss on held-out rows."""
    return evaluate(replica.network, rows) if len(rows) else Loss()


def add_losses(*losses: Loss) -> Loss:
    return reduce(Loss.plus, losses)


def run_pass(
    jobs: Sequence[TrainingJob], states: Sequence[TrainState], data: TrainingData
) -> list[TrainState]:
    """Take networks, side by side, through one more pass over their shards.

    They travel by value, so a lost task costs at most this pass.
    """
    executor, pairs = data.executor, list(zip(jobs, states, strict=True))
    configs = [state.config(job) for job, state in pairs]
    left_out = [
        tuple(filter(None, (job.unused, job.held if state.holds_out else None)))
        for job, state in pairs
    ]
    shards = [data.parts[job.part] for job in jobs]
    held = [
        data.held_rows(job.part, job.held) if state.holds_out else ()
        for job, state in pairs
    ]
    plans = [
        plan_rounds(job.config, len(data.parts[job.part]), job.seed, len(state.losses))
        for job, state in pairs
    ]
    current = [executor.share(Replica(s.network, s.velocity)) for s in states]
    for round_ in zip_longest(*plans, fillvalue=()):
        slices = {
            (j, r): s for j, plan in enumerate(round_) for r, s in enumerate(plan)
        }
        copies = {(j, r): current[j] for j, r in slices}
        for step in range(max(map(len, slices.values()))):
            due = {key: plan[step] for key, plan in slices.items() if step < len(plan)}
            calls = [
                (copies[j, r], shards[j][piece.shard], piece, configs[j], left_out[j])
                for (j, r), piece in due.items()
            ]
            copies.update(zip(due, executor.map(local_step, calls), strict=True))
        for j, plan in enumerate(round_):
            trained = [copies[j, r] for r in range(len(plan))]
            if len(trained) > 1:
                trained = [*executor.tree_reduce(average, trained)]
                momentum = configs[j].outer_momentum
                current[j] = executor.call(merge, momentum, current[j], *trained)
            elif trained:
                current[j] = trained[0]

    calls = [(current[j], rows) for j, own in enumerate(held) for rows in own]
    losses = iter(executor.map(validate, calls))
    totals: list[Handle] = [
        executor.fold(add_losses, [next(losses) for _ in own]) for own in held if own
    ]
    results = executor.compute([*current, *totals])
    measured = iter(results[len(current) :])
    return [
        _advance(state, replica, next(measured) if own else Loss())
        for state, replica, own in zip(states, results, held, strict=False)
    ]


def _advance(state: TrainState, replica: Replica, held: Loss) -> TrainState:
    return replace(
        state,
        network=replica.network,
        velocity=replica.velocity,
        losses=(*state.losses, replica.earlier.plus(replica.loss).mean),
        validation_losses=state.validation_losses + (held.mean,) * (held.weight > 0),
    )
