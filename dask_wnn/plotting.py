"""Plots of networks, ensembles and streams. They need ``dask_wnn[plot]``."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier

from ._kernels.layout import Architecture, whole_vectors
from ._model.network import initialise, predict
from ._model.rows import Inputs

__all__ = [
    "plot_error_correlations",
    "plot_loss_curves",
    "plot_stream_metrics",
    "plot_wavelets",
]

_METRIC_LABELS = {"auc": "AUC", "mse": "MSE", "mae": "MAE", "r2": "R²"}


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _fitted(owner: Any, attribute: str, expected: str) -> Any:
    if not hasattr(type(owner), attribute):
        raise TypeError(f"This plot needs {expected}, not a {type(owner).__name__}.")
    return getattr(owner, attribute)


def plot_loss_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the training loss by pass, with any validation loss and its least value.

    Parameters
    ----------
    model : WNNClassifier or WNNRegressor
        A fitted network.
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
    training = _fitted(model, "loss_curve_", "a WNNClassifier or WNNRegressor")
    validation = model.validation_loss_curve_ or []
    ax = _axes(ax)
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
    loss = "cross-entropy" if is_classifier(model) else "half squared error, scaled"
    ax.set(xlabel="pass", ylabel=loss)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    return ax


def plot_stream_metrics(
    learner: Any, metrics: str | Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot metrics of each recent batch, and their cumulative values.

    Parameters
    ----------
    learner : SlidingWindowLearner
        A learner that has seen some batches.
    metrics : str or list of str, optional
        Names from its ``metrics_``. The default is "accuracy" or "mae".
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dask_wnn import SlidingWindowLearner, WNNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> learner = SlidingWindowLearner(WNNClassifier())
    >>> for start in range(0, 500, 50):
    ...     result = learner.update(X[start : start + 50], y[start : start + 50])
    >>> plot_stream_metrics(learner, "auc").get_legend_handles_labels()[1]
    ['AUC, each batch', 'AUC, cumulative']
    """
    history = _fitted(learner, "history_", "a SlidingWindowLearner")
    known = list(learner.metrics_)
    if metrics is None:
        metrics = "accuracy" if "accuracy" in known else "mae"
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names or set(names) - set(known):
        raise ValueError(f"metrics must be among {known}; got {metrics!r}.")
    if history[known].isna().all(axis=None):
        raise ValueError("This learner's history holds no scored batch yet.")
    ax = _axes(ax)
    labels = [_METRIC_LABELS.get(name, name.replace("_", " ")) for name in names]
    for name, label in zip(names, labels, strict=True):
        # Markers show a batch whose neighbours have no value, as AUC may not.
        (line,) = ax.plot(
            history[name], ".-", ms=3, lw=0.7, alpha=0.5, label=f"{label}, each batch"
        )
        cumulative = history[f"cumulative_{name}"]
        ax.plot(cumulative, c=line.get_color(), lw=2, label=f"{label}, cumulative")
    ax.set(xlabel="batch", ylabel=", ".join(labels))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    return ax


def _activate(activation: str, t: np.ndarray) -> np.ndarray:
    """Run a network of one plain unit, so that no wavelet is defined twice."""
    architecture = Architecture(1, (), (1,), (activation,), 1, "squared", False)
    network = initialise(architecture, 0)
    network.state[...] = 0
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
        A fitted network.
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
    dilations = _fitted(model, "dilations_", "a WNNClassifier or WNNRegressor")
    if layer not in range(len(dilations)):
        raise ValueError(f"layer must be 0 to {len(dilations) - 1}; got {layer!r}.")
    if n_units < 1:
        raise ValueError(f"n_units must be at least 1; got {n_units!r}.")
    strength = np.linalg.norm(model.coefs_[layer + 1], axis=1)
    units = np.argsort(-strength, kind="stable")[:n_units]
    a, b = dilations[layer][units], model.translations_[layer][units]
    activation = model._model.network.architecture.activations[layer]
    span = np.linspace((b - 3.5 * a).min(), (b + 3.5 * a).max(), 200)
    ax = _axes(ax)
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


def plot_error_correlations(ensemble: Any, *, ax: Axes | None = None) -> Axes:
    """Plot how the members' held-out errors correlate, and mark those dropped.

    Parameters
    ----------
    ensemble : ReorderingEnsembleClassifier
        An ensemble that was fitted with held-out rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dask_wnn import ReorderingEnsembleClassifier
    >>> ensemble = ReorderingEnsembleClassifier(n_estimators=3, threshold=None)
    >>> plot_error_correlations(ensemble.fit(*load_wine(return_X_y=True))).get_xlabel()
    'member: 3 of 3 kept'
    """
    matrix = _fitted(ensemble, "error_correlations_", "a ReorderingEnsembleClassifier")
    if np.isnan(matrix).any():
        raise ValueError(
            "This ensemble held no rows out, so its errors are unknown; fit it with "
            "X_val or a validation_fraction above 0."
        )
    ax, kept = _axes(ax), ensemble.selected_
    # The diagonal is always 1, and would take up the range of colours.
    shown = np.ma.masked_where(np.eye(len(kept), dtype=bool), matrix)
    low = min(matrix.min(), 0.99)
    image = ax.imshow(shown, cmap="Blues", vmin=low, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="correlation of held-out errors")
    if len(kept) <= 12:
        for row, column in np.argwhere(~shown.mask):
            value = matrix[row, column]
            ink = "white" if value - low > 0.6 * (1 - low) else "black"
            ax.text(
                column, row, f"{value:.2f}", c=ink, size=7, ha="center", va="center"
            )
    dropped = np.flatnonzero(~kept)
    if len(dropped):
        ax.scatter(dropped, dropped, min(120, 1500 / len(kept)), "tab:red", marker="x")
    ticks = np.arange(0, len(kept), 1 + len(kept) // 21)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks(ticks)
        for member, label in zip(ticks, axis.get_ticklabels(), strict=True):
            if not kept[member]:
                label.set(color="tab:red", weight="bold")
    note = ", × dropped" if len(dropped) else ""
    ax.set(xlabel=f"member: {kept.sum()} of {len(kept)} kept{note}", ylabel="member")
    return ax
