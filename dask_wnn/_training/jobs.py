"""What one network is to do, and how far it has come."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.split import Folds
from .._model.network import Network
from .config import TrainingConfig


class TrainingJob(NamedTuple):
    """Train ``network`` on one part of the data.

    The rows in ``held`` are validated on and not learned; without any, the data's own
    validation rows serve, if it has some. The rows in ``unused`` take no part.
    """

    network: Network
    config: TrainingConfig
    seed: int
    held: Folds = Folds()
    unused: Folds = Folds()
    part: int = 0


@dataclass(frozen=True)
class TrainState:
    """A job's progress. Callbacks steer it through the last four fields.

    ``velocity`` is the outer momentum of merged replicas. ``best`` is the network to
    keep, if that is not the latest. With ``holds_out`` false, the held-out rows have
    joined the others.
    """

    network: Network
    velocity: np.ndarray | None = None
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()
    best: Network | None = None
    decay_factor: float = 1.0
    holds_out: bool = True
    is_stopped: bool = False

    @property
    def result(self) -> Network:
        return self.best or self.network

    @property
    def latest_loss(self) -> float:
        """The last held-out loss or, without any, the last training loss."""
        return (self.validation_losses or self.losses)[-1]

    def config(self, job: TrainingJob) -> TrainingConfig:
        """Give the job's settings, with the weight decay that it has by now."""
        return job.config.scaled(decay=self.decay_factor)

    def is_over(self, job: TrainingJob) -> bool:
        return self.is_stopped or len(self.losses) >= job.config.max_iter
