"""The one training loop."""

from collections.abc import Sequence

import numpy as np

from .._model.network import Loss, Network
from .callbacks import Callback
from .config import TrainingConfig
from .data import TrainingData
from .jobs import TrainingJob, TrainState
from .local_sgd import run_pass


def train(
    jobs: Sequence[TrainingJob], data: TrainingData, callbacks: Sequence[Callback] = ()
) -> list[TrainState]:
    """Train networks side by side, until each has made its passes or is stopped."""
    states = [TrainState(job.network) for job in jobs]
    for callback in callbacks:
        states = callback.on_start(jobs, states)
    while going := [i for i, job in enumerate(jobs) if not states[i].is_over(job)]:
        passed = run_pass([jobs[i] for i in going], [states[i] for i in going], data)
        states = list(states)
        for i, state in zip(going, passed, strict=True):
            require_finite(state.network, Loss(state.losses[-1]), jobs[i].config)
            for callback in callbacks:
                state = callback.steer(jobs[i], state)
            states[i] = state
        for callback in callbacks:
            states = callback.on_pass_end(jobs, states)
    return states


def diverged(config: TrainingConfig, how: str) -> ValueError:
    """Make the error for training that went wrong."""
    momentum = f", or momentum ({config.optimizer.momentum:g})"
    return ValueError(
        f"Training diverged: {how}. Lower learning_rate_init ({config.rate:g})"
        f"{momentum if config.optimizer.solver == 'sgd' else ''}."
    )


def require_finite(network: Network, loss: Loss, config: TrainingConfig) -> None:
    """Refuse a network that could predict NaN."""
    if loss.total == np.inf or not network.is_finite():
        raise diverged(config, "the weights or the loss grew without bound")


def require_useful(state: TrainState, baseline: float, config: TrainingConfig) -> None:
    """Refuse a fit that ended far worse than a constant prediction."""
    loss = state.losses[-1]
    if state.validation_losses and config.patience is not None:
        loss = min(loss, *state.validation_losses)
    if loss > 1.5 * baseline + 0.25:
        raise diverged(
            config, f"the loss is {loss:.3g}, and a constant's {baseline:.3g}"
        )
