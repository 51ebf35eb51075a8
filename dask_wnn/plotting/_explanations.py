"""What a model relies on, overall and for one row."""

from numbers import Real
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.sparse import csr_array, issparse
from sklearn.base import is_classifier

from .._data.containers import as_features, take_rows, to_external
from .._data.partitions import is_lazy
from ._common import NETWORK, axes_or_new, fitted_attribute

_UP, _DOWN, _REST = "tab:red", "tab:blue", "silver"
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
_WIDTH, _BAR = 7.0, 0.3  # Inches.


def _largest(sizes: np.ndarray, n_features: int) -> np.ndarray:
    if n_features < 1:
        raise ValueError(f"n_features must be at least 1; got {n_features!r}.")
    return np.argsort(-sizes, kind="stable")[:n_features]


def _name(model: Any, column: int) -> str:
    label = model._schema.labels[column]
    return label if isinstance(label, str) else f"column {label}"


def _name_bars(ax: Axes, names: list[str]) -> None:
    names = [name if len(name) <= 48 else f"{name[:47]}…" for name in names]
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)


def plot_importances(
    model: Any, n_features: int = 15, *, ax: Axes | None = None
) -> Axes:
    """Plot the largest of a model's ``feature_importances_``.

    Parameters
    ----------
    model : WNNClassifier or WNNRegressor
        A fitted model.
    n_features : int, default=15
        How many columns to show, at most.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dask_wnn import WNNRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = plot_importances(WNNRegressor(n_members=1, random_state=0).fit(X, y), 2)
    >>> sorted(label.get_text() for label in ax.get_yticklabels())
    ['bmi', 's5']
    """
    shares = fitted_attribute(model, "feature_importances_", NETWORK)
    shown = _largest(shares, n_features)
    ax = axes_or_new(ax, (_WIDTH, 1 + _BAR * len(shown)))
    ax.bar_label(ax.barh(range(len(shown)), shares[shown]), fmt="{:.1%}", padding=3)
    _name_bars(ax, [_name(model, j) for j in shown])
    ax.xaxis.set_major_formatter("{x:.1%}" if shares.max() < 0.05 else "{x:.0%}")
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], nbins=5))
    ax.margins(x=0.1)
    note = f" ({len(shown)} of {len(shares):,} columns)" * (len(shown) < len(shares))
    ax.set_xlabel(f"share of importance{note}")
    return ax


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _describe(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(int(value)) if value % 1 == 0 else _number(float(value))  # type: ignore[call-overload]
    return shorten(str(value).removesuffix(" 00:00:00"), 100)


def _values(model: Any, row: Any) -> Any:
    """Give a row's own values, in the order of the model's columns."""
    if issparse(row):
        return csr_array(row).toarray()[0]
    if isinstance(row, pd.DataFrame):
        names = model._schema.names
        by_name = names is not None and isinstance(row.columns[0], str)
        return (
            (row.reindex(columns=names) if by_name else row)
            .astype(object)
            .iloc[0]
            .array
        )
    return row[0].tolist()


def plot_contributions(
    model: Any,
    X: Any,
    row: int = 0,
    *,
    output: Any = None,
    n_features: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot how one row's columns lead from the baseline to its prediction.

    Parameters
    ----------
    model : WNNClassifier or WNNRegressor
        A fitted model.
    X : table of shape (n_samples, n_features)
        Rows in memory.
    row : int, default=0
        The position of the row to explain.
    output : class, name, quantile or int, optional
        What to explain, as in ``explain``.
    n_features : int, default=10
        How many columns get a bar of their own, at most. The others share one.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dask_wnn import WNNRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = WNNRegressor(n_members=1, random_state=0).fit(X, y)
    >>> plot_contributions(model, X, 5, n_features=3).get_yticklabels()[-1].get_text()
    '7 other columns'
    """
    explain = fitted_attribute(model, "explain", NETWORK)
    if is_lazy(X):
        raise TypeError("This plot needs rows in memory, such as X.head().")
    one = to_external(take_rows(as_features(X), np.array([row])))
    found = explain(one, output)
    *_, baseline = parts = (found.toarray() if issparse(found) else found.to_numpy())[0]
    parts, values = parts[:-1], _values(model, one)
    shown = _largest(np.abs(parts), n_features)
    names = [f"{_name(model, j)} = {_describe(values[j])}" for j in shown]
    steps, colours = parts[shown], [_UP if part > 0 else _DOWN for part in parts[shown]]
    if n_others := len(parts) - len(shown):
        names.append(f"{n_others:,} other column{'s' * (n_others > 1)}")
        steps, colours = np.append(steps, parts.sum() - steps.sum()), [*colours, _REST]

    ax = axes_or_new(ax, (_WIDTH, 1.4 + _BAR * len(steps)))
    ends = baseline + steps.cumsum()
    bars = ax.barh(range(len(steps)), steps, 0.7, ends - steps, color=colours)
    labels = [f"{'−' if step < 0 else '+'}{_number(abs(step))}" for step in steps]
    ax.bar_label(bars, labels, padding=3, fontsize="small", bbox=_BACKING)
    for at, style, name in (baseline, ":", "baseline"), (ends[-1], "-", "this row"):
        ax.axvline(
            at, c="grey", ls=style, lw=1, zorder=0, label=f"{name}: {_number(at)}"
        )
    _name_bars(ax, names)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.set_xlabel(_margin_label(model, output), parse_math=False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _margin_label(model: Any, output: Any) -> str:
    target = model._model.encoder.target
    if is_classifier(model):
        label = model.classes_[-1] if output is None else output
        return f"{'logit' if target.loss == 'softmax' else 'log odds'} of {label}"
    kind = "logarithm of the prediction" if target.loss == "tweedie" else "prediction"
    return kind if output is None else f"{kind} ({output})"
