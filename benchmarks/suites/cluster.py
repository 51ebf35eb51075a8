"""Speed and scale on a local cluster whose scheduler runs inside the driver.

The timed fits use covertype, and a generated table of the size that the parallel WNN
paper used. Both are persisted before any clock starts.
"""

import time
from functools import partial
from importlib import import_module
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
from dask_ml.wrappers import Incremental
from distributed import futures_of, wait
from lightgbm import DaskLGBMClassifier, DaskLGBMRegressor
from sklearn.preprocessing import StandardScaler

from ..harness.clusters import local_cluster
from ..harness.datasets import Split, is_regression, load_split, take
from ..harness.memory import peak_megabytes, reset_peak
from ..harness.metrics import held_out_error
from ..harness.models import OURS, for_target, mlp, wnn, wnn_for_passes
from ..harness.processes import isolated
from ..harness.synthetic import lazy_table, table
from ..harness.tables import at_least, at_most, duration, write_table
from ..harness.timing import best_seconds, seconds

PAPER_NETWORK = {"hidden_layer_sizes": (10,), "batch_size": 2048}
CHUNKS = 16


class Problem(NamedTuple):
    name: str
    split: Split
    networks: dict  # By name, the parameters of the fits timed on each scheduler.
    incremental_passes: int


class Attempt(NamedTuple):
    effort: str
    seconds: float
    error: float


def run(settings):
    isolated(measure, settings)


def measure(settings):
    """Clusters are slow to start, so each serves every table that needs its kind."""

    def each(function, client, *more):
        cases = zip(problems, *more, strict=True)
        return [function(settings, client, *case) for case in cases]

    with local_cluster(2) as client:
        write_table(settings, "cluster-scaling", scaling(settings, client))
        write_table(settings, "cluster-costs", costs(settings))
        problems = load_problems(settings)
        two_workers = each(time_fit, client)
        goals = each(race_incremental, client)
        ours = each(race_ours, client, goals)
    with local_cluster(1) as client:
        one_worker = each(time_fit, client)
    two_threads = each(time_fit, None)
    rows = speed_up(problems, one_worker, two_workers, two_threads)
    write_table(settings, "cluster-speed-up", rows)
    with local_cluster(1, threads=2) as client:
        trees = each(race_lightgbm, client, goals)
    rows = time_to_error(problems, goals, ours, trees)
    write_table(settings, "cluster-time-to-error", rows)


def load_problems(settings):
    rows = settings.pick(4_200_000, 4000)
    test = rows // 40
    generated = take(*table(rows + test, 17), np.arange(rows), rows + np.arange(test))
    covertype = Split(*map(np.ascontiguousarray, load_split(settings, "covertype")))
    paper = {"the paper's, 17-10-1": PAPER_NETWORK | {"max_iter": 10}}
    return [
        Problem("generated, 17 features", generated, {"default": {}} | paper, 2),
        Problem("covertype", covertype, {"default": {}}, 8),
    ]


def persisted(split, client):
    """The training rows as Dask arrays, on the workers if there is a client."""

    def spread(array):
        blocks = np.array_split(array, CHUNKS)
        if client is None:
            return da.from_array(array, (tuple(map(len, blocks)), *array.shape[1:]))
        # Scattering keeps the data out of the graph, and so off the scheduler.
        pairs = zip(client.scatter(blocks, hash=False), blocks, strict=True)
        return da.concatenate([da.from_delayed(f, b.shape, b.dtype) for f, b in pairs])

    arrays = dask.persist(spread(split.X_train), spread(split.y_train))
    if client is not None:
        wait(futures_of(arrays))
    return arrays


def time_fit(settings, client, problem):
    """For each network, a fit's time, and the fitted model. Short fits run twice."""
    X, y = persisted(problem.split, client)
    timings = {}
    for name, parameters in problem.networks.items():
        model = wnn(y, **parameters | settings.pick({}, {"max_iter": 1}))
        spent = seconds(model.fit, X, y)
        if spent < 10 and not settings.quick:
            spent = min(spent, seconds(model.fit, X, y))
        timings[name] = spent, model
    return timings


def speed_up(problems, *timings):
    """The same fit on one worker, on two workers and on the threaded scheduler."""
    for problem, *fits in zip(problems, *timings, strict=True):
        for name in problem.networks:
            (one, model), (two, _), (threads, _) = (each[name] for each in fits)
            for compared, first, second, judge, target in [
                ("one worker, two workers", one, two, at_least, 1.7),
                ("two workers, two threads", two, threads, at_most, 1.25),
            ]:
                yield {
                    "data": problem.name,
                    "rows": len(problem.split.y_train),
                    "network": f"{name}, {model.n_iter_} passes",
                    "replicas": int(model.n_replicas_),
                    "compared": compared,
                    "times": f"{duration(first)}, {duration(second)}",
                    "ratio": first / second,
                    **judge(first / second, target),
                }


def time_to_error(problems, *attempts):
    """Time to the lowest test error that ``Incremental(MLP)`` reaches in its passes.

    The others fit from scratch with ever more passes or trees, and are charged for the
    first fit that gets there. LightGBM has one worker with two threads, which spares it
    all communication; the networks have two workers.
    """
    for problem, goal, ours, trees in zip(problems, *attempts, strict=True):
        sides = {"Incremental(MLP)": goal, OURS: ours, "LightGBM": trees}
        for side, attempt in sides.items():
            reached = attempt.error <= goal.error
            share = attempt.seconds / goal.seconds if reached else np.nan
            yield {
                "data": problem.name,
                "model": side,
                "trained for": attempt.effort,
                "error": attempt.error,
                "reached": reached,
                "fit, s": attempt.seconds,
                "over Incremental's": share,
                **(at_most(share, 0.1) if side == OURS else {}),
            }


