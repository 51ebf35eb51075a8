"""Compare k nearest neighbours, a sigmoid MLP and the default wavelet network.

    python knn_versus_mlp.py                   # handwritten digits, from scikit-learn
    python knn_versus_mlp.py table.csv --target label

Each is fitted on a training set. The development set chooses k, and nothing looks
at the evaluation set before the final errors. Features must be numbers.
"""

import time

import numpy as np
from common import Report, make_parser, read_table
from quickstart import run
from sklearn.datasets import load_digits
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dask_wnn import WNNClassifier

MAX_K = 200


def knn_errors(search, train_classes, X, classes):
    """Give the error for every k, out of one search for the most neighbours.

    Classes are numbered from 0, and a tied vote goes to the first.
    """
    mistakes = np.zeros(search.n_neighbors)
    for start in range(0, len(X), 5000):
        rows = slice(start, start + 5000)
        neighbours = search.kneighbors(X[rows], return_distance=False)
        votes = np.zeros((len(neighbours), train_classes.max() + 1), int)
        for k, voters in enumerate(neighbours.T):
            votes[np.arange(len(votes)), train_classes[voters]] += 1
            mistakes[k] += (votes.argmax(axis=1) != classes[rows]).sum()
    return mistakes / len(X)


def sigmoid_mlp(passes):
    """Give the report's network, with Keras's defaults where it names no value."""
    return WNNClassifier(
        (128, 128),
        "logistic",
        solver="adamax",
        learning_rate_init=0.002,
        learning_rate="constant",
        batch_size=32,
        max_iter=passes,
        dropout=(0.4, 0.8),
        weight_decay=0.0,
        skip_connection=False,
        scaling=None,
        early_stopping=False,
        n_replicas=1,
        random_state=0,
    )


def table_row(model, errors, start):
    percent = {f"{name} error, %": 100 * error for name, error in errors.items()}
    return {"model": model, **percent, "seconds": time.perf_counter() - start}


def main():
    options = make_parser(__doc__, "CSV, Parquet or npz").parse_args()
    X, y = read_table(options) if options.path else load_digits(return_X_y=True)
    report = Report(options, "digits")
    y = np.unique(y, return_inverse=True)[1]

    rows = np.arange(len(y))
    rest, evaluation = train_test_split(rows, test_size=0.2, stratify=y, random_state=0)
    train, dev = train_test_split(rest, test_size=0.1, stratify=y[rest], random_state=0)
    sets = {"training": train, "development": dev, "evaluation": evaluation}
    raw = np.asarray(X, float)
    scaled = (
        make_pipeline(SimpleImputer(), StandardScaler()).fit(raw[train]).transform(raw)
    )

    # A training row counts among its own neighbours, as in the report.
    start = time.perf_counter()
    search = NearestNeighbors(n_neighbors=min(MAX_K, len(train))).fit(scaled[train])
    curves = {n: knn_errors(search, y[train], scaled[s], y[s]) for n, s in sets.items()}
    k = curves["development"].argmin() + 1
    errors = {name: curve[k - 1] for name, curve in curves.items()}
    table = [table_row(f"k-NN, k = {k}", errors, start)]

    default = WNNClassifier(max_iter=2 if options.quick else "auto", random_state=0)
    sigmoid = sigmoid_mlp(2 if options.quick else 50)
    sigmoid_mlp(2).fit([[0], [1]], [0, 1])  # Loads the kernels, which is not timed.
    contenders = ("sigmoid MLP", sigmoid, scaled), ("default WNN", default, raw)
    for name, model, features in contenders:
        start = time.perf_counter()
        model.fit(features[train], y[train])
        errors = {n: 1 - model.score(features[s], y[s]) for n, s in sets.items()}
        table.append(table_row(name, errors, start))
    report.table("knn", table)

    with report.figure("knn") as ax:
        for name, curve in curves.items():
            ax.plot(np.arange(len(curve)) + 1, 100 * curve, label=f"k-NN, {name}")
        for row, style in zip(table[1:], (":", "--"), strict=True):
            label = f"{row['model']}, evaluation"
            ax.axhline(row["evaluation error, %"], c="black", ls=style, label=label)
        ax.set(xlabel="k", ylabel="error, %")
        ax.legend()


if __name__ == "__main__":
    run(main)
