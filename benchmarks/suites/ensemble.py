"""Which to choose: the default blend, an ensemble, or scikit-learn's bagged MLPs.

Each model is fitted on one core, on a stratified 80:20 split of each table. Error is
the percentage of wrong test labels. Ratios are geometric means over the tables, and
times are summed over them. The bag has five MLPs, on standardised features.
"""

from functools import partial
from itertools import product

import pandas as pd
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier
from sklearn.metrics import log_loss

from dask_wnn import ReorderingEnsembleClassifier, WNNClassifier

from ..harness.datasets import load_split
from ..harness.metrics import geometric_mean, held_out_error
from ..harness.models import load_kernels, mlp, prepared, wnn
from ..harness.processes import on_each_core
from ..harness.tables import write_table
from ..harness.timing import seconds

TABLES = ["letter", "magic", "pendigits", "satimage", "spambase", "phoneme"]
BLEND = "default `WNNClassifier`"
Ensemble = partial(ReorderingEnsembleClassifier, random_state=0)
MODELS = {
    BLEND: wnn,
    "default ensemble": lambda y: Ensemble(),
    'ensemble, `sampling="partition"`': lambda y: Ensemble(sampling="partition"),
    "ensemble of two networks and extra trees": lambda y: Ensemble(
        [WNNClassifier(), WNNClassifier(preset="wide"), ExtraTreesClassifier()]
    ),
    "bagged MLPs": lambda y: prepared(y, BaggingClassifier(mlp(y), 5, random_state=0)),
}


def run(settings):
    jobs = product([settings], settings.pick(TABLES, TABLES[-1:]), MODELS)
    results = pd.DataFrame(on_each_core(evaluate, [*jobs])).set_index(["model", "data"])
    rows = []
    for model in MODELS:
        own = results.loc[model]
        ratios = own / results.loc[BLEND]
        rows.append(
            {"model": model}
            | {f"{name}, % wrong": error for name, error in own["error"].items()}
            | {
                f"{measure}, relative to the first": geometric_mean(ratios[measure])
                for measure in ("error", "log loss")
            }
            | {"fit, s": own["seconds"].sum()}
        )
    write_table(settings, "ensemble", rows)


def evaluate(settings, name, model_name):
    split = load_split(settings, name)
    model = MODELS[model_name](split.y_train)
    load_kernels()
    return {
        "model": model_name,
        "data": name,
        "seconds": seconds(model.fit, split.X_train, split.y_train),
        "error": held_out_error(model, split),
        "log loss": log_loss(split.y_test, model.predict_proba(split.X_test)),
    }
