"""Predict gas concentrations from a sensor array, as the parallel WNN paper does.

    python gas_sensors.py                                # a synthetic stand-in
    python gas_sensors.py ethylene_CO.txt --passes 1000  # a raw file of UCI 322
    python gas_sensors.py table.parquet --target ppm     # any table in time order

The rows stay in Dask throughout. Errors are mean squared errors of targets scaled to
0..1, on a random split, on a chronological split and on a stream of 20 batches.
"""

import re
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
from common import (
    CALMER,
    PAPER,
    PARTITIONS,
    Report,
    contenders,
    count,
    local_cluster,
    make_learner,
    make_parser,
    noting_divergence,
)
from quickstart import read_frame, run
from sklearn.base import clone

from dask_wnn import WNNRegressor

SENSORS = [f"sensor {i}" for i in range(1, 17)]
HEADER = (
    "Time (seconds), CO conc (ppm), Ethylene conc (ppm), sensor readings (16 channels)"
)
BASELINE = "mean predictor", "–"


def read_raw(path, encoding, blocksize="32MB"):
    """Read a file of UCI 322: a line of phrases, then rows of 19 numbers."""
    with open(path, encoding=encoding) as file:
        gases = re.findall(r"(\w+)\sconc", file.readline())
    if len(gases) != 2:
        raise ValueError(f"{path} must begin with a line like {HEADER!r}.")
    # A twentieth column catches rows that are too long.
    names = ["time", *gases, *SENSORS, "surplus"]
    layout = {"sep": r"\s+", "skiprows": 1, "header": None, "names": names}
    layout |= {"dtype": float, "encoding": encoding, "sample": 2000}
    frame = dd.read_csv(path, blocksize=blocksize, **layout)
    return frame.map_partitions(
        check_rows, meta=dict.fromkeys(names[1:-1], float)
    ), gases


def check_rows(part):
    wrong = part.drop(columns="surplus").isna().any(axis=1) | part["surplus"].notna()
    if wrong.any():
        moment = part["time"][wrong].iloc[0]
        raise ValueError(f"The row at time {moment} does not hold exactly 19 numbers.")
    return part.drop(columns=["time", "surplus"])


