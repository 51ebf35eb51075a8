"""What the "auto" parameters mean when a network learns online."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from .model import Fit, Model
from .recipe import Recipe, choose_recipe

WIDTH = 32  # Of each hidden layer, if the stream starts with a small batch.
LARGE = 2048  # Rows in one call, from which it is trained like a short fit.
RATE = 0.005  # For layers of WIDTH units; wider ones take less.
DECAY = 0.2
# Adam's usual 0.9 would hold back most of the newest rows' step until after the
# next prediction.
INERTIA = 0.3
_CALM = 0.03  # The share of the rate that a fitted model starts with.


def _with_autos(settings: Any, **values: Any) -> Any:
    given = vars(settings)
    filled = {k: v for k, v in values.items() if isinstance(given[k], str)}
    return SimpleNamespace(**given | filled)


def starting_settings(settings: Any, n_rows: int) -> Any:
    """Give the settings for a new network, whose first batch has ``n_rows``."""
    if n_rows >= LARGE:
        return settings
    depth = 2 if isinstance(settings.activation, str) else len(settings.activation)
    return _with_autos(settings, hidden_layer_sizes=(WIDTH,) * depth)


def fitted_loss(previous: Fit) -> float | None:
    """Give the loss that ``fit`` reached, or None if the model began online."""
    if "fitted_loss" in previous.resolved:
        return previous.resolved["fitted_loss"]
    return (
        float(min(previous.validation_losses or previous.losses[-1:], default=0))
        or None
    )


def _urgency(previous: Fit, model: Model) -> float:
    """Give the share of the rate to use, from how much of its skill a fit has lost.

    Steps that suit a drifting stream would shake a converged network apart.
    """
    reached = fitted_loss(previous)
    if reached is None:
        return 1.0
    recent = previous.losses[-8:]
    skill = max(model.encoding.target.baseline()[1] - reached, 1e-9)
    lost = (sum(recent) / len(recent) - reached) / skill
    return float(min(max(SLOPE * lost, _CALM), 1.0))


SLOPE = 3


def choose_online_recipe(
    settings: Any, previous: Fit, model: Model, sizes: tuple[int, ...]
) -> Recipe:
    """Choose how to make one pass over blocks of ``sizes`` rows."""
    n_rows, widest = sum(sizes), max(model.network.architecture.hidden)
    rate = RATE * min(1.0, WIDTH / widest) ** POW * _urgency(previous, model)
    anneals = n_rows >= LARGE and isinstance(settings.learning_rate_init, str)
    chosen = _with_autos(
        settings,
        learning_rate_init=rate * BOOST if anneals else rate,
        batch_size=min(256, 32 * (1 + n_rows // LARGE)),
        weight_decay=previous.resolved.get("weight_decay", DECAY),
        dropout=previous.resolved.get("dropout", 0.0),
    )
    chosen.learning_rate = "linear" if anneals else "constant"
    chosen.max_iter, chosen.early_stopping = 1, False
    recipe = choose_recipe(chosen, model, sizes, False)
    if settings.solver == "sgd" or n_rows >= LARGE:
        return recipe
    return replace(recipe, descent=recipe.descent._replace(momentum=INERTIA))


POW = 0.5
BOOST = 2
