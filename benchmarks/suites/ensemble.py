"""The default ensemble against one network, boosting, bagging and dask-ml's voting.

Error is the percentage of wrong test labels, averaged over the splits; ratios are
combined over data sets by their geometric mean. Every fit has one core, except on the
cluster. Bagging is slow, so it runs on the first split only, and is compared there.
"""

from functools import partial
from itertools import product

import dask.array as da
import numpy as np
import pandas as pd
from dask_ml.ensemble import BlockwiseVotingClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.preprocessing import StandardScaler

from dask_wnn import ReorderingEnsembleClassifier
from dask_wnn._ensemble.combining import COMBINERS
from dask_wnn._ensemble.members import N_MEMBERS

from ..harness.clusters import local_cluster
from ..harness.datasets import Split, load_split
from ..harness.metrics import geometric_mean, held_out_error, ratio
from ..harness.models import load_kernels, mlp, prepared, wnn, wnn_for_passes
from ..harness.processes import isolated, on_each_core
from ..harness.synthetic import table
from ..harness.tables import at_least, at_most, write_table
from ..harness.timing import best_seconds, seconds
from .accuracy import CLASSIFICATION, MODELS

Ensemble = partial(ReorderingEnsembleClassifier, random_state=0)
OURS, SINGLE, EVERYONE = "ensemble", "one network", "all members"
CONTENDERS = {
    "bagging": lambda y: prepared(
        y, BaggingClassifier(mlp(y), N_MEMBERS, random_state=0)
    ),
    OURS: lambda y: Ensemble(),
    "partition": lambda y: Ensemble(sampling="partition"),
    SINGLE: wnn,
    "boosting": MODELS["boosting"],
}


def run(settings):
    names = settings.pick(CLASSIFICATION, CLASSIFICATION[:1])
    splits = range(settings.pick(3, 1))
    # The slowest first, so that the cores end together.
    jobs = [("mnist", OURS, 0), *product(names, ["bagging"], [0])]
    jobs += product(names, [OURS, "partition", SINGLE, "boosting"], splits)
    results = pd.DataFrame(on_each_core(evaluate, [(settings, *job) for job in jobs]))
    means = results.groupby(["model", "data"]).mean()
    errors, ours = means["error"].unstack("model").loc[names], means.loc[OURS]
    first = results[results["split"] == 0].set_index(["model", "data"])
    tables = {
        "accuracy": accuracy_rows(errors),
        "selection": selection_rows(ours),
        "combiners": [
            {"combiner": name, "error over the mean's": over(ours, name, "mean", names)}
            for name in COMBINERS
        ],
        "bagging": bagging_rows(first, names),
        "summary": summary_rows(errors, ours, first, names),
        "sorted": isolated(sorted_partitions, settings),
        "growth": [
            row
            for rows in on_each_core(growth, [(settings, size) for size in BASE])
            for row in rows
        ],
    }
    for name, rows in tables.items():
        write_table(settings, f"ensemble-{name}", rows)


def evaluate(settings, name, contender, number):
    split = load_split(settings, name, number)
    model = CONTENDERS[contender](split.y_train)
    load_kernels()
    time = seconds(model.fit, split.X_train, split.y_train)
    row = {"data": name, "model": contender, "split": number, "seconds": time}
    row["error"] = held_out_error(model, split)
    if contender == OURS:
        row |= against_everyone(model, split, row["error"])
        for combiner in COMBINERS:
            row[combiner] = held_out_error(model.set_params(combiner=combiner), split)
    return row


def against_everyone(model, split, error):
    """Compare with the same ensemble without selection, if that is another model."""
    n_dropped = np.count_nonzero(~model.selected_)
    if not n_dropped:
        return {"dropped": 0, EVERYONE: error, "saved": 0.0}
    everyone = Ensemble(threshold=None).fit(split.X_train, split.y_train)
    times = best_seconds(
        {
            OURS: partial(model.predict, split.X_test),
            EVERYONE: partial(everyone.predict, split.X_test),
        }
    )
    saved = 100 * (1 - times[OURS] / times[EVERYONE])
    error = held_out_error(everyone, split)
    return {"dropped": n_dropped, EVERYONE: error, "saved": saved}