def write_synthetic(path, n_rows):
    """Write a stand-in in the raw layout: sensors that lag, saturate and drift."""
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 5, (200, 2)) * [130.0, 5.0]
    gases = levels[np.arange(n_rows) * len(levels) // n_rows]
    felt = pd.DataFrame(gases / gases.max(axis=0)).ewm(span=1 + n_rows / 2000).mean()
    drift = 1 + np.outer(np.linspace(0, 1, n_rows), rng.normal(0, 0.1, 16))
    readings = 5000 * np.tanh(felt.to_numpy() @ rng.random((2, 16))) * drift
    readings += rng.normal(0, 50, readings.shape)
    rows = np.column_stack([np.arange(n_rows) / 100, gases, readings])
    np.savetxt(path, rows, "%.2f", "  ", header=HEADER, comments="")


def prepare(frame, gases):
    """Scale the gases to 0..1, and give each row its place in time, from 0 to 1."""
    frame = frame.repartition(npartitions=PARTITIONS).persist()
    if len(frame) < 100:
        raise ValueError(f"The data has {len(frame)} rows; at least 100 are needed.")
    for gas in gases:
        values = frame[gas].astype(float)
        low, high = dask.compute(values.min(), values.max())
        frame[gas] = (values - low) / ((high - low) or 1)
    frame["_place"] = (frame.assign(_place=1)["_place"].cumsum() - 0.5) / len(frame)
    return frame.persist()


def static(train, test, features, targets, passes):
    """Give each network's error and training time, and the training mean's error."""
    train, test = dask.persist(train, test)
    truth = test[targets].compute().to_numpy()
    mean = train[targets].mean().compute().to_numpy()
    scores = {BASELINE: {"MSE": np.mean((truth - mean) ** 2)}}
    for key, model in contenders(WNNRegressor, 10, 0.45, 2048, passes).items():
        with noting_divergence(row := scores.setdefault(key, {})):
            start = time.perf_counter()
            model.fit(train[features], train[targets])
            row["seconds"] = time.perf_counter() - start
            predictions = model.predict(test[features]).compute().to_numpy()
            row["MSE"] = np.mean((truth - predictions) ** 2)
    return scores


def streaming(frame, features, targets, passes):
    """Score each batch before learning it. The baseline is the last batch's mean."""
    models = contenders(WNNRegressor, 10, 0.2, 512, passes)
    learners = {key: make_learner(key[0], model) for key, model in models.items()}
    scores, truths = {key: {} for key in (BASELINE, *learners)}, []
    for i in range(20):
        batch = frame[frame["_place"] // (1 / 20) == i].compute()
        truths.append(batch[targets].to_numpy())
        for key, learner in learners.items():
            if "diverged" not in scores[key]:
                with noting_divergence(scores[key]):
                    learner.update(batch[features], batch[targets])
                    scores[key]["MSE"] = learner.metrics_["mse"]
    errors = np.concatenate([new - old.mean(axis=0) for old, new in pairwise(truths)])
    return scores | {BASELINE: {"MSE": np.mean(errors**2)}}


def experiment(frame, features, targets, passes):
    """Yield a row for each network, with its errors under the three protocols."""
    # Neighbouring readings are nearly equal, so the random split flatters any model.
    shuffled = frame.random_split([0.8, 0.2], random_state=0)
    in_order = frame[frame["_place"] < 0.8], frame[frame["_place"] >= 0.8]
    protocols = {
        "random": static(*shuffled, features, targets, passes),
        "chronological": static(*in_order, features, targets, passes),
        "streaming": streaming(frame, features, targets, min(passes, 100)),
    }
    for key, first in protocols["random"].items():
        row = {"target": " and ".join(targets), "settings": key[0], "wavelet": key[1]}
        for name, scores in protocols.items():
            row[name] = "diverged" if "diverged" in scores[key] else scores[key]["MSE"]
        yield row | {"seconds": first.get("seconds", np.nan)}


def speed_up(frame, target, n_values, passes):
    """Time the paper's network with one replica, then with several on more workers.

    A small table is repeated until it has ``n_values``, as time is all that counts.
    """
    frame = frame.select_dtypes("number").astype("float32")
    column, sequential = list(frame.columns).index(target), None
    settings = PAPER | CALMER | {"batch_size": 2048, "max_iter": passes}
    counts = range(2, min(PARTITIONS, joblib.cpu_count()) + 1)
    for n_replicas, n_workers in [(1, 1), *((PARTITIONS, n) for n in counts)]:
        with local_cluster(n_workers) as client:
            rows = frame.persist().to_dask_array(lengths=True)
            rows = da.concatenate([rows] * max(1, n_values // rows.size))
            rows = rows.rechunk((-(-len(rows) // PARTITIONS), -1))
            X, y = dask.persist(da.delete(rows, column, axis=1), rows[:, column])
            client.run(lambda: WNNRegressor().fit([[0], [1]], [0, 1]).n_iter_)
            model = WNNRegressor((10,), **settings | {"n_replicas": n_replicas})
            clone(model).set_params(max_iter=1).fit(X, y)  # Warms up, untimed.
            start = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
        sequential = sequential or seconds
        row = {"rows": f"{len(y):,}", "passes": passes, "replicas": n_replicas}
        yield row | {
            "workers": n_workers,
            "seconds": seconds,
            "speed-up": sequential / seconds,
        }


def main():
    parser = make_parser(__doc__, "a raw .txt of UCI 322, or a CSV or Parquet table")
    parser.add_argument(
        "--passes", type=count, default=100, help="the paper makes 1000"
    )
    parser.add_argument("--only", choices=["errors", "speed-up"], help="run one part")
    options = parser.parse_args()
    report = Report(options, "synthetic")
    passes = 2 if options.quick else options.passes

    with tempfile.TemporaryDirectory() as folder:
        path = options.path or Path(folder, "synthetic.txt")
        if not options.path:
            write_synthetic(path, 400 if options.quick else 20_000)
        if path.suffix.lower() == ".txt":
            source, gases = read_raw(path, options.encoding)
        else:
            source = read_frame(path, options.target, options.encoding)
            gases = [options.target]

        if options.only != "speed-up":
            frame, rows = prepare(source, gases), []
            # Like the paper, predict each gas from the sensors and the other gas. In
            # use neither is known, so also predict both from the sensors alone.
            for targets in [[gas] for gas in gases] + [gases] * (len(gases) > 1):
                features = [name for name in source.columns if name not in targets]
                rows += experiment(frame, features, targets, passes)
            report.table("gas", rows)
            plot(report, pd.DataFrame(rows))
        if options.only != "errors":
            n_values = 0 if options.quick else 4_200_000 * 18  # The paper's size.
            report.table(
                "gas-speed-up", speed_up(source, gases[0], n_values, min(passes, 20))
            )


def plot(report, table):
    """Draw the errors on the last target. A diverged network has no bar."""
    table = table[table["target"] == table["target"].iloc[-1]]
    errors = table.set_index(["settings", "wavelet"]).drop(
        columns=["target", "seconds"]
    )
    with report.figure("gas") as ax:
        errors = errors.apply(pd.to_numeric, errors="coerce").iloc[::-1]
        errors.index = [", ".join(key).removesuffix(", –") for key in errors.index]
        errors.plot.barh(ax=ax, logx=True, xlabel="MSE")


if __name__ == "__main__":
    run(main)
