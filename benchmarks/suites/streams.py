"""Error, throughput, drift and latency on streams, beside river and scikit-learn.

Everyone has default parameters, and predicts each batch of 50 before learning it;
the first batch is not scored. All get the same numbers, with categories one-hot
encoded, in the container that they take: arrays, or dicts for river. The forest is
river's adaptive random forest. The MLP is scikit-learn's, and trains on the rows that
our window would choose; its features and regression targets are scaled by running
moments, which is not timed. "Last label" repeats the last label of the batch before.
"Short" is the same stream's first 3,000 rows. Our errors are means over three seeds,
and the peers have one.

The forest is slow, so its errors are kept in streams_forest.json; --slow-peers
runs it again. It is timed on each stream's first 1,500 rows, while its trees are still
small. Times are CPU times of one process, but for the latencies. Ours runs in a
streamz pipeline with all its metrics, and the peers in bare loops without any.

The drifts are synthetic: two classes with 5% of the labels wrong, whose rule changes
after 3,000 rows, over five seeds. A model has recovered when its error is within five
points of the worse model's final one. The defaults were chosen on the streams so
marked, and on other synthetic streams with these same rules.
"""

import copy
import json
import logging
from contextlib import ExitStack
from math import inf
from pathlib import Path
from time import perf_counter, process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
from river import forest
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor
from dask_wnn._online.config import _chosen
from dask_wnn._stream.window import WindowPolicy
from dask_wnn.streaming import SlidingWindowLearner

from ..harness.datasets import is_regression, load
from ..harness.metrics import error, geometric_mean, ratio
from ..harness.processes import on_each_core
from ..harness.tables import duration, write_table
from ..harness.timing import best_seconds

BATCH, SHORT, TIMED = 50, 3000, 1500
# The longest first, to share the cores evenly.
STREAMS = [
    *("beijing_pm25", "electricity", "bike_hourly", "gas_drift_conc"),
    *("noaa_weather", "air_quality_co", "gas_drift"),
]
HELD_OUT = "beijing_pm25", "gas_drift_conc", "noaa_weather"
DRIFTS = "labels swapped", "boundary moved", "other features", "features shifted"
DRIFT_AT, DRIFT_ROWS, DRIFT_SEEDS = 3000, 6000, range(5)
FOREST = Path(__file__).with_name("streams_forest.json")
ABLATIONS = {
    "nothing": {},
    "replay": {"_stream.window.WindowPolicy.reach": lambda *_: 0},
    "ramps": {"_online.defaults.RAMPS": 0},
    "the drift detector": {"_online.defaults.DRIFT_THRESHOLD": inf},
    "shrink and perturb at a drift": {"_online.defaults.SHRINK": 0},
    "the rate's fall within a batch": {"_online.defaults.FALL": 0},
    "the rate's fall until a drift": {"_online.defaults.SETTLED": 1},
    "a decay that follows the noise": {"_online.defaults.LEAST_NOISE": 1},
    "low momentum": {"_online.defaults.MOMENTUM": 0.9},
}

logging.getLogger("dask_wnn.streaming").setLevel(logging.ERROR)  # No drift alarms.


def run(settings):
    names = settings.pick(STREAMS, ["air_quality_co", "noaa_weather"])
    drifts = settings.pick(DRIFTS, DRIFTS[:1])
    stored = forest_errors(settings, [*names, *drifts])
    results = on_each_core(compare, [(settings, name, stored[name]) for name in names])
    write_table(settings, "stream-errors", error_rows(results))
    write_table(settings, "stream-throughput", throughput_rows(results))
    jobs = [(kind, stored[kind]) for kind in drifts]
    write_table(settings, "stream-recovery", on_each_core(recovery, jobs))
    write_table(settings, "stream-alarms", alarm_rows(settings))
    write_table(settings, "stream-ablations", ablation_rows(settings, names, drifts))
    write_table(settings, "stream-latency", latency_rows(settings))
    write_table(settings, "stream-speed", speed_rows(settings))


def numbers(settings, name):
    frame, y = load(settings, name)
    return np.ascontiguousarray(pd.get_dummies(frame), float), y


