"""The settings of one fit, with every "auto" resolved from the size of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.encoding import Encoding
from .._network.layout import Architecture
from .._network.network import Descent

SCHEDULES = ("linear", "cosine", "constant")


@dataclass(frozen=True)
class Recipe:
    """How one network is trained."""

    descent: Descent
    rate: float
    schedule: str
    max_iter: int
    n_replicas: int
    rounds_per_pass: int
    outer_momentum: float
    mix: bool
    held_fraction: float
    patience: int | None
    tol: float

    def resolved(self) -> dict:
        """Give the values taken for the parameters that may be "auto"."""
        return {
            "learning_rate_init": self.rate,
            "batch_size": self.descent.batch_size,
            "weight_decay": self.descent.weight_decay,
            "dropout": self.descent.dropout,
            "max_iter": self.max_iter,
            "early_stopping": self.patience is not None,
            "n_iter_no_change": self.patience,
            "n_replicas": self.n_replicas,
        }

    def rates(self, begin: float, end: float, n_steps: int) -> np.ndarray:
        """Give the learning rates between two points of the fit, from 0 to 1."""
        if self.schedule == "constant":
            return np.full(n_steps, self.rate)
        progress = np.arange(0.5, n_steps) * ((end - begin) / n_steps) + begin
        left = 1 - progress
        if self.schedule == "cosine":
            left = np.sin(left * (np.pi / 2)) ** 2
        return np.minimum(progress / 0.05, left).clip(max=1) * self.rate


def _chosen(value: Any, automatic: Any) -> Any:
    return automatic if isinstance(value, str) else value


def _per_layer(value: Any, n_layers: int, name: str) -> tuple:
    values = (value,) * n_layers if np.isscalar(value) else tuple(value)
    if len(values) != n_layers:
        raise ValueError(
            f"{name} has {len(values)} entries, but there are {n_layers} hidden "
            "layers; give one value, or one for each layer in hidden_layer_sizes."
        )
    return values


def choose_architecture(
    settings: Any, encoding: Encoding, online: bool
) -> Architecture:
    """Choose the network's shape. ``settings`` has the estimators' parameters."""
    automatic: tuple[int, ...] = (96, 96)
    if not isinstance(settings.activation, str):
        automatic = automatic[:1] * len(settings.activation)
    hidden = _chosen(settings.hidden_layer_sizes, automatic)
    hidden = tuple(map(int, np.atleast_1d(hidden)))
    widths = (
        8 if online else int(min(16, len(levels) ** 0.5 + 1))
        for levels in encoding.levels
    )
    return Architecture(
        encoding.n_numbers,
        tuple(zip(map(len, encoding.levels), widths, strict=True)),
        hidden,
        _per_layer(settings.activation, len(hidden), "activation"),
        encoding.target.n_outputs,
        encoding.target.loss,
        bool(settings.skip_connection),
    )


def choose_recipe(
    settings: Any,
    model: Any,
    sizes: tuple[int, ...],
    has_validation: bool,
    online: bool = False,
) -> Recipe:
    """Choose how to train on blocks of ``sizes`` rows."""
    n_rows, architecture = sum(sizes), model.network.architecture
    if settings.n_replicas == "partitions":
        n_replicas = sum(size > 0 for size in sizes)
    else:
        n_replicas = min(_chosen(settings.n_replicas, 1), n_rows)
    plain = settings.averaging == "plain"
    descent = Descent(
        settings.solver,
        int(_chosen(settings.batch_size, 128)),
        float(settings.momentum),
        float(_chosen(settings.weight_decay, 0.3)),
        _per_layer(_chosen(settings.dropout, 0.0), len(architecture.hidden), "dropout"),
        settings.scaling is not None,
    )
    max_iter = 1 if online else int(_chosen(settings.max_iter, 50))
    stopping = not online and _chosen(
        settings.early_stopping, has_validation or n_rows >= 1000
    )
    return Recipe(
        descent,
        float(_chosen(settings.learning_rate_init, 0.01)),
        "constant" if online else settings.learning_rate,
        max_iter,
        int(n_replicas),
        1 if plain else 4,
        0.0 if plain else 0.7,
        bool(settings.mix_partitions),
        float(settings.validation_fraction) if stopping and not has_validation else 0.0,
        int(_chosen(settings.n_iter_no_change, max_iter)) if stopping else None,
        float(settings.tol),
    )


def require_same_shape(settings: Any, model: Any) -> None:
    """Refuse to carry on training a network that the settings no longer describe."""
    old = model.network.architecture
    hidden = tuple(np.atleast_1d(_chosen(settings.hidden_layer_sizes, old.hidden)))
    activations = _per_layer(settings.activation, len(hidden), "activation")
    asked = hidden, activations, settings.skip_connection, settings.scaling is not None
    if asked != (old.hidden, old.activations, old.skip, model.encoding.scaling.active):
        raise ValueError(
            "warm_start cannot change hidden_layer_sizes, activation, skip_connection "
            "or scaling; fit with warm_start=False to start afresh."
        )