def race_incremental(settings, client, problem):
    """Its best pass. The rows come standardised and shuffled, free of charge."""
    client.run(import_on_worker, "dask_ml.wrappers")
    split = problem.split
    scale = StandardScaler().fit(split.X_train).transform
    split = split._replace(X_train=scale(split.X_train), X_test=scale(split.X_test))
    X, y = persisted(split, client)
    classes = {} if is_regression(y) else {"classes": np.unique(split.y_train)}
    model, spent, attempts = Incremental(mlp(y), random_state=0), 0, []
    for done in range(1, settings.pick(problem.incremental_passes, 1) + 1):
        spent += seconds(partial(model.partial_fit, X, y, **classes))
        error = held_out_error(model.estimator_, split)
        attempts.append(Attempt(f"passes: {done}", spent, error))
    return min(attempts, key=lambda attempt: attempt.error)


def race_ours(settings, client, problem, goal):
    y = problem.split.y_train
    models = {
        f"passes: {passes}, {name}": wnn_for_passes(y, passes, hidden_layer_sizes=sizes)
        for passes in settings.pick([1, 2, 4, 8], [1])
        for name, sizes in {"the MLP's 100 units": (100,), "default": "auto"}.items()
    }
    return first_to_reach(goal, models, problem.split, client)


def race_lightgbm(settings, client, problem, goal):
    client.run(import_on_worker, "lightgbm")
    kinds = problem.split.y_train, DaskLGBMClassifier, DaskLGBMRegressor
    # Given a port, it does not probe for one; a single worker never opens it.
    parameters = {"local_listen_port": 12400, "random_state": 0, "verbose": -1}
    models = {
        f"rounds: {rounds}": for_target(*kinds, n_estimators=rounds, **parameters)
        for rounds in settings.pick([15, 60], [2])
    }
    return first_to_reach(goal, models, problem.split, client)


def import_on_worker(module):
    import_module(module)


def first_to_reach(goal, models, split, client):
    """The attempt of the first model to reach the goal's error, or else of the last."""
    X, y = persisted(split, client)
    for effort, model in models.items():
        spent = seconds(model.fit, X, y)
        local = model.to_local() if hasattr(model, "to_local") else model
        attempt = Attempt(effort, spent, held_out_error(local, split))
        if attempt.error <= goal.error:
            break
    return attempt


def scaling(settings, client):
    """Two passes of the paper's network over blocks that the tasks generate.

    Memory is the driver's peak over its size before the first, and smallest, fit.
    """
    sizes = [(400_000, 100), (4_000_000, 100), (400_000, 1000)]
    scheduler, idle = client.cluster.scheduler, reset_peak()
    for rows, partitions in settings.pick(sizes, [(1000, 2), (10_000, 20)]):
        X, y = lazy_table(rows, 17, partitions)
        model = wnn_for_passes(y, 2, **PAPER_NETWORK)
        reset_peak()
        tasks, cpu = scheduler.n_tasks, time.process_time()
        spent = seconds(model.fit, X, y)
        yield {
            "rows": rows,
            "partitions": partitions,
            "replicas": int(model.n_replicas_),
            "fit, s": spent,
            "tasks": scheduler.n_tasks - tasks,
            "driver and scheduler CPU, s": time.process_time() - cpu,
            "driver's extra memory, MB": peak_megabytes() - idle,
        }


def costs(settings):
    """The unit costs from which to estimate a larger cluster, on two workers.

    A state is as large as the default network's weights with Adam's two moments. The
    merge is a NumPy stand-in for the row-weighted mean of such states. A pass over a
    tiny table shows all the real overheads together.
    """

    def per_unit(function, units):
        return best_seconds({OURS: function}, settings.pick(2, 1))[OURS] / units

    def round_trips(value, count):
        dask.compute([dask.delayed(np.copy)(value + i) for i in range(count)])

    X, y = table(settings.pick(100_000, 1000), 17)
    model = wnn_for_passes(y, 3, n_replicas=1, n_jobs=1)
    row_time = per_unit(partial(model.fit, X, y), 3 * len(X))
    times = {"training the default network on one row, on one core": row_time}

    states = np.ones((32, 3 * sum(map(np.size, model.coefs_))), np.float32)
    size = f"{states[0].nbytes / 1e3:.0f} kB"
    merge = partial(np.average, states, axis=0, weights=states[:, 0])
    times[f"merging one state of {size}"] = per_unit(merge, len(states))

    for name, value, count in [
        ("a graph of one empty task", 0, 1),
        ("an empty task among many", 0, settings.pick(200, 20)),
        (f"a task among many that takes and returns {size}", states[0], 16),
    ]:
        times[name] = per_unit(partial(round_trips, value, count), count)

    tiny = da.from_array(X[:1000], (250, -1)), da.from_array(y[:1000], 250)
    for replicas in settings.pick([2, 32], [2]):
        one, six = (
            seconds(wnn_for_passes(y, passes, n_replicas=replicas).fit, *tiny)
            for passes in (1, 6)
        )
        times[f"a pass of {replicas} replicas over 1,000 rows"] = (six - one) / 5
    return [{"cost of": name, "time": duration(value)} for name, value in times.items()]
