"""The settings of one fit, with every "auto" resolved from the size of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.summaries import NumericSketch
from .._kernels.layout import Architecture
from .._model.encoder import Encoder
from .._model.network import OptimizerConfig
from .._model.ramps import choose_ramps
from . import defaults
from .overfitting import WeightDecayController

SCHEDULES = ("linear", "cosine", "constant")
_WARM_UP = 0.15  # Of the fit.


@dataclass(frozen=True)
class TrainingConfig:
    """How one network is trained.

    With ``patience``, held-out rows choose the best pass. With a ``watch``, they
    steer the weight decay for a while, and then join the other rows.
    """

    optimizer: OptimizerConfig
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
    watch: WeightDecayController | None

    def resolved(self) -> dict:
        """Give the values taken for the parameters that may be "auto"."""
        return {
            "learning_rate_init": self.rate,
            "batch_size": self.optimizer.batch_size,
            "weight_decay": self.optimizer.weight_decay,
            "dropout": self.optimizer.dropout,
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
        return np.minimum(progress / _WARM_UP, left).clip(max=1) * self.rate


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
    settings: Any, encoder: Encoder, numbers: NumericSketch
) -> Architecture:
    """Choose the network's shape. ``settings`` has the estimators' parameters."""
    first, later = defaults.hidden_layer_sizes(encoder.n_rows)
    depth = 2 if isinstance(settings.activation, str) else len(settings.activation)
    hidden = _chosen(settings.hidden_layer_sizes, (first, *[later] * (depth - 1)))
    hidden = tuple(map(int, np.atleast_1d(hidden)))
    return Architecture(
        encoder.n_numbers,
        tuple((n, defaults.embedding_width(n)) for n in map(len, encoder.levels)),
        hidden,
        _per_layer(settings.activation, len(hidden), "activation"),
        encoder.target.n_outputs,
        encoder.target.loss,
        bool(settings.skip_connection),
        choose_ramps(settings, encoder, numbers, hidden),
    )


def _count_replicas(settings: Any, model: Any, sizes: tuple[int, ...]) -> int:
    if settings.n_replicas == "partitions":
        return sum(size > 0 for size in sizes)
    automatic = defaults.n_replicas(sum(sizes), model.network.layout.size)
    # Unmixed replicas see different distributions, and their mean suffers for it.
    automatic = automatic if settings.mix_partitions else 1
    return int(min(_chosen(settings.n_replicas, automatic), sum(sizes)))


def _choose_optimizer(
    settings: Any, shape: Architecture, n_rows: int, n_replicas: int, n_rounds: int
) -> OptimizerConfig:
    batch_size = int(
        _chosen(settings.batch_size, defaults.batch_size(n_rows, n_replicas))
    )
    momentum = float(settings.momentum)
    if n_replicas > 1 and settings.averaging != "plain" and settings.solver != "sgd":
        steps = n_rows / (n_replicas * n_rounds * batch_size)
        momentum = min(momentum, defaults.inner_momentum(steps))
    return OptimizerConfig(
        settings.solver,
        batch_size,
        momentum,
        float(_chosen(settings.weight_decay, defaults.weight_decay(n_rows))),
        _per_layer(_chosen(settings.dropout, 0.0), len(shape.hidden), "dropout"),
        settings.scaling is not None,
        # The units would take a trend in a short fit, and hold it flat further out.
        shape.loss == "squared"
        and 10 * shape.n_inputs <= n_rows < defaults.SMALL
        and settings.solver != "sgd"
        and settings.learning_rate != "constant",
    )


def choose_config(
    settings: Any,
    model: Any,
    sizes: tuple[int, ...],
    has_validation: bool,
    evenness: float = 1.0,
) -> TrainingConfig:
    """Choose how to train on blocks of ``sizes`` rows; see ``Summary.evenness``."""
    n_rows, architecture = sum(sizes), model.network.architecture
    n_replicas = _count_replicas(settings, model, sizes)
    max_iter = int(
        _chosen(settings.max_iter, defaults.max_iter(n_rows, architecture.n_inputs))
    )
    plain = settings.averaging == "plain"
    n_rounds = 1 if plain else defaults.rounds_per_pass(n_rows, n_replicas, max_iter)
    stopping = _chosen(settings.early_stopping, has_validation)
    watching = (
        settings.early_stopping == settings.weight_decay == "auto"
        and not (has_validation or model.network.steps)
        and max_iter >= 10
        and evenness > 0.25  # A few heavy rows would decide both losses.
        and defaults.watches_overfitting(n_rows, architecture.n_inputs)
    )
    watch, held_fraction = None, 0.0
    if watching:
        held_fraction, baseline = (
            defaults.WATCHED_FRACTION,
            model.encoder.target.baseline()[1],
        )
        watch = WeightDecayController(
            max_iter // 2, held_fraction * n_rows, float(baseline)
        )
    if stopping and not has_validation:
        held_fraction = float(settings.validation_fraction)
    patience = _chosen(settings.n_iter_no_change, max(10, max_iter // 2))
    rate = _chosen(
        settings.learning_rate_init, defaults.learning_rate(n_rows, n_replicas)
    )
    return TrainingConfig(
        optimizer=_choose_optimizer(
            settings, architecture, n_rows, n_replicas, n_rounds
        ),
        rate=float(rate),
        schedule=settings.learning_rate,
        max_iter=max_iter,
        n_replicas=n_replicas,
        rounds_per_pass=n_rounds,
        outer_momentum=0.0 if plain else defaults.outer_momentum(n_replicas),
        mix=bool(settings.mix_partitions),
        held_fraction=held_fraction,
        patience=int(patience) if stopping else None,
        tol=float(settings.tol),
        watch=watch,
    )


def require_same_shape(settings: Any, model: Any) -> None:
    """Refuse to carry on training a network that the settings no longer describe."""
    old = model.network.architecture
    hidden = tuple(np.atleast_1d(_chosen(settings.hidden_layer_sizes, old.hidden)))
    activations = _per_layer(settings.activation, len(hidden), "activation")
    asked = hidden, activations, settings.skip_connection, settings.scaling is not None
    found = old.hidden, old.activations, old.skip, model.encoder.scaling.active
    n_ramps = old.ramps_per_column
    if asked != found or (n_ramps and n_ramps != _chosen(settings.n_ramps, n_ramps)):
        raise ValueError(
            "warm_start cannot change hidden_layer_sizes, activation, skip_connection, "
            "scaling or n_ramps; fit with warm_start=False to start afresh."
        )
