"""The loop over passes: loss curves, early stopping and divergence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._model.network import Loss, Network
from .._parallel.executors import Executor, Handle
from .config import TrainingConfig
from .local_sgd import Replica, TrainingJob, run_pass


@dataclass(frozen=True)
class TrainState:
    """One network's training so far. ``best`` is the network to keep."""

    replica: Replica
    best: Network
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()

    def after(
        self, replica: Replica, loss: Loss, held: Loss, config: TrainingConfig
    ) -> "TrainState":
        """Record one more pass."""
        require_finite(replica.network, loss, config)
        losses = (*self.losses, loss.mean)
        if not held.weight:
            return TrainState(replica, replica.network, losses, self.validation_losses)
        worse = held.mean >= min(self.validation_losses, default=np.inf)
        best = self.best if worse and config.patience is not None else replica.network
        return TrainState(replica, best, losses, (*self.validation_losses, held.mean))

    def steer(self, config: TrainingConfig) -> TrainingConfig:
        """Give the recipe with the weight decay that the curves call for by now."""
        if config.watch is None:
            return config
        factor = config.watch.factor(self.losses, self.validation_losses)
        decay = config.optimizer.weight_decay * factor
        return replace(config, optimizer=config.optimizer._replace(weight_decay=decay))

    def is_over(self, config: TrainingConfig) -> bool:
        """Tell whether the passes are used up, or have stopped helping."""
        curve, patience = self.validation_losses, config.patience
        if patience is not None and len(curve) > patience:
            gain = min(curve[:-patience]) - min(curve[-patience:])
            if gain < config.tol:
                return True
        return len(self.losses) >= config.max_iter


def diverged(config: TrainingConfig, how: str) -> ValueError:
    """Make the error for training that went wrong."""
    momentum = f", or momentum ({config.optimizer.momentum:g})"
    return ValueError(
        f"Training diverged: {how}. Lower learning_rate_init ({config.rate:g})"
        f"{momentum if config.optimizer.solver == 'sgd' else ''}."
    )


def require_finite(network: Network, loss: Loss, config: TrainingConfig) -> None:
    """Refuse a network that could predict NaN."""
    if not (loss.total < np.inf and network.is_finite()):
        raise diverged(config, "the weights or the loss grew without bound")


def require_useful(run: TrainState, baseline: float, config: TrainingConfig) -> None:
    """Refuse a fit that ended far worse than a constant prediction."""
    loss = run.losses[-1]
    if run.validation_losses and config.patience is not None:
        loss = min(loss, *run.validation_losses)
    if loss > 1.5 * baseline + 0.25:
        raise diverged(
            config, f"the loss is {loss:.3g}, and a constant's {baseline:.3g}"
        )


def run_passes(
    executor: Executor,
    jobs: Sequence[TrainingJob],
    runs: Sequence[TrainState],
    held: Sequence[Handle],
) -> Iterator[list[TrainState]]:
    """Train networks side by side, and yield their runs after every pass."""
    runs = list(runs)
    while going := [i for i, run in enumerate(runs) if not run.is_over(jobs[i].config)]:
        number = len(runs[going[0]].losses)
        replicas = [runs[i].replica for i in going]
        steered = [
            replace(jobs[i], config=runs[i].steer(jobs[i].config)) for i in going
        ]
        results = run_pass(executor, steered, replicas, number, held)
        for i, result in zip(going, results, strict=True):
            runs[i] = runs[i].after(*result, jobs[i].config)
        yield list(runs)
