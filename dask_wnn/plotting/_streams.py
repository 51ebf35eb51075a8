"""A learner's history."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ._common import axes_or_new, fitted_attribute

_METRIC_LABELS = {"auc": "AUC", "mse": "MSE", "mae": "MAE", "r2": "R²"}


def plot_stream_metrics(
    learner: Any, metrics: str | Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot metrics of each recent batch, their cumulative values, and drift alarms.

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
    history = fitted_attribute(learner, "history_", "a SlidingWindowLearner")
    known = list(learner.metrics_)
    if metrics is None:
        metrics = "accuracy" if "accuracy" in known else "mae"
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names or set(names) - set(known):
        raise ValueError(f"metrics must be among {known}; got {metrics!r}.")
    if history[known].isna().all(axis=None):
        raise ValueError("This learner's history holds no scored batch yet.")
    ax = axes_or_new(ax)
    labels = [_METRIC_LABELS.get(name, name.replace("_", " ")) for name in names]
    for name, label in zip(names, labels, strict=True):
        # Markers show a batch whose neighbours have no value, as AUC may not.
        (line,) = ax.plot(
            history[name], ".-", ms=3, lw=0.7, alpha=0.5, label=f"{label}, each batch"
        )
        cumulative = history[f"cumulative_{name}"]
        ax.plot(cumulative, c=line.get_color(), lw=2, label=f"{label}, cumulative")
    if len(alarms := history.index[history["drift"]]):
        upright = ax.get_xaxis_transform()
        ax.vlines(alarms, 0, 1, "tab:red", "--", label="drift alarm", transform=upright)
    ax.set(xlabel="batch", ylabel=", ".join(labels))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    return ax
