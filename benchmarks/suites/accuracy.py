"""Clean, large and wide tables with default parameters, against peers with theirs.

Error is the percentage of wrong labels, or the RMSE. We and LightGBM get raw frames;
the MLP and the linear models get imputed, one-hot and standardised features, and
standardised targets. Every fit has one core. Time series are tested on their last
fifth, small and wide sets over folds, and the others on one random fifth. The defaults
were chosen on rows of most of these tables, so expect a smaller lead on new ones.
"""

from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold

from ..harness.datasets import BUNDLED, is_regression, load, load_split, take
from ..harness.metrics import geometric_mean, held_out_error, ratio
from ..harness.models import LONE, OURS, for_target, load_kernels, mlp, prepared, wnn
from ..harness.processes import on_each_core
from ..harness.tables import write_table
from ..harness.timing import cpu_seconds

CLASSIFICATION = ["phoneme", "letter", "pendigits", "spambase", "magic", "satimage"]
REGRESSION = ["california_housing", "cpu_act", "elevators", "kin8nm", "pol"]
REGRESSION += ["bike_hourly"]
TIME_SERIES = ["eeg_eye_state", "beijing_pm25"]
AWKWARD = ["adult", "shuttle", *TIME_SERIES]
WIDE = ["basehock", "arcene", "tox_171", "prostate_ge"]


def linear(y):
    if is_regression(y):
        return RidgeCV(np.logspace(-3, 5, 17))
    return LogisticRegressionCV(
        l1_ratios=(0,),
        scoring="neg_log_loss",
        max_iter=1000,
    )


MODELS = {
    OURS: wnn,
    LONE: lambda y: wnn(y, n_members=1),
    "MLP": lambda y: prepared(y, mlp(y)),
    "LightGBM": lambda y: for_target(
        y, LGBMClassifier, LGBMRegressor, random_state=0, n_jobs=1, verbose=-1
    ),
    "linear": lambda y: prepared(y, linear(y)),
}


def run(settings):
    # Data sets, models and splits; the slowest first, so that the cores end together.
    plan = {
        "large": (["flights_3m", "covertype", "mnist"], [OURS, LONE], 1),
        "tabular": (CLASSIFICATION + REGRESSION, [OURS, LONE, "MLP", "LightGBM"], 1),
        "awkward": (AWKWARD, [OURS, LONE, "LightGBM"], 1),
        "small": ([*WIDE, *BUNDLED], [OURS, LONE, "linear"], 3),
    }
    jobs = [
        (settings, *job)
        for names, models, splits in plan.values()
        for job in product(settings.pick(names, names[-1:]), models, range(splits))
    ]
    means = pd.DataFrame(on_each_core(evaluate, jobs)).groupby(["data", "model"]).mean()
    errors, times = (means[column].unstack() for column in means)
    for kind, (names, models, _) in plan.items():
        names = settings.pick(names, names[-1:])
        write_table(settings, f"accuracy-{kind}", compare(errors, times, names, models))
    rows = times.reindex(columns=[*MODELS]).reset_index().to_dict("records")
    write_table(settings, "accuracy-seconds", rows)


def evaluate(settings, name, model_name, number):
    if name in TIME_SERIES:
        X, y = load(settings, name)
        split = take(X, y, *np.split(np.arange(len(y)), [len(y) * 4 // 5]))
    else:
        small = name in (*BUNDLED, *WIDE)
        split = (load_fold if small else load_split)(settings, name, number)
    model = MODELS[model_name](split.y_train)
    load_kernels()
    time = cpu_seconds(model.fit, split.X_train, split.y_train)
    error = held_out_error(model, split)
    return {"data": name, "model": model_name, "error": error, "seconds": time}


def load_fold(settings, name, number):
    X, y = load(settings, name)
    folds = for_target(
        y, StratifiedKFold, KFold, n_splits=3, shuffle=True, random_state=0
    )
    return take(X, y, *list(folds.split(X, y))[number])


def compare(errors, times, names, models):
    """Each data set's errors, ours relative to the peers', and the times."""
    ratios = {
        f"relative to {peer}": [
            ratio(*errors.loc[name, [OURS, peer]]) for name in names
        ]
        for peer in models[2:]
    }
    rows = errors.loc[names, models].assign(**ratios).reset_index().to_dict("records")
    for label, mean in {"geometric mean": geometric_mean, "median": np.median}.items():
        rows += [{"data": label} | {k: mean(v) for k, v in ratios.items()}] * bool(
            ratios
        )
    return [*rows, {"data": "CPU seconds in all", **times.loc[names, models].sum()}]
