"""What training many replicas costs in test error, however the rows are laid out.

Each fit is one network with default parameters, but for an equal, reduced ``max_iter``
on the two large sets. Each error is divided by that of one replica on rows in file
order. All sets but covertype are noisy, so their errors are means over three splits
and seeds. A generated table of 8 million rows shows the cost of hundreds of replicas.
"""

import dask
import dask.array as da
import numpy as np
import pandas as pd

from ..harness.datasets import load_split
from ..harness.metrics import error, held_out_error, ratio
from ..harness.models import wnn
from ..harness.processes import on_each_core
from ..harness.synthetic import table
from ..harness.tables import write_table

# Parameters and number of splits, by data set.
DATA_SETS = {
    "covertype": ({"max_iter": 10}, 1),
    "mnist": ({"max_iter": 10}, 3),
    "letter": ({}, 3),
    "california_housing": ({}, 3),
}
# Replicas, row order and chunks. The first layout is the baseline.
LAYOUTS = [
    (1, "file", 4),
    ("auto", "file", 64),
    ("auto", "sorted", 1000),
    (8, "file", 64),
    (8, "sorted", 4),
    (32, "file", 1000),
    (32, "sorted", 64),
]


def run(settings):
    names = settings.pick(list(DATA_SETS), ["covertype"])
    layouts = settings.pick(LAYOUTS, LAYOUTS[:2] + LAYOUTS[4:5])
    jobs = [
        (settings, name, layout, seed)
        for name in names
        for layout in layouts
        for seed in range(DATA_SETS[name][1])
    ]
    results = pd.DataFrame(on_each_core(evaluate, jobs))
    case = [column for column in results if column != "error"]
    means = results.groupby(case, sort=False, as_index=False).mean()
    baselines = means.groupby("data")["error"].first()
    rows = means.to_dict("records")
    for row in rows:
        row["relative to one replica"] = ratio(row["error"], baselines[row["data"]])
    write_table(settings, "replicas", rows)

    counts = settings.pick([1, 64, 256], [1, 4])
    errors = on_each_core(evaluate_many, [(settings, count) for count in counts])
    rows = [
        {"replicas": count, "RMSE": found, "relative to one replica": found / errors[0]}
        for count, found in zip(counts, errors, strict=True)
    ]
    write_table(settings, "replicas-many", rows)


def evaluate_many(settings, n_replicas):
    X, y = table(settings.pick(8_000_000, 4000), 17)
    model = wnn(y, n_members=1, n_replicas=n_replicas).fit(X, y)
    X, y = table(100_000, 17, seed=1)
    return float(error(y, model.predict(X)))


def evaluate(settings, name, layout, seed):
    replicas, order, chunks = layout
    split = load_split(settings, name, seed, file_order=True)
    split = split._replace(X_test=np.asarray(split.X_test))
    X, y = np.asarray(split.X_train), split.y_train
    if order == "sorted":
        rows = np.argsort(y, kind="stable")
        X, y = X[rows], y[rows]
    lengths = tuple(len(part) for part in np.array_split(y, chunks))
    model = wnn(y, seed, n_members=1, n_replicas=replicas, **DATA_SETS[name][0])
    with dask.config.set(scheduler="synchronous"):
        model.fit(da.from_array(X, (lengths, -1)), da.from_array(y, (lengths,)))
    return {
        "data": name,
        "n_replicas": replicas,
        "replicas used": int(model.n_replicas_),
        "row order": order,
        "chunks": chunks,
        "error": held_out_error(model, split),
    }
