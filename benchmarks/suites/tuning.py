"""What each parameter is worth: one change at a time from the defaults.

Each error and fit time is divided by that of the defaults on the same splits of the
tabular sets, and the ratios are combined by their geometric mean.
"""

from itertools import product

import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..harness.datasets import load_split
from ..harness.metrics import geometric_mean, held_out_error
from ..harness.models import load_kernels, wnn
from ..harness.processes import on_each_core
from ..harness.tables import write_table
from ..harness.timing import seconds
from .accuracy import CLASSIFICATION, REGRESSION

FACTORS = {
    "weight_decay": (0, 0.25, 4),
    "learning_rate_init": (0.25, 0.5, 2),
    "max_iter": (0.25, 3),
}
VALUES = {
    "hidden_layer_sizes": [(128,), (32, 32), (256, 128), (128, 64, 64)],
    "n_ramps": [0, 8],
    "activation": ["morlet", "gaussian", "tanh"],
    "dropout": [0.1],
    "early_stopping": [True, False],
    "learning_rate": ["constant"],
    "skip_connection": [False],
    "scaling": [None],
}


def run(settings):
    names = settings.pick(CLASSIFICATION + REGRESSION, CLASSIFICATION[:1])
    jobs = product([settings], names, range(settings.pick(2, 1)))
    results = pd.concat(on_each_core(try_changes, list(jobs)))
    means = results.groupby(["change", "data"], sort=False).mean()
    ratios = means.drop(index="none", level=0) / means.loc["none"]
    rows = [
        {
            "change": change,
            "error": geometric_mean(group["error"]),
            "on its best set": group["error"].min(),
            "on its worst set": group["error"].max(),
            "fit time": geometric_mean(group["seconds"]),
        }
        for change, group in ratios.groupby("change", sort=False)
    ]
    write_table(settings, "tuning", rows)


def try_changes(settings, name, number):
    def measure(change, model):
        time = seconds(model.fit, split.X_train, split.y_train)
        error = held_out_error(model, split)
        return {"change": change, "data": name, "error": error, "seconds": time}

    split = load_split(settings, name, number)
    default = wnn(split.y_train)
    load_kernels()
    rows = [measure("none", default)]
    return pd.DataFrame(rows + [measure(*change) for change in changes(default)])


def changes(default):
    """Yield a label and an estimator for each change from a fitted default."""
    for name, factors in FACTORS.items():
        automatic = getattr(default, f"{name}_")
        for factor in factors:
            value = type(automatic)(automatic * factor)
            yield f"`{name}` × {factor}", clone(default).set_params(**{name: value})
    for name, values in VALUES.items():
        for value in values:
            model = clone(default).set_params(**{name: value})
            if name == "scaling":
                model = make_pipeline(StandardScaler(), model)
            yield f"`{name}={value!r}`", model
