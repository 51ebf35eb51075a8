"""Quantile, Poisson and Tweedie losses beside boosted trees, and explanations' time.

Every library has its default parameters but for the loss. LightGBM fits one model for
each of the 5%, 50% and 95% quantiles, and its three predictions are sorted. The pinball
loss is the mean over the three, and coverage is the share of the test rows between the
outer two. The peers get categories as such, and dates as seconds and calendar columns.
"""

import time

import numpy as np
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from dask_wnn import WNNRegressor

from ..harness.metrics import geometric_mean
from ..harness.raw_tables import for_trees, load_raw
from ..harness.tables import duration, write_table
from ..harness.timing import best_seconds

LEVELS = [0.05, 0.5, 0.95]
QUANTILE_TABLES = [
    *(f"everyday/{name}" for name in ("ames", "births", "check_times", "diamonds")),
    *(f"everyday/{name}" for name in ("doctor_visits", "hotel_rates", "wages")),
    *("bike_hourly", "california_housing", "cpu_act", "elevators", "kin8nm"),
]
POWERS = {
    "everyday/doctor_visits": 1,
    "hard/visits_new_people": 1,
    "hard/costs_new_people": 1.5,
}


def run(settings):
    rows = [
        {"table": name.split("/")[-1]} | quantiles(load_raw(settings, name))
        for name in settings.pick(QUANTILE_TABLES, QUANTILE_TABLES[:2])
    ]
    column = "relative to LightGBM"
    mean = {"table": "geometric mean", column: geometric_mean(r[column] for r in rows)}
    write_table(settings, "losses-quantiles", [*rows, mean])
    rows = [
        {"table": name.split("/")[-1]}
        | deviances(load_raw(settings, name), power, settings)
        for name, power in POWERS.items()
    ]
    write_table(settings, "losses-deviances", rows)
    write_table(settings, "losses-explanations", explanations(settings))


def predicted(models, X_train, y_train, X_test):
    """Give the models' predictions side by side, and the CPU seconds of their fits."""
    start = time.process_time()
    fitted = [model.fit(X_train, y_train) for model in models]
    seconds = time.process_time() - start
    return np.column_stack([model.predict(X_test) for model in fitted]), seconds


def pinball(y, bounds):
    pairs = zip(bounds.T, LEVELS, strict=True)
    return float(np.mean([mean_pinball_loss(y, b, alpha=level) for b, level in pairs]))


def coverage(y, bounds):
    return f"{np.mean((bounds[:, 0] <= y) & (y <= bounds[:, -1])):.1%}"


def quantiles(split):
    X_train, X_test, y_train, y = split
    model = WNNRegressor(loss="quantile", quantile=LEVELS, random_state=0)
    ours, _ = predicted([model], X_train, y_train, X_test)
    peers = [LGBMRegressor(objective="quantile", alpha=a, verbose=-1) for a in LEVELS]
    X_train, X_test, _, _ = for_trees(split)
    theirs = np.sort(predicted(peers, X_train, y_train, X_test)[0], axis=1)
    return {
        "pinball loss": pinball(y, ours),
        "LightGBM's": pinball(y, theirs),
        "relative to LightGBM": pinball(y, ours) / pinball(y, theirs),
        "coverage": coverage(y, ours),
        "LightGBM's coverage": coverage(y, theirs),
    }


def deviances(split, power, settings):
    loss = "poisson" if power == 1 else "tweedie"
    trees = for_trees(split)[:2]
    contenders = {
        "dask_wnn": (WNNRegressor(loss=loss, random_state=0), split[:2]),
        "LightGBM": (LGBMRegressor(objective=loss, verbose=-1), trees),
        "CatBoost": (
            CatBoostRegressor(
                iterations=settings.pick(None, 10),
                loss_function="Poisson"
                if power == 1
                else f"Tweedie:variance_power={power}",
                cat_features=trees[0].select_dtypes("category").columns.tolist(),
                verbose=0,
                allow_writing_files=False,
            ),
            trees,
        ),
    }
    scores, times = {"loss": loss}, {}
    for name, (model, (X_train, X_test)) in contenders.items():
        means, times[f"{name}, CPU s"] = predicted(
            [model], X_train, split.y_train, X_test
        )
        scores[name] = mean_tweedie_deviance(split.y_test, means, power=power)
    return scores | times


def explanations(settings):
    n_rows = settings.pick(1000, 20)
    X, y = make_friedman1(10 * n_rows, 30, noise=1, random_state=0)
    models = {
        n: WNNRegressor(n_members=n, random_state=0).fit(X, y) for n in (1, "auto")
    }
    calls = {n: lambda m=model: m.explain(X[:n_rows]) for n, model in models.items()}
    return [
        {"rows × columns": f"{n_rows:,} × 30", "networks": models[n].n_members_}
        | {"explain": duration(seconds)}
        for n, seconds in best_seconds(calls, repeats=2).items()
    ]
