"""Plots of models, predictions and streams. They need ``dask_wnn[plot]``."""

from ._ensembles import plot_error_correlations
from ._explanations import plot_contributions, plot_importances
from ._forecasts import plot_forecast
from ._networks import plot_loss_curves, plot_wavelets
from ._streams import plot_stream_metrics

__all__ = [
    "plot_contributions",
    "plot_error_correlations",
    "plot_forecast",
    "plot_importances",
    "plot_loss_curves",
    "plot_stream_metrics",
    "plot_wavelets",
]