def over(figures, column, other, names):
    return geometric_mean(ratio(*figures.loc[name, [column, other]]) for name in names)


def accuracy_rows(errors):
    def ratios(names):
        peers = SINGLE, "boosting", "partition"
        return {f"over {peer}": over(errors, OURS, peer, names) for peer in peers}

    shown = errors[[OURS, SINGLE, "boosting", "partition"]]
    rows = [{"data": name, **row, **ratios([name])} for name, row in shown.iterrows()]
    return [*rows, {"data": "geometric mean", **ratios(errors.index)}]


def selection_rows(ours):
    columns = {
        "dropped": f"dropped, of {N_MEMBERS}",
        "error": "error",
        EVERYONE: f"error of {EVERYONE}",
        "saved": "prediction time saved, %",
    }
    return ours[[*columns]].rename(columns=columns).reset_index().to_dict("records")


def bagging_rows(first, names):
    return [
        {"data": name}
        | {
            f"{model}, {unit}": float(first.loc[(model, name), column])
            for column, unit in {"error": "error", "seconds": "s"}.items()
            for model in (OURS, "bagging")
        }
        for name in names
    ]


def summary_rows(errors, ours, first, names):
    def row(measure, value, judge, target):
        return {"measure": measure, "result": f"{value:.3f}", **judge(value, target)}

    times, firsts = (first[column].unstack("model") for column in ("seconds", "error"))
    speed_up = ratio(*times.loc[names, ["bagging", OURS]].sum())
    limits = {
        "one network's": (over(errors, OURS, SINGLE, names), 0.92),
        "boosting's": (over(errors, OURS, "boosting", names), 0.95),
        "bagged MLPs'": (over(firsts, OURS, "bagging", names), 1),
        "that of all members": (over(ours, "error", EVERYONE, names), 1.01),
    }
    return [
        *(row(f"error over {k}", v, at_most, top) for k, (v, top) in limits.items()),
        row("speed-up over bagged MLPs", speed_up, at_least, 5),
        row("MNIST accuracy, %", 100 - ours.loc["mnist", "error"], at_least, 98.6),
    ]


def sorted_partitions(settings):
    """Train on a cluster, on as many label-sorted partitions as there are members."""
    X, X_test, y, y_test = load_split(settings, "pendigits")
    scaler = StandardScaler().fit(X)  # For the MLPs; the networks do not need it.
    test = Split(None, scaler.transform(X_test), None, y_test)
    order, chunk = np.argsort(y, kind="stable"), -(-len(y) // N_MEMBERS)
    X_lazy = da.from_array(scaler.transform(X)[order], (chunk, -1))
    y_lazy = da.from_array(y[order], chunk)
    models = {
        "dask-ml's BlockwiseVotingClassifier of MLPs": BlockwiseVotingClassifier(
            mlp(y), classes=np.unique(y)
        ),
        "ensemble of MLPs, partition": Ensemble(mlp(y), sampling="partition"),
        "ensemble of networks, partition": Ensemble(sampling="partition"),
        "ensemble of networks, default": Ensemble(),
    }
    with local_cluster(workers=2):
        return [
            {
                "model": name,
                "fit, s": seconds(model.fit, X_lazy, y_lazy),
                "error": held_out_error(model, test),
            }
            for name, model in models.items()
        ]


BASE = {"rows": 20_000, "features": 32, "members": 4}


def growth(settings, size):
    """Time five passes while one size grows and the others stay at ``BASE``."""
    rows = []
    for factor in settings.pick((1, 4, 16), (1, 2)):
        sizes = BASE | {size: BASE[size] * factor}
        X, y = table(sizes["rows"], sizes["features"], classes=3)
        member = wnn_for_passes(y, 5, hidden_layer_sizes=(64,), batch_size=128)
        model = Ensemble(member, sizes["members"], threshold=None, refit=False)
        time = best_seconds({size: partial(model.fit, X, y)}, repeats=1)[size]
        rows.append({"growing": size, **sizes, "fit, s": time})
    return [row | {"over the first": row["fit, s"] / rows[0]["fit, s"]} for row in rows]
