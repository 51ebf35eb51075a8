"""How to train one network, with every "auto" resolved."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from .._kernels.layout import Architecture, lay_out
from .._model.fit import Resolved
from .._model.network import OptimizerConfig
from . import defaults
from .architecture import per_layer
from .params import NetworkParams
from .presets import UNPENALISED, Preset

SCHEDULES = ("linear", "cosine", "constant")


@dataclass(frozen=True)
class TrainingConfig:
    """How one network is trained.

    With ``patience``, held-out rows choose the best pass. If ``controls_decay``, they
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
    controls_decay: bool

    def scaled(self, rate: float = 1.0, decay: float = 1.0) -> TrainingConfig:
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
            self.rate,
            optimizer.momentum,
            optimizer.batch_size,
            optimizer.weight_decay,
            optimizer.dropout,
            self.max_iter,
            self.patience is not None,
            self.patience,
            self.n_replicas,
        )

    def rates(self, begin: float, end: float, n_steps: int) -> np.ndarray:
        """Give the learning rates between two points of the fit, from 0 to 1."""
        if self.schedule == "constant":
            return np.full(n_steps, self.rate)
        progress = np.arange(0.5, n_steps) * ((end - begin) / n_steps) + begin
        left = 1 - progress
        if self.schedule == "cosine":
            left = np.sin(left * (np.pi / 2)) ** 2
        return np.minimum(progress / defaults.WARM_UP, left).clip(max=1) * self.rate


def plan_config(
    params: NetworkParams,
    architecture: Architecture,
    sizes: tuple[int, ...],
    preset: Preset = UNPENALISED,
    n_members: int = 1,
) -> TrainingConfig:
    """Choose how one of ``n_members`` trains on blocks of ``sizes`` rows.

    ``early_stopping`` is still "auto" only where the weight decay may be steered.
    """
    n_rows, n_inputs = sum(sizes), architecture.n_numbers + len(architecture.embeddings)
    controls_decay = params.early_stopping == params.weight_decay == "auto"
    chosen: Any = params.with_defaults(
        max_iter=defaults.max_iter(n_rows, n_inputs, preset.effort, n_members),
        learning_rate_init=preset.rate * defaults.LEARNING_RATE,
        early_stopping=False,
    )
    max_iter = int(chosen.max_iter)
    n_replicas = _count_replicas(params, architecture, sizes, n_members, max_iter)
    plain = params.averaging == "plain"
    n_rounds = 1 if plain else defaults.rounds_per_pass(n_rows, n_replicas, max_iter)
    patience = params.with_defaults(
        n_iter_no_change=max(10, max_iter // 2)
    ).n_iter_no_change
    controls_decay &= max_iter > 3  # It takes a pass to see, and another to act.
    watched = (
        min(defaults.WATCHED_FRACTION, defaults.WATCHED_ROWS / n_rows) * controls_decay
    )
    return TrainingConfig(
        optimizer=_plan_optimizer(
            params, architecture, preset, n_rows, n_replicas, n_rounds
        ),
        rate=float(chosen.learning_rate_init),
        schedule=params.learning_rate,
        max_iter=max_iter,
        n_replicas=n_replicas,
        rounds_per_pass=n_rounds,
        outer_momentum=0.0 if plain else defaults.outer_momentum(n_replicas),
        mix=bool(params.mix_partitions),
        held_fraction=float(params.validation_fraction)
        if chosen.early_stopping
        else watched,
        patience=int(patience) if chosen.early_stopping else None,
        tol=float(params.tol),
        controls_decay=controls_decay,
    )


def _count_replicas(
    params: NetworkParams,
    architecture: Architecture,
    sizes: tuple[int, ...],
    n_members: int,
    max_iter: int,
) -> int:
    if params.n_replicas == "partitions":
        return sum(size > 0 for size in sizes)
    if params.n_replicas != "auto":
        return min(int(params.n_replicas), sum(sizes))
    if not params.mix_partitions:  # Replicas would see different distributions.
        return 1
    size = lay_out(architecture).size
    return defaults.n_replicas(sum(sizes), size, n_members, max_iter)


def _plan_optimizer(
    params: NetworkParams,
    architecture: Architecture,
    preset: Preset,
    n_rows: int,
    n_replicas: int,
    n_rounds: int,
) -> OptimizerConfig:
    chosen: Any = params.with_defaults(
        batch_size=defaults.batch_size(n_rows / n_replicas),
        weight_decay=preset.decay * defaults.weight_decay(n_rows),
        dropout=preset.dropout,
    )
    momentum, is_adaptive = defaults.MOMENTUM, params.solver != "sgd"
    if n_replicas > 1 and params.averaging != "plain" and is_adaptive:
        steps = n_rows / (n_replicas * n_rounds * chosen.batch_size)
        momentum = defaults.inner_momentum(steps)
    optimizer = OptimizerConfig(
        params.solver,
        int(chosen.batch_size),
        float(params.with_defaults(momentum=momentum).momentum),
        float(chosen.weight_decay),
        per_layer(chosen.dropout, len(architecture.hidden), "dropout"),
        params.scaling is not None,
        fading=preset.fading,
    )
    # Penalties are measured in Adam's steps, and no weight decay means none at all.
    if preset == UNPENALISED or not (is_adaptive and chosen.weight_decay):
        return optimizer
    error = sqrt(min(optimizer.batch_size / n_rows, 1))
    return optimizer._replace(
        lasso=preset.lasso * error,
        group_lasso=preset.group_lasso * error,
        table_noise=preset.table_ridge / sqrt(n_rows),
        table_decay=defaults.TABLE_DECAY,
        category_dropout=defaults.CATEGORY_DROPOUT,
    )
