"""Refuse training that went wrong."""

import numpy as np

from .._model.network import Loss, Network
from .config import TrainingConfig
from .jobs import TrainState


class DivergenceError(ValueError):
    """The settings, and not the rows, made training go wrong."""


def diverged(config: TrainingConfig, how: str) -> DivergenceError:
    """Make the error for training that went wrong."""
    momentum = f", or momentum ({config.optimizer.momentum:g})"
    return DivergenceError(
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
    if loss > 1.2 * baseline + 0.1:
        raise diverged(
            config, f"the loss is {loss:.3g}, and a constant's {baseline:.3g}"
        )
