"""Speed and memory of everything but the training loop, through the public API.

Unless a row says "default", both sides have the same hidden layer and float32 input.
"""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask_ml.wrappers import ParallelPostFit
from lightgbm import LGBMRegressor
from scipy.sparse import random_array
from threadpoolctl import threadpool_limits

from dask_wnn import SlidingWindowLearner

from ..harness.datasets import load
from ..harness.memory import peak_megabytes, reset_peak
from ..harness.models import OURS, mlp, preparation, wnn, wnn_for_passes
from ..harness.processes import CORE_COUNTS, CORES, isolated
from ..harness.synthetic import as_frame, mixed_table, table
from ..harness.tables import duration, write_table
from ..harness.timing import best_seconds, seconds

FIRST_FIT = """
from time import perf_counter
start = perf_counter()
from dask_wnn import WNNClassifier
imported = perf_counter()
WNNClassifier().fit([[i, i % 7] for i in range(200)], [i % 2 for i in range(200)])
print(imported - start, perf_counter() - imported)
"""


def run(settings):
    rows = [
        row
        for cores in CORE_COUNTS
        for row in isolated(operations, settings, cores, cores=cores)
    ]
    write_table(settings, "operations", rows)
    for name, rows in isolated(other_tables, settings).items():
        write_table(settings, f"operations-{name}", rows)
    rows = isolated(memory, settings.pick(3_000_000, 20_000))
    write_table(settings, "operations-memory", rows)


def other_tables(settings):
    """The measures that can share one process, by name."""
    measures = interfaces, features, preparing, start_up
    return {each.__name__.replace("_", "-"): each(settings) for each in measures}


def versus(times):
    """The cells that compare our time with that of the fastest peer."""
    peer = min(times.keys() - {OURS}, key=times.get)
    lead = times[peer] / times[OURS]
    return {
        OURS: duration(times[OURS]),
        "fastest peer": peer,
        "peer's time": duration(times[peer]),
        "speed-up": lead,
    }


