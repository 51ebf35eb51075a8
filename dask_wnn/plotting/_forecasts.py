"""Predictions over time, with their bands."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from sklearn.base import is_regressor

from .._data.containers import as_features, to_external
from .._data.partitions import is_lazy
from .._model.metrics import RegressionTally
from ._common import axes_or_new

_COLOUR = "tab:blue"


def _times(model: Any, X: Any, time: Any) -> pd.Index:
    """Give each row's place on the horizontal axis, under the axis's name."""
    if np.ndim(time) == 1:
        return pd.Index(time)
    if not isinstance(X, pd.DataFrame):
        return pd.RangeIndex(X.shape[0]) if time is None else pd.Index(X[:, time])
    schema = model._schema
    dates = [schema.labels[j] for j, kind in enumerate(schema.kinds) if kind == "date"]
    if time is None and not dates:
        return X.index
    time = dates[0] if time is None else time
    return pd.Index(pd.to_datetime(X[time]) if time in dates else X[time])


def plot_forecast(
    model: Any, X: Any, y: Any = None, *, time: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot one series' predictions, the bands between quantiles, and the true values.

    Quantiles pair up from the outside in, and one left over is drawn as a line.

    Parameters
    ----------
    model : WNNRegressor
        A model of one target. With a list of quantiles it has bands.
    X : table of shape (n_samples, n_features)
        Rows in memory, in any order.
    y : array of shape (n_samples,), optional
        The true values, or NaN where they are not known yet. The legend then gives the
        share of them that each band holds.
    time : column label or array of shape (n_samples,), optional
        The horizontal axis. The default is X's first date column, or else its index.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import pandas as pd
    >>> from dask_wnn import WNNRegressor
    >>> X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300)})
    >>> model = WNNRegressor((8,), loss="quantile", quantile=[0.1, 0.5, 0.9])
    >>> ax = plot_forecast(model.fit(X, X["day"].dt.day_of_week), X[-30:])
    >>> ax.get_legend_handles_labels()[1]
    ['10% to 90%', 'median']
    """
    if not (is_regressor(model) and hasattr(type(model), "explain")):
        raise TypeError(
            f"This plot needs a WNNRegressor, not a {type(model).__name__}."
        )
    if is_lazy(X) or is_lazy(y):
        raise TypeError("This plot needs rows in memory; call compute() on them.")
    predicted, target = model.predict(X), model._model.encoder.target
    if target.n_columns > 1:
        raise ValueError(f"This plot shows one target, not {target.n_columns}.")
    times = _times(model, to_external(as_features(X)), time)
    truth = np.full(len(times), np.nan) if y is None else np.asarray(y, float).ravel()
    if not len(times) == len(truth) == len(predicted):
        raise ValueError(
            f"y and time must have a value for each of {len(predicted)} rows."
        )
    order, levels = times.argsort(), sorted(target.quantiles)
    times, truth, known = times[order], truth[order], np.isfinite(truth[order])
    curves = np.sort(predicted.reshape(len(times), -1)[order], axis=1)

    ax = axes_or_new(ax, (10, 4))
    for i in range(len(levels) // 2):
        band, ends = curves[:, [i, -1 - i]], (levels[i], levels[-1 - i])
        label = f"{100 * ends[0]:g}% to {100 * ends[1]:g}%"
        if known.any():
            tally = RegressionTally.of(truth[known], band[known], None, ends)
            label += f" (holds {tally.values()[-1]:.0%})"
        ax.fill_between(times, *band.T, color=_COLOUR, alpha=0.25, lw=0, label=label)
    if curves.shape[1] % 2:
        level = levels[len(levels) // 2] if levels else None
        names = {None: "prediction", 0.5: "median"}
        label = names.get(level) or f"{100 * (level or 0):g}% quantile"
        ax.plot(times, curves[:, curves.shape[1] // 2], c=_COLOUR, lw=1, label=label)
    if known.any():
        ax.plot(times, truth, ".", c="black", ms=4, label="observed")
    if isinstance(times, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(times.tz))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, times.tz))
    for label_axis, owner in (ax.set_xlabel, times), (ax.set_ylabel, y):
        label_axis(getattr(owner, "name", None) or "", parse_math=False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
