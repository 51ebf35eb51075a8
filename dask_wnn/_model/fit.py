"""All that a fitted estimator holds: its model, and the record of its training."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .online_state import OnlineState
from .predictor import Model


class Resolved(NamedTuple):
    """The values that one network took for parameters that may be "auto"."""

    learning_rate_init: float
    momentum: float
    batch_size: int
    weight_decay: float
    dropout: tuple[float, ...]
    max_iter: int
    early_stopping: bool
    n_iter_no_change: int | None
    n_replicas: int
    preset: str = "auto"


@dataclass(frozen=True)
class Fit:
    """A model and its training.

    ``resolved`` has an entry for each network, and the curves are the leading one's.
    ``online`` is None until ``partial_fit`` runs. ``importances`` has a number for
    each of the user's columns, if they were measured, and ``background`` the typical
    inputs that explanations are measured from.
    """

    model: Model
    seed: int
    resolved: tuple[Resolved, ...] = ()
    n_iter: int = 0
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()
    online: OnlineState | None = None
    importances: tuple[float, ...] | None = None
    background: np.ndarray | None = None
