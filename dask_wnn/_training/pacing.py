"""What the "auto" parameters mean when a network learns online."""

from statistics import fmean
from types import SimpleNamespace
from typing import Any

from .._data.encoding import Encoding
from .model import Fit, Model
from .recipe import Recipe, choose_recipe

LARGE = 2048  # Rows in one call, from which it is trained like a short fit.
_WIDTH = 32  # Of each hidden layer, if the stream starts with a small batch.
_RATE = 0.005  # For layers of that width; wider ones take less.
_DECAY = 0.2
# Adam's usual 0.9 would hold back most of the newest rows' step until after the
# next prediction.
_INERTIA = 0.3
_SURGE = 2.0  # The most that a drift adds to the rate, as a multiple of it.
_CALM = 0.03  # The share of the rate that a fitted model starts with.


def _with_autos(settings: Any, **values: Any) -> Any:
    chosen = SimpleNamespace()
    fields = vars(chosen)
    fields.update(vars(settings))
    for name, value in values.items():
        if isinstance(fields[name], str):
            fields[name] = value
    return chosen


def starting_settings(settings: Any, encoding: Encoding) -> Any:
    """Give the settings for a new network, from the encoding of its first batch."""
    if encoding.n_rows >= LARGE:
        return settings
    depth = 2 if isinstance(settings.activation, str) else len(settings.activation)
    width = _WIDTH if encoding.target.n_outputs <= 8 else 2 * _WIDTH
    return _with_autos(settings, hidden_layer_sizes=(width,) * depth)


def fitted_loss(previous: Fit) -> float | None:
    """Give the loss that ``fit`` reached, or None if the model began online."""
    if "fitted_loss" in previous.resolved:
        return previous.resolved["fitted_loss"]
    return min(previous.validation_losses or previous.losses[-1:], default=None)


def _urgency(previous: Fit, model: Model) -> float:
    """Give a factor on the rate, from how much of its skill the model has lost.

    It rises for a while after a drift. It is small for a model from ``fit`` that
    still does well, as steps that suit a stream would shake that apart.
    """
    losses, reached = previous.losses, fitted_loss(previous)
    if reached is None and len(losses) < 8:
        return 1.0
    constant = model.encoding.target.baseline()[1]

    def lost(usual: float, n_recent: int) -> float:
        return max(0, fmean(losses[-n_recent:]) - usual) / max(constant - usual, 1e-9)

    surge = 1 + _SURGE * min(lost(fmean(losses[-64:]), 4), 1)
    return (
        surge if reached is None else surge * min(max(2 * lost(reached, 8), _CALM), 1)
    )


def choose_online_recipe(
    settings: Any, previous: Fit, model: Model, sizes: tuple[int, ...]
) -> Recipe:
    """Choose how to make one pass over blocks of ``sizes`` rows."""
    n_rows, widest = sum(sizes), max(model.network.architecture.hidden)
    rate = _RATE * min(1.0, _WIDTH / widest) ** 0.5 * _urgency(previous, model)
    rate *= min(1.0, n_rows / 16) ** 0.5  # The gradient of a few rows is noisy.
    # A long pass can end on a converged network, and later ones need move less.
    anneals = n_rows >= LARGE and isinstance(settings.learning_rate_init, str)
    if anneals:
        rate *= max(0.5, 2 * (1 + previous.n_iter / 16) ** -0.5)
    chosen = _with_autos(
        settings,
        learning_rate_init=rate,
        batch_size=min(256, 32 * (1 + n_rows // LARGE)),
        weight_decay=previous.resolved.get("weight_decay", _DECAY),
        dropout=previous.resolved.get("dropout", 0.0),
    )
    chosen.learning_rate = "linear" if anneals else "constant"
    chosen.max_iter, chosen.early_stopping = 1, False
    if settings.solver != "sgd" and n_rows < LARGE:
        chosen.momentum = min(settings.momentum, _INERTIA)
    return choose_recipe(chosen, model, sizes, False)
