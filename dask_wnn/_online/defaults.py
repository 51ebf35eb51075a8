"""What the "auto" parameters mean when a network learns online."""

from dataclasses import replace
from math import dist
from statistics import fmean
from typing import Any

from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.objectives import RegressionObjective
from .._model.online_state import OnlineState
from .._model.predictor import Model
from .._training import defaults
from .._training.config import TrainingConfig, choose_config
from .._training.params import NetworkParams

LONG_CALL = 2048  # Rows in one call, from which it is trained like a short fit.
_WIDTH = 32  # Of each hidden layer, if the stream starts with a small batch.
_RATE = 0.0045  # For layers of that width; wider ones take less.
_DECAY = 0.15
# Adam's usual 0.9 would hold back most of the newest rows' step until after the
# next prediction.
_INERTIA = 0.3
_SURGE = 3.0  # The most that a drift adds to the rate, as a multiple of it.
_EVIDENCE = 256  # Rows whose loss can show a drift.
_ERRORS = 3.0  # Standard errors.
_CALM = 0.03  # The share of the rate that a fitted model starts with.


def starting_params(params: NetworkParams, encoder: Encoder) -> Any:
    """Give the settings for a new network, from the encoding of its first batch."""
    if encoder.n_rows >= LONG_CALL:
        return params
    depth = 2 if isinstance(params.activation, str) else len(params.activation)
    width = _WIDTH if encoder.target.n_outputs <= 8 else 2 * _WIDTH
    return params.with_defaults(hidden_layer_sizes=(width,) * depth)


def online_state(previous: Fit) -> OnlineState:
    """Give a model's online state, or the one that it starts with."""
    losses = previous.validation_losses or previous.losses[-1:]
    return previous.online or OnlineState(min(losses, default=None))


def restate_losses(previous: Fit, encoder: Encoder) -> Fit:
    """Put past losses in a new encoding's units, lest the change pass for a drift."""
    old, new = previous.model.encoder.target, encoder.target
    if not (
        isinstance(old, RegressionObjective) and isinstance(new, RegressionObjective)
    ):
        return previous
    varied = (old.scale > 0) & (new.scale > 0)
    if not varied.any():
        return previous
    factor = fmean((old.scale[varied] / new.scale[varied]).clip(0.5, 2) ** 2)
    reached, n_calls, _ = state = online_state(previous)
    state = state._replace(reached=reached and reached * factor)
    n_kept = max(len(previous.losses) - n_calls, 0)  # Those of ``fit``.
    online = (loss * factor for loss in previous.losses[n_kept:])
    losses = (*previous.losses[:n_kept], *online)
    return replace(previous, losses=losses, online=state)


def _recent_losses(previous: Fit, n_rows: int, spans: int) -> tuple[tuple, int]:
    """Give the online losses of the latest spans, and the calls in one span."""
    span = min(max(4, _EVIDENCE // n_rows), 128)
    count = min(spans * span, online_state(previous).n_calls)
    return previous.losses[-count:] if count else (), span


def _lost_skill(model: Model, excess: float, usual: float) -> float:
    """Place an excess loss between none (0) and a constant prediction's (1)."""
    if excess <= 0:
        return 0.0
    baseline = model.encoder.target.baseline()[1]
    # On a noisy stream there is little skill to lose, and chance would take it all.
    return min(excess / max(baseline - usual, 0.4 * baseline, 1e-9), 1.0)


def measure_drift(
    params: NetworkParams, previous: Fit, model: Model, n_rows: int
) -> float:
    """Give the share of its skill that a model has just lost. A given rate stays."""
    losses, span = _recent_losses(previous, n_rows, 16)
    if len(losses) < 3 * span or not isinstance(params.learning_rate_init, str):
        return 0.0
    earlier = losses[:-span]
    usual = fmean(earlier)
    excess = fmean(losses[-span:]) - usual
    if excess > 0:  # Only what chance cannot explain counts.
        deviation = dist(earlier, [usual] * len(earlier)) / len(earlier) ** 0.5
        excess -= _ERRORS * deviation / span**0.5
    return _lost_skill(model, excess, usual)


def _rate(previous: Fit, model: Model, n_rows: int, drift: float) -> float:
    widest = max(model.network.architecture.hidden)
    # The gradient of a few rows is noisy, and a wide layer sums many steps.
    rate = _RATE * (min(1.0, _WIDTH / widest) * min(1.0, n_rows / 16)) ** 0.5
    if (reached := online_state(previous).reached) is not None:
        # Steps that suit a stream would shake apart a fit that still does well.
        losses, span = _recent_losses(previous, n_rows, 2)
        n_calls = max(len(losses), 2 * span * (n_rows < LONG_CALL), 1)
        excess = (sum(losses) - reached * len(losses)) / n_calls
        rate *= min(max(4 * _lost_skill(model, excess, reached) ** 2, _CALM), 1.0)
    if n_rows >= LONG_CALL:  # A long pass ends converged, so later ones need move less.
        rate *= max(0.5, 2 * (1 + previous.n_iter / 16) ** -0.5)
    return rate * (1 + _SURGE * drift)


def choose_online_config(
    params: NetworkParams,
    previous: Fit,
    model: Model,
    sizes: tuple[int, ...],
    drift: float,
) -> TrainingConfig:
    """Choose how to make one pass over blocks of ``sizes`` rows."""
    n_rows = sum(sizes)
    anneals = n_rows >= LONG_CALL and isinstance(params.learning_rate_init, str)
    # The decay of a fit on few rows, or on noisy ones, must ease as more arrive.
    n_seen = model.encoder.n_rows + online_state(previous).n_calls * n_rows
    most = max(defaults.weight_decay(n_seen), _DECAY)
    earlier = previous.resolved[0] if previous.resolved else None
    chosen = params.with_defaults(
        learning_rate_init=_rate(previous, model, n_rows, drift),
        batch_size=min(256, 32 * (1 + n_rows // LONG_CALL)),
        weight_decay=min(earlier.weight_decay if earlier else _DECAY, most),
        dropout=earlier.dropout if earlier else 0.0,
        momentum=_INERTIA if params.solver != "sgd" and n_rows < LONG_CALL else "auto",
    )
    schedule = "linear" if anneals else "constant"
    chosen = chosen._replace(learning_rate=schedule, max_iter=1, early_stopping=False)
    return choose_config(chosen, model, sizes, False)