def forest_errors(settings, names):
    """Give the forest's errors on streams and drifts, running it only if need be."""
    stored = json.loads(FOREST.read_text()) if FOREST.exists() else {}
    if missing := [n for n in names if settings.slow_peers or n not in stored]:
        found = on_each_core(run_forest, [(settings, name) for name in missing])
        stored |= dict(zip(missing, found, strict=True))
        if not settings.quick:
            FOREST.write_text(json.dumps(stored) + "\n")
    return stored


def run_forest(settings, name):
    if name in DRIFTS:
        return error_curve(name, adaptive_forest).round(2).tolist()
    X, y = numbers(settings, name)
    return both_errors(y, adaptive_forest(cut(X, y))[0])


def both_errors(y, predictions):
    """Give the error on a whole stream, and on its start."""
    short = error(y[BATCH:SHORT], predictions[: SHORT - BATCH])
    return [error(y[BATCH:], predictions), short]


def cut(X, y, size=BATCH):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]


def pipeline(learner):
    """Give a source that feeds the learner, and the list of its results."""
    source = Stream()
    return source, source.wnn_learn(learner, on_error="raise").sink_to_list()


def ours(batches, seed=0):
    """Give the predictions for all but the first batch, and the CPU time."""
    WNN = WNNRegressor if is_regression(batches[0][1]) else WNNClassifier
    source, results = pipeline(SlidingWindowLearner(WNN(random_state=seed)))
    start = process_time()
    for batch in batches:
        source.emit(batch)
    seconds = process_time() - start
    return np.concatenate([result.predictions for result in results[1:]]), seconds


def adaptive_forest(batches):
    ARF = forest.ARFRegressor if is_regression(batches[0][1]) else forest.ARFClassifier
    model, predictions, seconds = ARF(seed=0), [], 0.0
    for number, (X, y) in enumerate(batches):
        records, labels = [dict(enumerate(row)) for row in X.tolist()], y.tolist()
        start = process_time()
        if number:
            predictions += map(model.predict_one, records)
        for record, label in zip(records, labels, strict=True):
            model.learn_one(record, label)
        seconds += process_time() - start
    return np.array(predictions), seconds


def mlp(X, y):
    regression, policy = is_regression(y), WindowPolicy("auto", None)
    model = (MLPRegressor if regression else MLPClassifier)(random_state=0)
    extra = {} if regression else {"classes": np.unique(y)}
    features, targets = StandardScaler(), StandardScaler()
    predictions, seconds = [], 0.0
    for number, first in enumerate(range(0, len(y), BATCH)):
        new = slice(first, first + BATCH)
        batch = features.partial_fit(X[new]).transform(X[new])
        if number:
            start = process_time()
            answer = model.predict(batch)
            seconds += process_time() - start
            if regression:
                answer = answer * targets.scale_ + targets.mean_
            predictions.append(answer)
        n_kept = min(first, policy.reach(len(batch), X.shape[1]))
        places, visits = policy.choose(n_kept, len(batch), number)
        rows = first - n_kept + places[visits]
        batch, labels = features.transform(X[rows]), y[rows]
        if regression:
            labels = (
                targets.partial_fit(y[new, None]).transform(labels[:, None]).ravel()
            )
        start = process_time()
        model.partial_fit(batch, labels, **(extra if number == 0 else {}))
        seconds += process_time() - start
    return np.concatenate(predictions), seconds


def last_label(batches):
    sizes = [len(y) for _, y in batches[1:]]
    return np.repeat([y[-1] for _, y in batches[:-1]], sizes)


