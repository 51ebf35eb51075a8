"""Forecast a shop's daily sales with a 90% band, from a raw date column.

    python forecast_intervals.py [forecast.png]

The sales are simulated: they grow, follow the week and the year, and rise with a
promotion. Both models learn from four years, and are tested on the next half year.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss

from dask_wnn import WNNRegressor

LEVELS = [0.05, 0.5, 0.95]


def simulate_sales():
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", "2025-06-30")
    promotion = rng.random(len(days)) < 0.1
    level = 200 + 0.04 * np.arange(len(days))
    level += 40 * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365)
    level *= np.array([0.9, 0.85, 0.9, 1, 1.2, 1.4, 0.75])[days.day_of_week]
    level *= np.where(promotion, 1.3, 1)
    sales = rng.poisson(level * rng.lognormal(0, 0.08, len(days)))
    X = pd.DataFrame({"date": days, "promotion": promotion})
    return X, pd.Series(sales, name="sales")


def boosted_quantiles(X, y, X_later):
    """Boosting needs a model for each quantile, and the date spelled out as numbers."""

    def spell_out(X):
        date = X["date"].dt
        return np.c_[date.year, date.day_of_year, date.day_of_week, X["promotion"]]

    models = [HistGradientBoostingRegressor("quantile", quantile=q) for q in LEVELS]
    return np.array(
        [m.fit(spell_out(X), y).predict(spell_out(X_later)) for m in models]
    ).T


def score(y, bounds):
    losses = [mean_pinball_loss(y, bounds[:, i], alpha=q) for i, q in enumerate(LEVELS)]
    inside = y.between(bounds[:, 0], bounds[:, -1])
    return {"pinball loss": np.mean(losses), "inside the band": inside.mean()}


def main(picture=None):
    X, y = simulate_sales()
    past = X["date"] < "2025"
    model = WNNRegressor(loss="quantile", quantile=LEVELS, random_state=0)
    model.fit(X[past], y[past])

    if picture:
        from dask_wnn.plotting import plot_forecast

        plot_forecast(model, X[~past], y[~past]).figure.savefig(picture)
    forecasts = {
        "WNNRegressor": model.predict(X[~past]),
        "HistGradientBoostingRegressor": boosted_quantiles(X[past], y[past], X[~past]),
    }
    scores = {name: score(y[~past], bounds) for name, bounds in forecasts.items()}
    print(pd.DataFrame(scores).T.round(3))
    return scores


if __name__ == "__main__":
    main(*sys.argv[1:])
