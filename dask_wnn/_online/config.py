"""What the "auto" parameters mean when a network learns online."""

from math import exp

from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.online_state import OnlineState
from .._model.predictor import Model
from .._training import defaults as fit_defaults
from .._training.config import TrainingConfig, choose_config
from .._training.params import NetworkParams
from . import defaults


def starting_params(params: NetworkParams, encoder: Encoder) -> NetworkParams:
    """Give the parameters for new networks, from the encoding of their first batch."""
    params = params.with_defaults(n_members=1)
    if encoder.n_rows >= defaults.LONG_CALL:
        return params
    depth = 2 if isinstance(params.activation, str) else len(params.activation)
    width = defaults.WIDTH * (1 if encoder.target.n_outputs <= 8 else 2)
    return params.with_defaults(hidden_layer_sizes=(width,) * depth)


def online_state(previous: Fit) -> OnlineState:
    """Give a model's online state, or the one that it starts with."""
    if previous.online is not None:
        return previous.online
    losses = previous.validation_losses or previous.losses[-1:]
    return OnlineState(min(losses, default=None))


def _pace(state: OnlineState, model: Model, n_rows: int, n_iter: int) -> float:
    """Give the factor on the rate that all of a model's networks share."""
    pace = min(1.0, n_rows / 16) ** 0.5  # The gradient of a few rows is noisy.
    if state.reached is not None:
        # Steps that suit a stream would shake apart a fit that still does well. On
        # a noisy stream there is little skill to lose, and chance would take it all.
        baseline = model.encoder.target.baseline()[1]
        skill = max(baseline - state.reached, 0.4 * baseline, 1e-9)
        pace *= min(max(4 * (max(state.excess, 0) / skill) ** 2, defaults.CALM), 1.0)
    if n_rows >= defaults.LONG_CALL:  # A long pass ends converged.
        pace *= max(0.5, 2 * (1 + n_iter / 16) ** -0.5)
    age = 0 if state.drift.alarm else state.drift.age
    return pace * (1 + defaults.SURGE * exp(-age / defaults.SURGE_ROWS))


def choose_online_configs(
    params: NetworkParams,
    previous: Fit,
    state: OnlineState,
    model: Model,
    sizes: tuple[int, ...],
) -> list[TrainingConfig]:
    """Choose how each network makes one pass over blocks of ``sizes`` rows."""
    n_rows, is_long = sum(sizes), sum(sizes) >= defaults.LONG_CALL
    anneals = is_long and isinstance(params.learning_rate_init, str)
    params = params.with_defaults(
        batch_size=min(256, defaults.BATCH * (1 + n_rows // defaults.LONG_CALL)),
        momentum="auto" if params.solver == "sgd" or is_long else defaults.MOMENTUM,
    )._replace(
        learning_rate="linear" if anneals else "constant",
        max_iter=1,
        early_stopping=False,
    )
    rate = defaults.RATE * _pace(state, model, n_rows, previous.n_iter)
    # The decay of a fit on few rows, or on noisy ones, must ease as more arrive.
    n_seen = model.encoder.n_rows + state.n_rows
    most = max(fit_defaults.weight_decay(n_seen), defaults.DECAY)
    configs = []
    for i, network in enumerate(model.networks):
        earlier = previous.resolved[i] if previous.resolved else None
        narrowness = min(1.0, defaults.WIDTH / max(network.architecture.hidden))
        chosen = params.with_defaults(
            learning_rate_init=rate * narrowness**0.5,  # A wide layer sums many steps.
            weight_decay=min(earlier.weight_decay if earlier else defaults.DECAY, most),
            dropout=earlier.dropout if earlier else 0.0,
        )
        configs.append(
            choose_config(chosen, Model(model.encoder, (network,)), sizes, False)
        )
    return configs
