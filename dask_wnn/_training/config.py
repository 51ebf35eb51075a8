"""The settings of one fit, with every "auto" resolved from the size of the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.summaries import NumericSketch
from .._kernels.layout import Architecture
from .._model.encoder import Encoder
from .._model.fit import Resolved
from .._model.network import OptimizerConfig
from .._model.ramps import choose_ramps
from . import defaults
from .params import NetworkParams

SCHEDULES = ("linear", "cosine", "constant")
_WARM_UP = 0.15  # Of the fit.


@dataclass(frozen=True)
class TrainingConfig:
    """How one network is trained.

    With ``patience``, held-out rows choose the best pass. With a ``tolerance``, they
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
    tolerance: float | None

    def scaled(self, rate: float = 1.0, decay: float = 1.0) -> "TrainingConfig":
        """Give these settings with factors on the learning rate and weight decay."""
        if rate == decay == 1:
            return self
        optimizer = self.optimizer._replace(
            weight_decay=self.optimizer.weight_decay * decay
        )
        return replace(self, rate=self.rate * rate, optimizer=optimizer)

    def resolved(self) -> Resolved:
        """Give the values taken for the parameters that may be "auto"."""
        optimizer = self.optimizer
        return Resolved(
            *(self.rate, optimizer.momentum, optimizer.batch_size),
            *(optimizer.weight_decay, optimizer.dropout, self.max_iter),
            *(self.patience is not None, self.patience, self.n_replicas),
        )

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
    params: NetworkParams, encoder: Encoder, numbers: NumericSketch
) -> Architecture:
    """Choose the network's shape."""
    first, later = defaults.hidden_layer_sizes(encoder.n_rows)
    depth = 2 if isinstance(params.activation, str) else len(params.activation)
    hidden = _chosen(params.hidden_layer_sizes, (first, *[later] * (depth - 1)))
    hidden = tuple(map(int, np.atleast_1d(hidden)))
    return Architecture(
        encoder.n_numbers,
        tuple(
            (each.size, defaults.embedding_width(each.size) * each.has_vector)
            for each in encoder.embeddings
        ),
        hidden,
        _per_layer(params.activation, len(hidden), "activation"),
        encoder.target.n_outputs,
        encoder.target.loss,
        bool(params.skip_connection),
        choose_ramps(
            params.n_ramps,
            params.scaling is not None and params.solver != "sgd",
            encoder,
            numbers,
            hidden,
        ),
        bag=(encoder.n_bag_entries, 16 * (encoder.n_bag_entries > 0)),
        loss_parameters=encoder.target.loss_parameters,
    )


def _count_replicas(params: NetworkParams, model: Any, sizes: tuple[int, ...]) -> int:
    if params.n_replicas == "partitions":
        return sum(size > 0 for size in sizes)
    automatic = defaults.n_replicas(sum(sizes), model.network.layout.size)
    # Unmixed replicas see different distributions, and their mean suffers for it.
    automatic = automatic if params.mix_partitions else 1
    return int(min(_chosen(params.n_replicas, automatic), sum(sizes)))


def _choose_optimizer(
    params: NetworkParams,
    shape: Architecture,
    n_rows: int,
    n_replicas: int,
    n_rounds: int,
) -> OptimizerConfig:
    batch_size = int(
        _chosen(params.batch_size, defaults.batch_size(n_rows, n_replicas))
    )
    momentum = 0.9
    if n_replicas > 1 and params.averaging != "plain" and params.solver != "sgd":
        steps = n_rows / (n_replicas * n_rounds * batch_size)
        momentum = min(momentum, defaults.inner_momentum(steps))
    return OptimizerConfig(
        params.solver,
        batch_size,
        float(_chosen(params.momentum, momentum)),
        float(_chosen(params.weight_decay, defaults.weight_decay(n_rows))),
        _per_layer(_chosen(params.dropout, 0.0), len(shape.hidden), "dropout"),
        params.scaling is not None,
        # The units would take a trend in a short fit, and hold it flat further out.
        shape.loss == "squared"
        and 10 * shape.n_inputs <= n_rows < defaults.SMALL
        and params.solver != "sgd"
        and params.learning_rate != "constant",
    )


def choose_config(
    params: NetworkParams,
    model: Any,
    sizes: tuple[int, ...],
    has_validation: bool,
    evenness: float = 1.0,
) -> TrainingConfig:
    """Choose how to train on blocks of ``sizes`` rows; see ``Summary.evenness``."""
    n_rows, architecture = sum(sizes), model.network.architecture
    n_replicas = _count_replicas(params, model, sizes)
    max_iter = int(
        _chosen(params.max_iter, defaults.max_iter(n_rows, architecture.n_inputs))
    )
    plain = params.averaging == "plain"
    n_rounds = 1 if plain else defaults.rounds_per_pass(n_rows, n_replicas, max_iter)
    stopping = _chosen(params.early_stopping, has_validation)
    watching = (
        params.early_stopping == params.weight_decay == "auto"
        and not (has_validation or model.network.steps)
        and max_iter >= 10
        and evenness > 0.25  # A few heavy rows would decide both losses.
        and defaults.watches_overfitting(n_rows, architecture.n_inputs)
    )
    held_fraction = defaults.WATCHED_FRACTION if watching else 0.0
    if stopping and not has_validation:
        held_fraction = float(params.validation_fraction)
    patience = _chosen(params.n_iter_no_change, max(10, max_iter // 2))
    rate = _chosen(
        params.learning_rate_init, defaults.learning_rate(n_rows, n_replicas)
    )
    return TrainingConfig(
        optimizer=_choose_optimizer(params, architecture, n_rows, n_replicas, n_rounds),
        rate=float(rate),
        schedule=params.learning_rate,
        max_iter=max_iter,
        n_replicas=n_replicas,
        rounds_per_pass=n_rounds,
        outer_momentum=0.0 if plain else defaults.outer_momentum(n_replicas),
        mix=bool(params.mix_partitions),
        held_fraction=held_fraction,
        patience=int(patience) if stopping else None,
        tol=float(params.tol),
        tolerance=0.22 if watching else None,
    )


def require_same_shape(params: NetworkParams, model: Any) -> None:
    """Refuse to carry on training a network that the parameters no longer describe."""
    old = model.network.architecture
    hidden = tuple(np.atleast_1d(_chosen(params.hidden_layer_sizes, old.hidden)))
    activations = _per_layer(params.activation, len(hidden), "activation")
    asked = hidden, activations, params.skip_connection, params.scaling is not None
    found = old.hidden, old.activations, old.skip, model.encoder.scaling.active
    n_ramps = old.ramps_per_column
    if asked != found or (n_ramps and n_ramps != _chosen(params.n_ramps, n_ramps)):
        raise ValueError(
            "partial_fit and warm_start cannot change hidden_layer_sizes, activation, "
            "skip_connection, scaling or n_ramps; fit with warm_start=False to start "
            "afresh."
        )
