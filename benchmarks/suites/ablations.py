"""What each technique of the default model is worth, by taking it out.

Errors are on a quarter of the training rows of the everyday tables that were used for
tuning, relative to the whole default's. A technique that has no parameter is taken out
by changing the library's presets or constants, within one process.
"""

from contextlib import ExitStack
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd

from dask_wnn._training import blending, defaults
from dask_wnn._training.presets import PRESETS

from ..harness.datasets import take
from ..harness.metrics import geometric_mean
from ..harness.models import wnn
from ..harness.processes import on_each_core
from ..harness.raw_tables import load_raw, scores
from ..harness.tables import write_table
from .everyday import is_unseen, list_tables


def presets(**changes):
    changed = {name: each._replace(**changes) for name, each in PRESETS.items()}
    return patch.dict(PRESETS, changed)


def equal_shares(evidence, *_):
    return np.full(len(evidence.outputs), 1 / len(evidence.outputs))


WITHOUT = {
    "nothing": ExitStack,
    "the blend: one network, no trials": lambda: patch.object(
        defaults, "n_members", lambda n_rows: 1
    ),
    "weights from held-out rows": lambda: patch.object(blending, "weigh", equal_shares),
    "calendar inputs": lambda: presets(calendar=False),
    "target statistics": lambda: presets(statistics=False),
    "ramps": lambda: presets(n_ramps=0),
    "the lasso penalties": lambda: presets(lasso=0, group_lasso=0),
    "the ridge penalty on vectors": lambda: presets(table_ridge=0),
    "wavelets: tanh throughout": lambda: presets(activation="tanh"),
}


def evaluate(settings, technique, name):
    X, _, y, _ = load_raw(settings, name)
    rows = np.random.default_rng(1).permutation(len(y))
    split = take(X, y, rows[len(y) // 4 :], rows[: len(y) // 4])
    with WITHOUT[technique]():
        model = wnn(y).fit(split.X_train, split.y_train)
    return {"without": technique, "table": name} | scores(model, split)


def run(settings):
    names = [n for n in list_tables(settings) if "everyday" in n and not is_unseen(n)]
    found = on_each_core(evaluate, list(product([settings], WITHOUT, names)))
    errors = pd.DataFrame(found).pivot(index="without", columns="table", values="error")
    ratios = (errors / errors.loc["nothing"]).loc[[*WITHOUT][1:]]
    rows = [
        {"without": technique, "error, relative": geometric_mean(row)}
        | {"least": row.min(), "most": row.max()}
        for technique, row in ratios.iterrows()
    ]
    write_table(settings, "ablations", rows)
