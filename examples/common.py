"""What the examples share: options, input files, reports and the paper's network."""

import argparse
import math
import re
from contextlib import contextmanager
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from distributed import Client
from quickstart import read_frame

from dask_wnn import SlidingWindowLearner

# The algorithm of the parallel WNN paper; docs/papers.md explains each setting.
PAPER = {
    "n_replicas": "partitions",
    "mix_partitions": False,
    "averaging": "plain",
    "solver": "sgd",
    "learning_rate": "constant",
    "skip_connection": False,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "early_stopping": False,
}
PARTITIONS = 4
# The paper's momentum of 0.999 makes each gradient count a thousand times.
CALMER = {"learning_rate_init": 0.01, "momentum": 0.9}


def contenders(WNN, n_units, rate, batch_size, passes):
    """Give the paper's network and our default one, by settings and wavelet."""
    paper = PAPER | {"hidden_layer_sizes": (n_units,), "batch_size": batch_size}
    paper |= {"max_iter": passes, "learning_rate_init": rate, "momentum": 0.999}
    settings = {"paper": paper, "paper, calmer": paper | CALMER, "default": {}}
    return {
        (name, wavelet): WNN(activation=wavelet, random_state=0, **values)
        for name, values in settings.items()
        for wavelet in ("morlet", "gaussian")
    }


def make_learner(name, model):
    """Put a contender on a stream. The paper's window learns each batch alone."""
    if name == "default":
        return SlidingWindowLearner(model)
    return SlidingWindowLearner(model, window=2, passes=model.max_iter)


def make_parser(description, path_help):
    """Give a parser with the options that every example takes."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("path", nargs="?", type=Path, help=path_help)
    add("--target", default="target", help="the column to predict (default: target)")
    add("--encoding", default="utf-8-sig", help="of a CSV file (default: UTF-8)")
    add("--out", type=Path, default="results", help="a folder (default: results)")
    add("--quick", action="store_true", help="a smoke test; its figures mean nothing")
    return parser


def count(text):
    """Parse an option that must be 1 or more."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def read_table(options):
    """Give the features, as a DataFrame, and the targets of CSV, Parquet or npz."""
    path, target = options.path, options.target
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    frame = read_frame(path, target, options.encoding).compute().reset_index(drop=True)
    if frame[target].isna().any():
        raise ValueError(f"{path}: {target!r} has missing values; remove those rows.")
    return frame.drop(columns=target), frame[target].to_numpy()


def read_npz(path):
    """Read X and y, or X_train and y_train followed by X_test and y_test."""
    with np.load(path) as file:
        arrays = {name.lower(): array for name, array in file.items()}
    parts = [""] if "x" in arrays else ["_train", "_test"]
    if not {v + part for v in "xy" for part in parts} <= arrays.keys():
        raise ValueError(
            f"{path} holds {list(arrays)}; it needs X and y, or X_train, y_train, "
            "X_test and y_test."
        )
    X, y = (np.concatenate([arrays[v + part] for part in parts]) for v in "xy")
    if y.size != len(X):
        raise ValueError(f"{path}: X has {len(X)} rows, but y has shape {y.shape}.")
    return pd.DataFrame(X.reshape(len(X), -1)), y.ravel()


def local_cluster(n_workers):
    """Start one-thread worker processes that only this machine can reach."""
    return Client(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@contextmanager
def noting_divergence(row):
    """Record a diverged fit in a table's row, and carry on. The paper's rates can."""
    try:
        yield
    except ValueError as error:
        if "diverged" not in str(error):
            raise
        row["diverged"] = True


class Report:
    """Prints tables, and writes them and figures to a folder."""

    def __init__(self, options, stand_in):
        self.data = options.path.stem if options.path else stand_in
        self.folder = options.out
        self.folder.mkdir(parents=True, exist_ok=True)

    def table(self, name, rows):
        """Write a DataFrame, or a list of dicts, to ``<name>.md``."""
        frame = pd.DataFrame(rows)
        frame.insert(0, "data", self.data)
        cells = pd.concat([frame.columns.to_frame().T, frame.astype(object)]).map(text)
        print(f"\n{cells.to_string(header=False, index=False)}\n", flush=True)
        cells = cells.map(lambda cell: re.sub(MARKUP, r"\\\g<0>", cell))
        lines = [f"| {' | '.join(row)} |" for row in cells.to_numpy()]
        lines.insert(1, "|---" * frame.shape[1] + "|")
        path = self.folder / f"{name}.md"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        print("Wrote", path)

    @contextmanager
    def figure(self, name, n_panels=1):
        """Give axes to draw on, then write them to ``<name>.png``."""
        size = 1 + 5 * n_panels, 4
        figure, axes = plt.subplots(1, n_panels, figsize=size, layout="constrained")
        figure.suptitle(self.data, parse_math=False)
        yield axes
        figure.savefig(self.folder / f"{name}.png", dpi=110)
        plt.close(figure)
        print("Wrote", self.folder / f"{name}.png")


MARKUP = r"[\\`*_|<>\[\]&~${}!]"


def text(value):
    """Word a cell, on one line. Floats get three significant digits."""
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
