"""Local SGD: replicas train side by side, and are merged after each round.

These are the pure steps. Replicas are summed by a fixed binary tree, so the result
has the same bits however they are grouped into tasks.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from .._data.split import Folds
from .._model.network import Loss, Network, count_steps, run_sgd
from .._model.rows import Rows
from .._model.table_change import TableChange, table_change
from .config import TrainingConfig
from .divergence import require_finite
from .jobs import TrainingJob, TrainState
from .seeds import Use, derive

Shards = Sequence[Rows] | Mapping[int, Rows]


class Round(NamedTuple):
    """The round at ``position`` in pass ``number`` of a job that has ``n_shards``.

    Laid end to end, the shards are cut evenly among the replicas, and each replica's
    part among the rounds. So a replica keeps to the same shards, and they stay on its
    worker. A lone replica takes all the shards in one round.
    """

    config: TrainingConfig
    n_shards: int
    number: int
    position: int

    def stretches(self, replica: int) -> list[tuple[int, int, int, int]]:
        """Give a replica's (shard, start, stop, whole): it reads start/whole on."""
        config, n_shards = self.config, self.n_shards
        if config.n_replicas == 1:
            return [(shard, 0, 1, 1) for shard in _order(n_shards, self.number)]
        n_rounds = config.rounds_per_pass
        whole = config.n_replicas * n_rounds
        part = _order(n_rounds, self.number)[self.position]
        start = (replica * n_rounds + part) * n_shards
        stop = start + n_shards
        return [
            (i, max(start - i * whole, 0), min(stop - i * whole, whole), whole)
            for i in range(start // whole, -(-stop // whole))
        ]

    def slices(self, replica: int, seed: int) -> list[ShardSlice]:
        """Give a replica's stretches their parts of the schedule, and their seeds."""
        n_rounds, slices, done = count_rounds(self.config), [], 0
        now = self.number * n_rounds + self.position
        n_all = n_rounds * self.config.max_iter
        for shard, start, stop, whole in self.stretches(replica):
            begin = (now + done / self.n_shards) / n_all
            done += stop - start
            end = (now + done / self.n_shards) / n_all
            own_seed = derive(seed, Use.STEP, now, replica, shard)
            slices.append(
                ShardSlice(shard, (start, stop, whole), (begin, end), own_seed)
            )
        return slices


class ShardSlice(NamedTuple):
    """A stretch of a shard, and its stretch of the learning rate's schedule."""

    shard: int
    rows: tuple[int, int, int]
    progress: tuple[float, float]
    seed: int


class Replica(NamedTuple):
    """A network within a round, and the loss that it has met in that round."""

    network: Network
    loss: Loss = Loss()


class Update(NamedTuple):
    """The sum over ``size`` replicas from ``first``, each times its rows' weight.

    ``network`` has the dense parameters and moments, and ``tables`` what changed in
    the rest. A lone replica's network is whole, and has no factor.
    """

    first: int
    size: int
    loss: Loss
    network: Network
    tables: TableChange | None = None


class Progress(NamedTuple):
    """A job's state within a pass, and the loss of that pass so far."""

    state: TrainState
    loss: Loss = Loss()


def count_rounds(config: TrainingConfig) -> int:
    """Count the rounds in a pass."""
    return config.rounds_per_pass if config.n_replicas > 1 else 1


@lru_cache(maxsize=256)
def _order(count: int, number: int) -> list[int]:
    """All jobs take one order in a pass, so that they need a shard at the same time."""
    return sorted(range(count), key=lambda i: derive(count, Use.ORDER, number, i))


def local_step(
    job: TrainingJob,
    state: TrainState,
    replica: Replica,
    piece: ShardSlice,
    shard: Rows,
    overwrite: bool = False,
) -> Replica:
    """Run minibatch SGD over one stretch of a shard, in place if ``overwrite``."""
    start, stop = (len(shard) * edge // piece.rows[2] for edge in piece.rows[:2])
    left_out = [f for f in (job.unused, job.held if state.holds_out else None) if f]
    if left_out and shard.folds is not None:
        is_used = _folds_used(*left_out).take(shard.folds[start:stop])
        subset = is_used.nonzero()[0].astype(np.int32) + np.int32(start)
    else:
        subset = np.arange(start, stop, dtype=np.int32)
    if not len(subset):
        return replica
    config = state.config(job)
    n_steps = count_steps(len(subset), config.optimizer.batch_size)
    rates = config.rates(*piece.progress, n_steps)
    network, loss = run_sgd(
        replica.network, shard, config.optimizer, rates, piece.seed, subset, overwrite
    )
    return Replica(network, replica.loss.plus(loss))


@lru_cache(maxsize=256)
def _folds_used(*left_out: Folds) -> np.ndarray:
    every = np.arange(256, dtype=np.uint8)
    return ~reduce(np.logical_or, (folds.holds(every) for folds in left_out))


def train_replicas(
    job: TrainingJob,
    state: TrainState,
    round_: Round,
    numbers: Sequence[int],
    shards: Shards,
    begun: Replica | None = None,
) -> list[Update]:
    """Take some replicas through a round, and sum them as far as the tree allows.

    A replica that has ``begun`` needs only its last slice.
    """

    given = begun or Replica(state.network)

    def update(number: int) -> Update:
        replica, slices = given, round_.slices(number, job.seed)
        for piece in slices[-1:] if begun else slices:
            shard = shards[piece.shard]
            replica = local_step(
                job, state, replica, piece, shard, replica is not given
            )
        if job.config.n_replicas == 1:
            return Update(0, 1, replica.loss, replica.network)
        return _weigh(number, state.network, replica, replica is not given)

    return add_updates(map(update, numbers), overwrite=True)


@np.errstate(all="ignore")  # Divergence is reported after the pass.
def _weigh(number: int, start: Network, replica: Replica, overwrite: bool) -> Update:
    network, weight = replica.network, replica.loss.weight
    out = network.state if overwrite else None
    state = np.multiply(network.state, np.float32(weight), out=out)
    tables = table_change(start, network).times(weight) if start.tables.size else None
    dense = Network(network.architecture, state, network.steps)
    return Update(number, 1, replica.loss, dense, tables)


@np.errstate(all="ignore")
def _add(left: Update, right: Update, overwrite: bool = False) -> Update:
    a, b = left.network, right.network
    state = np.add(a.state, b.state, out=a.state if overwrite else None)
    return Update(
        left.first,
        left.size + right.size,
        left.loss.plus(right.loss),
        Network(a.architecture, state, max(a.steps, b.steps)),
        left.tables and right.tables and left.tables.plus(right.tables),
    )


def add_updates(updates: Iterable[Update], overwrite: bool = False) -> list[Update]:
    """Add each update, in ascending order, to its sibling in the tree, if any."""
    sums: list[Update] = []
    for update in updates:
        size = update.size
        while (
            sums
            and update.first // size % 2
            and sums[-1][:2] == (update.first - size, size)
        ):
            update, size = _add(sums.pop(), update, overwrite), 2 * size
        sums.append(update)
    return sums


@np.errstate(all="ignore")
def end_round(job: TrainingJob, progress: Progress, updates: list[Update]) -> Progress:
    """Average all the replicas, and take a Nesterov step along their mean move."""
    state, total = progress.state, reduce(_add, add_updates(updates))
    loss = progress.loss.plus(total.loss)
    start = state.network
    velocity = state.velocity
    if job.config.n_replicas == 1:
        return Progress(replace(state, network=total.network), loss)
    if not total.loss.weight:
        return progress
    share, tables = 1 / total.loss.weight, start.tables
    dense = total.network.state * np.float32(share)
    if total.tables is not None:
        tables = total.tables.times(share).apply(tables)
    if momentum := job.config.outer_momentum:
        move = np.concatenate([dense[0] - start.state[0], tables - start.tables])
        velocity = move if velocity is None else momentum * velocity + move
        dense[0] += momentum * velocity[: dense.shape[1]]
        tables = tables + momentum * velocity[dense.shape[1] :]
    network = replace(start, state=dense, tables=tables, steps=total.network.steps)
    return Progress(replace(state, network=network, velocity=velocity), loss)


def end_pass(
    job: TrainingJob,
    progress: Progress,
    held: Sequence[Loss],
    job_hooks: Sequence[Callable[[TrainingJob, TrainState], TrainState]],
) -> TrainState:
    """Record a pass's losses, ``held`` in the shards' order, and run the hooks."""
    state, loss = progress
    require_finite(state.network, Loss(loss.mean), job.config)
    total = reduce(Loss.plus, held, Loss())
    state = replace(
        state,
        losses=(*state.losses, loss.mean),
        validation_losses=state.validation_losses + (total.mean,) * (total.weight > 0),
    )
    for hook in job_hooks:
        state = hook(job, state)
    return state
