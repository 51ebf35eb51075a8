"""An ensemble's members."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ._common import axes_or_new, fitted_attribute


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
    matrix = fitted_attribute(
        ensemble, "error_correlations_", "a ReorderingEnsembleClassifier"
    )
    if np.isnan(matrix).any():
        raise ValueError(
            "This ensemble held no rows out, so its errors are unknown; fit it with "
            "X_val or a validation_fraction above 0."
        )
    ax, kept = axes_or_new(ax), ensemble.selected_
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
