"""Error, throughput and latency on streams, beside river and scikit-learn.

Everyone has default parameters, and predicts each batch of 50 before learning it;
the first batch is not scored. All get the same numbers, with categories one-hot
encoded, in the container that they take: arrays, or dicts for river. The MLP gets
features and regression targets scaled by running moments, which is not timed. Ours
runs in a streamz pipeline with its metrics; the peers run in bare loops without any.
Our errors are means over three seeds, and the slower peers have one. Times are CPU
times of one process, but for the latencies.
"""

import copy
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from river import forest
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor
from dask_wnn.streaming import SlidingWindowLearner

from ..harness.datasets import is_regression, load
from ..harness.metrics import error, geometric_mean, ratio
from ..harness.processes import on_each_core
from ..harness.tables import at_least, at_most, duration, write_table
from ..harness.timing import best_seconds

BATCH = 50
# The longest first, to share the cores evenly.
STREAMS = [
    *("beijing_pm25", "bike_hourly", "gas_drift_conc", "air_quality_co"),
    *("electricity", "noaa_weather", "gas_drift"),
]
# The defaults were chosen on the others, and on synthetic drifts.
HELD_OUT = "beijing_pm25", "gas_drift_conc", "noaa_weather"
DRIFTS = "labels swapped", "boundary moved", "other features", "features shifted"
DRIFT_AT, DRIFT_ROWS = 3000, 6000


def run(settings):
    names = settings.pick(STREAMS, ["air_quality_co", "noaa_weather"])
    results = on_each_core(compare, [(settings, name) for name in names])
    write_table(settings, "stream-errors", error_rows(results))
    write_table(settings, "stream-throughput", throughput_rows(results))
    drifts = [(kind,) for kind in settings.pick(DRIFTS, DRIFTS[:1])]
    write_table(settings, "stream-recovery", on_each_core(recovery, drifts))
    write_table(settings, "stream-latency", latency_rows(settings))
    write_table(settings, "stream-speed", speed_rows(settings))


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


def mlp(batches):
    regression = is_regression(batches[0][1])
    model = (MLPRegressor if regression else MLPClassifier)(random_state=0)
    labels = np.concatenate([y for _, y in batches])
    extra = {} if regression else {"classes": np.unique(labels)}
    features, targets = StandardScaler(), StandardScaler()
    predictions, seconds = [], 0.0
    for number, (X, y) in enumerate(batches):
        X = features.partial_fit(X).transform(X)
        if number:
            start = process_time()
            answer = model.predict(X)
            seconds += process_time() - start
            if regression:
                answer = answer * targets.scale_ + targets.mean_
            predictions.append(answer)
        if regression:
            y = targets.partial_fit(y[:, None]).transform(y[:, None]).ravel()
        start = process_time()
        model.partial_fit(X, y, **(extra if number == 0 else {}))
        seconds += process_time() - start
    return np.concatenate(predictions), seconds


def last_label(batches):
    sizes = [len(y) for _, y in batches[1:]]
    return np.repeat([y[-1] for _, y in batches[:-1]], sizes)


def compare(settings, name):
    frame, y = load(settings, name)
    X = np.ascontiguousarray(pd.get_dummies(frame), float)
    batches, truth = cut(X, y), y[BATCH:]
    ours(batches[:3])  # Loads the kernels.
    seeds = [ours(batches, seed) for seed in range(3)]
    peers = {"forest": adaptive_forest(batches), "MLP": mlp(batches)}
    errors = {"WNN": float(np.mean([error(truth, answers) for answers, _ in seeds]))}
    errors |= {peer: error(truth, answers) for peer, (answers, _) in peers.items()}
    errors["last label"] = error(truth, last_label(batches))
    times = {"WNN": float(np.mean([seconds for _, seconds in seeds]))}
    times |= {peer: seconds for peer, (_, seconds) in peers.items()}
    times["WNN on DataFrames"] = ours(cut(frame, y))[1]
    rates = {who: len(y) / seconds for who, seconds in times.items()}
    return name, "RMSE" if is_regression(y) else "% wrong", errors, rates


def error_rows(results):
    rows = []
    for measure, task in ("% wrong", "classification"), ("RMSE", "regression"):
        ratios = []
        for name, _, errors, _ in (r for r in results if r[1] == measure):
            ratios.append(ratio(errors["WNN"], errors["forest"]))
            row = {"stream": name, "tuned on": name not in HELD_OUT, "error": measure}
            rows.append(row | errors | {"WNN / forest": ratios[-1]})
            rows[-1] |= at_most(ratios[-1], 1.05)
        mean = geometric_mean(ratios)
        row = {"stream": f"{task}, geometric mean", "WNN / forest": mean}
        rows.append(row | at_most(mean, 0.85))
    return rows


def throughput_rows(results):
    rows = [{"rows a second": name} | rates for name, _, _, rates in results]
    means = {who: geometric_mean(row[who] for row in rows) for who in results[0][3]}
    rows.append({"rows a second": "geometric mean"} | means)
    for row in rows:
        for peer, target in ("forest", 10), ("MLP", 3):
            row[f"WNN / {peer}"] = row["WNN"] / row[peer]
            row[f"≥ {target}"] = bool(row["WNN"] >= target * row[peer])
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


def recovery(kind):
    """Count the rows until the error is back within 5 points of the worse model's."""
    curves = {"WNN": [], "forest": []}
    for seed in range(5):
        X, y = drifting(kind, seed)
        for who, learn in ("WNN", ours), ("forest", adaptive_forest):
            wrong = learn(cut(X, y))[0] != y[BATCH:]
            curves[who].append(100 * wrong.reshape(-1, BATCH).mean(axis=1))
    after = {w: np.mean(c, axis=0)[DRIFT_AT // BATCH - 1 :] for w, c in curves.items()}
    level = 5 + max(curve[-20:].mean() for curve in after.values())
    row = {"drift": kind, "recovered at, % wrong": float(level)}
    for who, curve in after.items():
        row[f"rows to recover, {who}"] = BATCH * int(np.argmax(curve <= level))
    for who, curve in after.items():
        row[f"% wrong in 1,000 rows, {who}"] = float(curve[: 1000 // BATCH].mean())
    row["met"] = row["rows to recover, WNN"] <= row["rows to recover, forest"]
    return row


def latency_rows(settings):
    """Time each emit, once the window is full, on 17 features and two classes."""
    X, y = make_classification(50_000, 17, n_informative=10, random_state=0)
    rows, n_batches = [], settings.pick(2000, 20)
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
    rows = [{"measure": what, "value": rate} | at_least(rate, 1e6)]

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
        rows.append({"measure": what, "value": gain} | at_least(gain, 5))
    return rows
