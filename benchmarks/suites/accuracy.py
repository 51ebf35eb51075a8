"""Test error with default parameters, against peers with theirs.

Error is the percentage of wrong labels, or the RMSE. We and the boosted trees get raw
frames; the other peers get imputed, one-hot and standardised features, and standardised
targets. Every fit has one core. Errors and times are means over the splits, and ratios
are combined over data sets by their geometric mean.
"""

from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..harness.datasets import BUNDLED, is_regression, load, load_split, take
from ..harness.metrics import geometric_mean, held_out_error, ratio
from ..harness.models import OURS, for_target, load_kernels, mlp, prepared, wnn
from ..harness.processes import on_each_core
from ..harness.tables import at_least, at_most, write_table
from ..harness.timing import seconds

CLASSIFICATION = ["phoneme", "letter", "pendigits", "spambase", "magic", "satimage"]
REGRESSION = ["california_housing", "cpu_act", "elevators", "kin8nm", "pol"]
REGRESSION += ["bike_hourly"]
AWKWARD = ["adult", "shuttle", "eeg_eye_state", "beijing_pm25"]
WIDE = ["basehock", "arcene", "tox_171", "prostate_ge"]
TANH, PIXEL_MLP = f"{OURS} with tanh", "MLP on pixels / 255"


def linear(y):
    if is_regression(y):
        return RidgeCV(np.logspace(-3, 5, 17))
    return LogisticRegressionCV(
        l1_ratios=(0,),
        scoring="neg_log_loss",
        max_iter=1000,
        use_legacy_attributes=False,
    )


MODELS = {
    OURS: wnn,
    TANH: lambda y: wnn(y, activation="tanh"),
    "MLP": lambda y: prepared(y, mlp(y)),
    PIXEL_MLP: lambda y: make_pipeline(
        FunctionTransformer(lambda X: X / np.float32(255)), mlp(y)
    ),
    "boosting": lambda y: for_target(
        y, HistGradientBoostingClassifier, HistGradientBoostingRegressor, random_state=0
    ),
    "LightGBM": lambda y: for_target(
        y, LGBMClassifier, LGBMRegressor, random_state=0, n_jobs=1, verbose=-1
    ),
    "k-NN": lambda y: prepared(
        y, for_target(y, KNeighborsClassifier, KNeighborsRegressor)
    ),
    "linear": lambda y: prepared(y, linear(y)),
}


def run(settings):
    def some(names):
        return settings.pick(names, names[:1])

    tabular = some(CLASSIFICATION) + some(REGRESSION)
    all_models = [OURS, TANH, "MLP", "boosting", "LightGBM", "k-NN"]
    # Data sets, models and splits; the slowest first, so that the cores end together.
    plan = [
        (["covertype", "flights_3m"], [OURS, "boosting"], 1),
        (["mnist"], [OURS, PIXEL_MLP], 1),
        (some(WIDE), [OURS, "linear"], 6),
        (some(AWKWARD), [OURS, "boosting"], 3),
        (tabular, all_models, 3),
        (BUNDLED, [OURS, "linear"], 15),
    ]
    jobs = [
        (settings, *job)
        for names, models, splits in plan
        for job in product(names, models, range(settings.pick(splits, 1)))
    ]
    results = pd.DataFrame(on_each_core(evaluate, jobs))
    means = results.groupby(["data", "model"]).mean()
    errors, losses, times = (means[column].unstack() for column in means)

    awkward, small = [*some(AWKWARD), "flights_3m"], [*BUNDLED, *some(WIDE)]
    tables = {
        "tabular": compare(errors, tabular, all_models, [TANH, "MLP", "boosting"]),
        "fit-seconds": compare(times, tabular, all_models, ["MLP"]),
        "log-loss": compare(losses, some(CLASSIFICATION), all_models, ["boosting"]),
        "awkward": compare(errors, awkward, [OURS, "boosting"], ["boosting"]),
        "small": compare(errors, small, [OURS, "linear"], ["linear"]),
        "large": large_sets(means),
        "summary": summary(errors, losses, times, tabular, awkward, small),
    }
    for name, rows in tables.items():
        write_table(settings, f"accuracy-{name}", rows)


def evaluate(settings, name, model_name, number):
    small = name in (*BUNDLED, *WIDE)
    split = (load_fold if small else load_split)(settings, name, number)
    model = MODELS[model_name](split.y_train)
    load_kernels()
    time = seconds(model.fit, split.X_train, split.y_train)
    loss = np.nan
    if name in CLASSIFICATION:
        probabilities = model.predict_proba(split.X_test)
        loss = log_loss(split.y_test, probabilities, labels=model.classes_)
    scores = {"error": held_out_error(model, split), "log loss": loss, "seconds": time}
    return {"data": name, "model": model_name, **scores}


def load_fold(settings, name, number):
    """One of the repeated folds: three-fold for the wide sets, else five-fold."""
    X, y = load(settings, name)
    folds = for_target(
        y,
        RepeatedStratifiedKFold,
        RepeatedKFold,
        n_splits=3 if name in WIDE else 5,
        random_state=0,
    )
    return take(X, y, *list(folds.split(X, y))[number])


def ratios(figures, names, peer):
    return [ratio(*figures.loc[name, [OURS, peer]]) for name in names]


def compare(figures, names, models, peers):
    """A row of figures for each data set, with ours over those of some peers."""
    over = {f"over {peer}": ratios(figures, names, peer) for peer in peers}
    rows = figures.loc[names, models].assign(**over).reset_index().to_dict("records")
    means = {column: geometric_mean(values) for column, values in over.items()}
    return [*rows, {"data": "geometric mean", **means}]


def large_sets(means):
    rows = means.loc[["mnist", "covertype", "flights_3m"], ["error", "seconds"]]
    return rows.rename(columns={"seconds": "fit, s"}).reset_index().to_dict("records")


def summary(errors, losses, times, tabular, awkward, small):
    def mean_over(peer, names):
        return geometric_mean(ratios(errors, names, peer))

    def total_over(figures, peer, names):
        return ratio(*figures.loc[names, [OURS, peer]].sum())

    classification = [name for name in tabular if name in CLASSIFICATION]
    limits = {
        "error over the MLP's": (mean_over("MLP", tabular), 0.78),
        "the same, worst set": (max(ratios(errors, tabular, "MLP")), 1.10),
        "error over boosting's": (mean_over("boosting", tabular), 0.87),
        "the same, classification": (mean_over("boosting", classification), 1),
        "mean log loss over boosting's": (
            total_over(losses, "boosting", classification),
            1,
        ),
        "total fit time over the MLP's": (total_over(times, "MLP", tabular), 1 / 6),
        "MNIST fit time over the MLP's": (
            total_over(times, PIXEL_MLP, ["mnist"]),
            1 / 3,
        ),
        "awkward sets and flights, worst error over boosting's": (
            max(ratios(errors, awkward, "boosting")),
            1.05,
        ),
        "small and wide sets, error over a linear model's": (
            mean_over("linear", small),
            1.05,
        ),
    }
    rows = [
        {"measure": measure, "result": value, **at_most(value, limit)}
        for measure, (value, limit) in limits.items()
    ]
    for name, floor in {"mnist": 98.3, "covertype": 96}.items():
        accuracy = 100 - errors.loc[name, OURS]
        cells = {"measure": f"{name} accuracy, %", "result": f"{accuracy:.2f}"}
        rows.append(cells | at_least(accuracy, floor))
    return rows + [
        {"measure": f"error over that of {peer}", "result": mean_over(peer, tabular)}
        for peer in ("LightGBM", "k-NN", TANH)
    ]
