"""What the "auto" parameters mean when a network learns online."""

from typing import NamedTuple

import numpy as np

from .._kernels.layout import Architecture
from .._model.fit import Fit, Resolved
from .._model.network import count_steps
from .._model.online_state import OnlineState
from .._model.predictor import Model
from .._training import defaults as fit_defaults
from .._training.config import TrainingConfig, plan_config
from .._training.params import NetworkParams
from . import defaults


class PassConfig(NamedTuple):
    """How a network makes a pass. ``pace`` multiplies ``config``'s step ``rates``."""

    config: TrainingConfig
    rates: np.ndarray
    resolved: Resolved
    pace: float


_MAX_CACHED = 256
# Choosing takes as long as learning a small batch, and mostly gives the same.
_chosen: dict[tuple, tuple[TrainingConfig, np.ndarray, Resolved]] = {}


def online_state(previous: Fit) -> OnlineState:
    """Give a model's online state, or the one that it starts with."""
    if previous.online is not None:
        return previous.online
    reached = min(previous.validation_losses or previous.losses[-1:], default=None)
    return OnlineState(reached, reached)


def lost_skill(model: Model, loss: float, usual: float) -> float:
    """Place a loss between the usual one (0) and a constant prediction's (1)."""
    if not loss > usual:
        return 0.0
    baseline = model.encoder.target.baseline()[1]
    # On a noisy stream there is little skill to lose, and chance would take it all.
    skill = max(baseline - usual, defaults.LEAST_SKILL * baseline, 1e-9)
    return min((loss - usual) / skill, 1.0)


def _pace(state: OnlineState, model: Model, n_rows: int, n_iter: int) -> float:
    """Give the factor on an automatic rate."""
    pace = min(1.0, n_rows / 16) ** 0.5  # The gradient of a few rows is noisy.
    if state.reached is not None and state.usual is not None:
        # Steps that suit a stream would shake apart a fit that still does well.
        lost = lost_skill(model, state.usual, state.reached)
        pace *= min(max(4 * lost**2, defaults.CALM), 1.0)
    elif n_rows < defaults.LONG_CALL:  # A concept that lasts is worth learning finely.
        calm = min(state.drift.age, state.n_rows) / defaults.SETTLING_ROWS
        pace *= max((1 + calm) ** -0.5, defaults.SETTLED)
    if n_rows >= defaults.LONG_CALL:  # A long pass ends converged.
        n_calls = min(n_iter, state.drift.age / n_rows)
        pace *= max(0.5, 2 * (1 + n_calls / 16) ** -0.5)
    return pace


def _decay(
    state: OnlineState, model: Model, earlier: Resolved | None, n_rows: int
) -> float:
    """Give a weight decay in proportion to the noise, as a ridge penalty should be."""
    baseline = model.encoder.target.baseline()[1]
    noise = 1.0 if state.usual is None or not baseline > 0 else state.usual / baseline
    decay = defaults.DECAY * min(max(noise, defaults.LEAST_NOISE), 1.0)
    if n_rows >= defaults.LONG_CALL:
        decay = defaults.LONG_DECAY
    if earlier is None or state.reached is None:
        return decay
    # That of a fit on few rows must ease as more arrive.
    most = fit_defaults.weight_decay(model.encoder.n_rows + state.n_rows)
    return min(earlier.weight_decay, max(most, decay))


def choose_passes(
    params: NetworkParams,
    previous: Fit,
    state: OnlineState,
    model: Model,
    sizes: tuple[int, ...],
) -> list[PassConfig]:
    """Choose how each network makes one pass over blocks of ``sizes`` rows."""
    pace = 1.0
    if isinstance(params.learning_rate_init, str):
        pace = _pace(state, model, sum(sizes), previous.n_iter)
    dropouts = (
        params.dropout if isinstance(params.dropout, str) else repr(params.dropout)
    )
    settings = (
        params.solver,
        params.learning_rate_init,
        params.momentum,
        params.batch_size,
        params.weight_decay,
        dropouts,
        params.scaling,
        params.n_replicas,
        params.mix_partitions,
        params.averaging,
        sizes,
    )
    passes = []
    for i, network in enumerate(model.networks):
        earlier = previous.resolved[i] if previous.resolved else None
        dropout = earlier.dropout if earlier else (0.0,)
        if earlier and state.unsummarised:  # It is chosen when the encoding is.
            decay = earlier.weight_decay
        else:
            decay = _decay(state, model, earlier, sum(sizes))
        shape = network.architecture
        key = settings, decay, dropout, shape.hidden, shape.loss, network.state.shape
        if (found := _chosen.get(key)) is None:
            if len(_chosen) >= _MAX_CACHED:
                _chosen.clear()
            found = _chosen[key] = _choose(params, shape, sizes, decay, dropout)
        passes.append(PassConfig(*found, pace))
    return passes


def _choose(
    params: NetworkParams,
    shape: Architecture,
    sizes: tuple[int, ...],
    decay: float,
    dropout: tuple[float, ...],
) -> tuple[TrainingConfig, np.ndarray, Resolved]:
    n_rows, is_auto = sum(sizes), isinstance(params.learning_rate_init, str)
    is_long = n_rows >= defaults.LONG_CALL
    narrowness = min(1.0, defaults.WIDTH / max(shape.hidden))
    params = params.with_defaults(
        learning_rate_init=defaults.RATE * narrowness**0.5,
        batch_size=min(256, defaults.BATCH * (1 + n_rows // defaults.LONG_CALL)),
        momentum="auto" if params.solver == "sgd" or is_long else defaults.MOMENTUM,
        weight_decay=decay,
        dropout=dropout if len(dropout) > 1 else dropout[0],
    )._replace(
        learning_rate="linear" if is_auto and is_long else "constant",
        max_iter=1,
        early_stopping=False,
    )
    config = plan_config(params, shape, sizes)
    n_steps = count_steps(n_rows, config.optimizer.batch_size)
    rates = config.rates(0.0, 1.0, n_steps)
    if is_auto and not is_long:
        rates = rates * (
            1 + defaults.FALL * (1 - np.arange(1, 2 * n_steps, 2) / n_steps)
        )
    return config, rates, config.resolved()
