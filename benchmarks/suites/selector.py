"""TStatisticSelector's fit beside SelectKBest(f_classif), on one core.

The data is synthetic, with the shape and class balance of OVA_Uterus.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, f_classif

from dask_wnn import TStatisticSelector

from ..harness.processes import isolated
from ..harness.tables import duration, write_table
from ..harness.timing import best_seconds


def run(settings):
    write_table(settings, "selector", isolated(measure, settings, cores=1))


def measure(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=settings.pick((1545, 10_936), (200, 500)))
    y = rng.random(len(X)) < 0.08
    inputs = {
        "float64 array": X,
        "float32 array": X.astype(np.float32),
        "DataFrame": pd.DataFrame(X).add_prefix("gene "),
    }
    selectors = {
        "TStatisticSelector": TStatisticSelector(k=100),
        "SelectKBest": SelectKBest(f_classif, k=100),
    }
    rows = []
    for kind, data in inputs.items():
        fits = {name: partial(s.fit, data, y) for name, s in selectors.items()}
        times = best_seconds(fits, repeats=3)
        lead = times["SelectKBest"] / times["TStatisticSelector"]
        rows.append(
            {"input": kind, "shape": "{:,} × {:,}".format(*X.shape)}
            | {name: duration(seconds) for name, seconds in times.items()}
            | {"speed-up": lead}
        )
    return rows