def as_lazy(X, y, partitions=8):
    """The table as Dask arrays and as a Dask DataFrame, by name."""
    rows = -(-len(X) // partitions)
    frame = dd.from_pandas(as_frame(X).assign(y=y), partitions)
    return {
        "Dask array": (da.from_array(X, (rows, -1)), da.from_array(y, rows)),
        "Dask DataFrame": (frame.drop(columns="y"), frame["y"]),
    }


def fitted_pair(X, y, units):
    """Our network and the MLP, briefly trained: weights do not affect their speed."""
    shape = {"hidden_layer_sizes": (units,)}
    models = {OURS: wnn_for_passes(y, 1, **shape), "MLP": mlp(y, max_iter=1, **shape)}
    return {name: model.fit(X[:500], y[:500]) for name, model in models.items()}


def calls_to(method, models, *args):
    return {name: partial(getattr(models[name], method), *args) for name in models}


def operations(settings, cores):
    """Best of three interleaved repeats for each case, after a warm-up."""
    repeats = settings.pick(3, 1)
    return [
        {"operation": name, "cores": cores}
        | versus(best_seconds(contenders, repeats, calls))
        for cases in (
            small_cases(),
            default_cases(settings),
            predict_cases(settings),
            lazy_cases(settings),
        )
        for name, contenders, calls in cases
    ]


def small_cases():
    """Like the other cases, yield a name, contenders and calls a repeat."""
    X, y = table(200, 20, classes=2)
    defaults = {OURS: wnn(y), "MLP": mlp(y)}
    yield "default `fit`, 200 rows", calls_to("fit", defaults, X, y), 1
    for task, classes in {"classifier": 2, "regressor": 0}.items():
        X, y = table(200, 20, classes)
        for kind, data in {"NumPy": X, "pandas": as_frame(X)}.items():
            models, case = fitted_pair(data, y, 128), f"{task}, {kind}"
            answers = calls_to("predict", models, data[:1])
            yield f"`predict`, one row, {case}", answers, 100
            steps = calls_to("partial_fit", models, data[:32], y[:32])
            yield f"`partial_fit`, 32 rows, {case}", steps, 50


def default_cases(settings):
    X, y = table(settings.pick(200_000, 2000), 20)
    X, record = as_frame(X), as_frame(X[:1]).to_dict("records")
    models = {OURS: wnn(y), "LightGBM": LGBMRegressor(verbose=-1)}
    for model in models.values():
        model.fit(X[:5000], y[:5000])
    yield f"default `predict`, {len(X):,} rows", calls_to("predict", models, X), 1
    answers = {
        OURS: partial(models[OURS].predict, record),
        "LightGBM": lambda: models["LightGBM"].booster_.predict(
            [[*record[0].values()]]
        ),
    }
    yield "default `predict`, one JSON record", answers, 200


def predict_cases(settings):
    from ..peers.jax_network import predictor  # Spare the other processes its import.

    for rows, features, units in [
        (1_000_000, 20, 64),
        (200_000, 90, 28),
        (100_000, 210, 36),
        (20_000, 784, 256),
    ]:
        X, y = table(settings.pick(rows, 1000), features)
        sizes = features, units, 1
        for kind, data in {"NumPy": X, "pandas": as_frame(X)}.items():
            contenders = calls_to("predict", fitted_pair(data, y, units), data)
            contenders["JAX"] = predictor(data, sizes, block_rows=1000)
            if len(CORES) > 1:  # XLA spreads only large operations over threads.
                contenders["JAX, one block"] = predictor(data, sizes)
            name = f"`predict`, {len(X):,} rows, {features}-{units}-1, {kind}"
            yield name, contenders, 1


def lazy_cases(settings):
    # Classes, because dask-ml's R² fails on current versions of Dask.
    X, y = table(settings.pick(1_000_000, 1000), 20, classes=2)
    # Dask supplies the threads here; BLAS threads on top would slow the peer.
    with threadpool_limits(1):
        for kind, (lazy_X, lazy_y) in as_lazy(X, y).items():
            pair = fitted_pair(X if kind == "Dask array" else as_frame(X), y, 64)
            models = {OURS: pair[OURS], "ParallelPostFit": ParallelPostFit(pair["MLP"])}
            case = f"{len(X):,} rows, 20-64-1, {kind}"
            predictions = {
                name: lambda predict=predict: predict().compute()
                for name, predict in calls_to("predict", models, lazy_X).items()
            }
            yield f"`predict`, {case}", predictions, 1
            yield f"`score`, {case}", calls_to("score", models, lazy_X, lazy_y), 1


def interfaces(settings):
    """The same fit of five passes and 32 units, given each kind of input."""
    rows = []
    for size in settings.pick([1000, 500_000], [1000]):
        X, y = table(size, 20)
        inputs = {"NumPy": (X, y), "pandas": (as_frame(X), pd.Series(y))}
        model = wnn_for_passes(y, 5, hidden_layer_sizes=(32,))
        fits = {
            kind: partial(model.fit, *data)
            for kind, data in (inputs | as_lazy(X, y)).items()
        }
        times = best_seconds(fits, settings.pick(2, 1))
        rows += [
            {"input": kind, "rows": size, "fit": duration(time)}
            | {"relative to NumPy": time / times["NumPy"]}
            for kind, time in times.items()
        ]
    return rows


def feature_tables(n_rows):
    """Tables of eight numbers and one more kind of column, by that kind."""
    rng, (X, y) = np.random.default_rng(0), table(n_rows, 8)
    frame, ids = as_frame(X), rng.integers(n_rows // 5, size=n_rows)
    words = pd.DataFrame(rng.zipf(1.3, (n_rows, 12)) % 5000).astype(str).radd("w")
    return y, {
        "numbers alone": frame,
        "a date": frame.assign(
            at=pd.to_datetime(rng.integers(10**8, size=n_rows), unit="s")
        ),
        "ids": frame.assign(id=pd.Series(ids).astype(str).radd("u")),
        "free text": frame.assign(text=words[0].str.cat(words.iloc[:, 1:], " ")),
        "sparse": random_array((n_rows, 50_000), density=4e-4, format="csr", rng=rng),
    }


def features(settings):
    """Microseconds a row for each kind of column, with five passes of 32 units."""
    rows = []
    for size in settings.pick([2000, 100_000], [1000]):
        y, tables = feature_tables(size)
        for kind, X in tables.items():
            model = wnn_for_passes(y, 5, hidden_layer_sizes=(32,))
            lazy = (
                da.from_array(X, (size // 4, -1))
                if kind == "sparse"
                else dd.from_pandas(X, 4)
            )
            calls = {
                "`fit`": partial(model.fit, X, y),
                "`fit`, Dask": partial(model.fit, lazy, y),
                "`predict`": partial(model.predict, X),
                "`predict`, Dask": lambda m=model, lazy=lazy: m.predict(lazy).compute(),
            }
            costs = {k: 1e6 * t / size for k, t in best_seconds(calls, 1).items()}
            streamed = 1e6 * seconds(stream, X[:2000], y[:2000]) / min(size, 2000)
            rows.append({"columns": kind, "rows": size, **costs, "stream": streamed})
    return rows


def stream(X, y):
    learner = SlidingWindowLearner(wnn(y))
    for start in range(0, len(y), 100):
        learner.update(X[start : start + 100], y[start : start + 100])


def preparing(settings):
    """A whole one-pass, one-unit fit, which bounds our preparation from above."""
    rows = []
    for name, (X, y) in {
        "flights_3m": load(settings, "flights_3m"),
        "generated, with gaps and strings": mixed_table(settings.pick(3_000_000, 1000)),
    }.items():
        steps = {
            OURS: wnn_for_passes(y, 1, hidden_layer_sizes=(1,)).fit,
            "ColumnTransformer": preparation().fit_transform,
        }
        for step in steps.values():
            step(X[:500], y[:500])
        times = {side: seconds(step, X, y) for side, step in steps.items()}
        rows.append({"frame": name, "rows": len(X), **versus(times)})
    return rows


def start_up(settings):
    """Times in new interpreters; the cold fit also pays for any slower import."""

    def python(code, **variables):
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, env=os.environ | variables).split()

    with TemporaryDirectory() as cache:
        (cold_import, cold_fit), (warm_import, warm_fit) = (
            map(float, python(FIRST_FIT, NUMBA_CACHE_DIR=cache)) for _ in range(2)
        )
    cold_fit += max(0, cold_import - warm_import)
    imports = {
        OURS: partial(python, "from dask_wnn import WNNClassifier"),
        "peer": partial(python, "import sklearn.neural_network, dask.array, numba"),
    }
    ours, theirs = best_seconds(imports, settings.pick(2, 1)).values()
    measures = {
        "first fit, empty compile cache, s": cold_fit,
        "first fit of a later process, s": warm_fit,
        "import, over that of the MLP, `dask.array` and numba "
        f"({duration(ours)} and {duration(theirs)})": ours / theirs,
    }
    return [{"measure": name, "result": value} for name, value in measures.items()]


def memory(rows):
    """Growth of peak resident memory."""
    X, y = table(rows, 20)
    model = wnn_for_passes(y, 1, hidden_layer_sizes=(32,)).fit(X[:500], y[:500])
    model.predict(X[:500])
    # Predict goes first: it could hide its needs in memory that the fit has freed.
    cases = [
        ("`predict`", partial(model.predict, X), "output", 8 * rows / 1e6),
        ("`fit`", partial(model.fit, X, y), "input", (X.nbytes + y.nbytes) / 1e6),
    ]
    results = []
    for name, call, reference, size in cases:
        before = reset_peak()
        call()
        extra = peak_megabytes() - before
        results.append(
            {"operation": name, "rows": rows, "reference": reference}
            | {"its size, MB": size, "peak extra, MB": extra, "ratio": extra / size}
        )
    return results