def compare(settings, name, forest_error):
    X, y = numbers(settings, name)
    batches = cut(X, y)
    ours(batches[:3])  # Loads the kernels.
    seeds, (answers, seconds) = [ours(batches, seed) for seed in range(3)], mlp(X, y)
    errors = {
        "WNN": np.mean([both_errors(y, found) for found, _ in seeds], axis=0).tolist(),
        "forest": forest_error,
        "MLP": both_errors(y, answers),
        "last label": both_errors(y, last_label(batches)),
    }
    rates = {
        "WNN": len(y) / min(seconds for _, seconds in seeds),
        "forest": len(y[:TIMED]) / adaptive_forest(batches[: TIMED // BATCH])[1],
        "MLP": len(y) / seconds,
        "WNN on DataFrames": len(y) / ours(cut(*load(settings, name)))[1],
    }
    return name, "RMSE" if is_regression(y) else "% wrong", errors, rates


def error_rows(results):
    rows, columns = [], ["WNN relative to the forest", "the same, short"]
    for is_tuned, group in (True, "tuned on"), (False, "not tuned on"):
        part = [
            {"stream": name, "tuned on": is_tuned, "error": measure}
            | {who: whole for who, (whole, _) in errors.items()}
            | {
                column: ratio(errors["WNN"][i], errors["forest"][i])
                for i, column in enumerate(columns)
            }
            for name, measure, errors, _ in results
            if (name not in HELD_OUT) == is_tuned
        ]
        means = {key: geometric_mean(row[key] for row in part) for key in columns}
        rows += [*part, {"stream": f"geometric mean, {group}"} | means]
    return rows


def throughput_rows(results):
    rows = [{"rows a second": name} | rates for name, _, _, rates in results]
    means = {who: geometric_mean(row[who] for row in rows) for who in results[0][3]}
    rows.append({"rows a second": "geometric mean"} | means)
    for row in rows:
        for peer in "forest", "MLP":
            row[f"times the speed of the {peer}"] = row["WNN"] / row[peer]
    return rows


def drifting(kind, seed):
    """Make two classes, with 5% of labels wrong, whose rule changes at DRIFT_AT."""
    rng = np.random.default_rng(seed)
    X, late = rng.normal(size=(DRIFT_ROWS, 6)), np.arange(DRIFT_ROWS) >= DRIFT_AT
    before = X[:, 0] + np.sin(2 * X[:, 1]) > 0
    after = {
        "labels swapped": ~before,
        "boundary moved": X[:, 0] - np.sin(2 * X[:, 1]) > 0.5,
        "other features": X[:, 2] + np.abs(X[:, 3]) > 1,
        "features shifted": before,
    }[kind]
    if kind == "features shifted":
        X[late] = 3 * X[late] + 20
    return X, (np.where(late, after, before) ^ (rng.random(DRIFT_ROWS) < 0.05)) * 1


def error_curve(kind, learn):
    """Give the percentage wrong in each batch after the drift, over the seeds."""
    curves = []
    for X, y in (drifting(kind, seed) for seed in DRIFT_SEEDS):
        wrong = learn(cut(X, y))[0] != y[BATCH:]
        curves.append(100 * wrong[DRIFT_AT - BATCH :].reshape(-1, BATCH).mean(axis=1))
    return np.mean(curves, axis=0)


def recovery(kind, forest_curve):
    """Count the rows until the error is back within 5 points of the worse model's."""
    after = {"WNN": error_curve(kind, ours), "forest": np.array(forest_curve)}
    level = 5 + max(curve[-20:].mean() for curve in after.values())
    row = {"drift": kind, "recovered at, % wrong": float(level)}
    for who, curve in after.items():
        row[f"rows to recover, {who}"] = BATCH * int(np.argmax(curve <= level))
    for who, curve in after.items():
        row[f"% wrong in 1,000 rows, {who}"] = float(curve[: 1000 // BATCH].mean())
    return row


def alarms(X, y, size):
    """Give the rows that had come at each alarm."""
    learner = SlidingWindowLearner(
        (WNNRegressor if is_regression(y) else WNNClassifier)(random_state=0)
    )
    batches = enumerate(cut(X, y, size), 1)
    return [size * number for number, batch in batches if learner.update(*batch).drift]


def alarm_row(size, n_steady):
    row, start = {"batch": size}, DRIFT_AT - min(DRIFT_AT, 1000 * size)
    for kind in DRIFTS:
        X, y = (part[start : DRIFT_AT + 1000] for part in drifting(kind, 0))
        delays = (start + n - DRIFT_AT for n in alarms(X, y, size))
        row[f"rows to alarm, {kind}"] = next((n for n in delays if n > 0), "none")
    rng = np.random.default_rng(size)
    X = rng.normal(size=(n_steady, 6))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=n_steady)
    false = len(alarms(X, y, size) + alarms(X, (y > 0) * 1, size))
    return row | {"steady rows": 2 * n_steady, "false alarms": false}


def alarm_rows(settings):
    """Time the alarms, and count false ones on a steady regression and its sign."""
    jobs = [(1, 2000), (10, 25_000), (50, 100_000), (500, 200_000)]
    return on_each_core(alarm_row, settings.pick(jobs, [(50, 1000)]))


def ablate(settings, names, drifts, change):
    with ExitStack() as stack:
        for name, value in ABLATIONS[change].items():
            stack.enter_context(patch(f"dask_wnn.{name}", value))
        _chosen.clear()
        streams = [numbers(settings, name) for name in names]
        real = [error(y[BATCH:], ours(cut(X, y))[0]) for X, y in streams]
        synthetic = [
            error(y[BATCH:], ours(cut(X, y))[0])
            for X, y in (drifting(kind, 0) for kind in drifts)
        ]
    return geometric_mean(real), geometric_mean(synthetic)


def ablation_rows(settings, names, drifts):
    """Take each mechanism out, on the streams that were tuned on; one seed."""
    names = [name for name in names if name not in HELD_OUT]
    changes = settings.pick([*ABLATIONS], [*ABLATIONS][:2])
    found = on_each_core(ablate, [(settings, names, drifts, c) for c in changes])
    return [
        {
            "without": change,
            "error on streams, relative to the default": real / found[0][0],
            "on synthetic drifts": synthetic / found[0][1],
        }
        for change, (real, synthetic) in zip(changes[1:], found[1:], strict=True)
    ]


def latency_rows(settings):
    """Time each emit, once the window is full, on 17 features and two classes."""
    X, y = make_classification(50_000, 17, n_informative=10, random_state=0)
    rows, n_batches = [], settings.pick(1000, 20)
    for size in 1, 50, 1000:
        learner = SlidingWindowLearner(WNNClassifier(random_state=0))
        for batch in cut(X[-5000:], y[-5000:]):
            learner.update(*batch)
        batches, row = cut(X, y, size), {"batch": size}
        labelled, unlabelled = Stream(), Stream()
        labelled.wnn_learn(learner, on_error="raise")
        unlabelled.wnn_predict(learner, on_error="raise")
        for node, source in ("wnn_learn", labelled), ("wnn_predict", unlabelled):
            times = []
            for number in range(n_batches):
                batch = batches[number % len(batches)]
                start = perf_counter()
                source.emit(batch if source is labelled else batch[0])
                times.append(perf_counter() - start)
            for name, percent in ("median", 50), ("99%", 99):
                row[f"{node}, {name}"] = duration(np.percentile(times, percent))
        rows.append(row)
    return rows


def speed_rows(settings):
    """The paper's network on large batches, and partial_fit on small ones."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(settings.pick(500_000, 20_000), 17))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    batches = cut(X, y, 10_000)
    model = WNNRegressor((10,), skip_connection=False, random_state=0)
    source, _ = pipeline(SlidingWindowLearner(model, window=2))
    best = best_seconds({"pass": lambda: [*map(source.emit, batches)]})
    rate = len(y) / best["pass"]
    what = "rows a second: 17-10 network, window=2, batches of 10,000"
    rows = [{"measure": what, "value": rate}]

    batches = cut(X[:9600], (y[:9600] > 0) * 1, 32)
    peer = MLPClassifier(random_state=0).partial_fit(*batches[0], classes=[0, 1])
    for what, hidden in ("defaults", "auto"), ("100 units each", (100,)):
        models = {"WNN": WNNClassifier(hidden), "MLP": copy.deepcopy(peer)}
        best = best_seconds(
            {
                who: lambda model=model: [model.partial_fit(*b) for b in batches]
                for who, model in models.items()
            }
        )
        gain = best["MLP"] / best["WNN"]
        what = f"partial_fit on 32 rows, times the MLP's speed: {what}"
        rows.append({"measure": what, "value": gain})
    return rows
