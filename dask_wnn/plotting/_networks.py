"""A network's training, and its units."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._kernels.layout import Architecture, whole_vectors
from .._model.network import Network, predict
from .._model.rows import Inputs
from ._common import NETWORK, axes_or_new, fitted_attribute

_LOSS_LABELS = {
    "squared": "half squared error, scaled",
    "pinball": "pinball loss, scaled",
    "tweedie": "half deviance, scaled",
}


def plot_loss_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the training loss by pass, with any validation loss and its least value.

    Parameters
    ----------
    model : WNNClassifier or WNNRegressor
        A fitted model. Of several networks, the leading one is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dask_wnn import WNNClassifier
    >>> model = WNNClassifier(early_stopping=True).fit(*load_wine(return_X_y=True))
    >>> plot_loss_curves(model).get_legend_handles_labels()[1][:2]
    ['training', 'validation']
    """
    training = fitted_attribute(model, "loss_curve_", NETWORK)
    validation = model.validation_loss_curve_ or []
    ax = axes_or_new(ax)
    # After partial_fit, the curve holds the latest passes only.
    passes = np.arange(model.n_iter_ - len(training), model.n_iter_) + 1
    marker = "o" if len(training) == 1 else ""
    ax.plot(passes, training, marker=marker, label="training")
    if validation:
        passes, best = np.arange(len(validation)) + 1, int(np.argmin(validation))
        (line,) = ax.plot(passes, validation, label="validation")
        label = f"least, at pass {passes[best]}"
        ax.plot(passes[best], validation[best], "o", c=line.get_color(), label=label)
    losses = [*training, *validation]
    if max(losses) > 20 * min(losses) > 0:
        ax.set_yscale("log")
    loss = _LOSS_LABELS.get(model._model.encoder.target.loss, "cross-entropy")
    ax.set(xlabel="pass", ylabel=loss)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    return ax


def _activate(activation: str, t: np.ndarray) -> np.ndarray:
    """Run a network of one plain unit, so that no wavelet is defined twice."""
    architecture = Architecture(1, (), (1,), (activation,), 1, "squared", False)
    network = Network.zeros(architecture)
    network.array("weights_0")[...] = network.array("weights_1")[...] = 1
    columns = np.zeros((1, whole_vectors(len(t))), np.float32)
    columns[0, : len(t)] = t
    return predict(network, Inputs(columns, None, len(t)))[:, 0]


def plot_wavelets(
    model: Any, layer: int = 0, n_units: int = 6, *, ax: Axes | None = None
) -> Axes:
    """Plot f((s - b) / a) against s = w·x, for the units that weigh most.

    Units are ranked by the norm of their outgoing weights.

    Parameters
    ----------
    model : WNNClassifier or WNNRegressor
        A fitted model. Of several networks, the leading one is drawn.
    layer : int, default=0
        The hidden layer.
    n_units : int, default=6
        How many units to draw, at most.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dask_wnn import WNNClassifier
    >>> model = WNNClassifier().fit(*load_wine(return_X_y=True))
    >>> len(plot_wavelets(model, n_units=3).lines)
    3
    """
    dilations = fitted_attribute(model, "dilations_", NETWORK)
    if layer not in range(len(dilations)):
        raise ValueError(f"layer must be 0 to {len(dilations) - 1}; got {layer!r}.")
    if n_units < 1:
        raise ValueError(f"n_units must be at least 1; got {n_units!r}.")
    strength = np.linalg.norm(model.coefs_[layer + 1], axis=1)
    units = np.argsort(-strength, kind="stable")[:n_units]
    a, b = dilations[layer][units], model.translations_[layer][units]
    activation = model._model.network.architecture.activations[layer]
    span = np.linspace((b - 3.5 * a).min(), (b + 3.5 * a).max(), 200)
    ax = axes_or_new(ax)
    for unit, dilation, translation in zip(units, a, b, strict=True):
        # A narrow unit needs points of its own.
        s = np.union1d(span, translation + dilation * np.linspace(-3.5, 3.5, 141))
        label = f"unit {unit}: b = {translation:.2f}, a = {dilation:.2f}"
        ax.plot(s, _activate(activation, (s - translation) / dilation), label=label)
    ax.set(xlabel="w·x", ylabel=f"{activation.replace('_', ' ')}((w·x − b) / a)")
    if len(units) <= 10:  # As many as there are colours.
        low, high = ax.get_ylim()
        ax.set_ylim(top=high + (high - low) * 0.075 * (len(units) + 2) / 2)
        ax.legend(loc="upper center", ncols=2, fontsize="small")
    return ax
