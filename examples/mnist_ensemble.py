"""Compare one network with reordering ensembles, as the ensemble paper does on MNIST.

    python mnist_ensemble.py              # the small digits that scikit-learn bundles
    python mnist_ensemble.py mnist.npz    # as Keras stores it; CSV and Parquet work too

Members are sigmoid networks like the paper's, or single wavelet networks. Each kind
is tried with both samplings, with and without selection, and under every combiner.
"""

import time
from itertools import product

import numpy as np
from common import PAPER, Report, count, make_parser, read_table
from quickstart import run
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from dask_wnn import ReorderingEnsembleClassifier, WNNClassifier
from dask_wnn.plotting import plot_error_correlations, plot_loss_curves

COMBINERS = "mean", "median", "max", "min", "product", "vote", "weighted"


def sigmoid_members(passes):
    """Vary the size, rate and momentum, as the paper does. It gives no values."""
    shared = PAPER | {"batch_size": 32, "max_iter": passes, "early_stopping": True}
    variety = (100, 0.1, 0.9), (100, 0.3, 0.5), (50, 0.1, 0.9), (75, 0.2, 0.7)
    return [
        WNNClassifier((n,), "logistic", learning_rate_init=rate, momentum=m, **shared)
        for n, rate, m in variety
    ]


def split(y):
    """Give training, validation and test rows, 5 : 1 : 1. MNIST keeps its own split."""
    rows, size = np.arange(len(y)), len(y) // 7
    if len(y) == 70_000:
        return np.split(rows, [50_000, 60_000])
    rest, test = train_test_split(rows, test_size=size, stratify=y, random_state=0)
    return *train_test_split(
        rest, test_size=size, stratify=y[rest], random_state=0
    ), test


def main():
    parser = make_parser(__doc__, "npz, CSV or Parquet")
    parser.add_argument("--members", type=count, default=8, help="in each ensemble")
    parser.add_argument("--passes", type=count, help="a cap for every network")
    options = parser.parse_args()
    X, y = read_table(options) if options.path else load_digits(return_X_y=True)
    report = Report(options, "digits")
    X, (train, validation, test) = np.asarray(X), split(y)
    n_members, passes = (2, 2) if options.quick else (options.members, options.passes)

    def fit(model):
        start = time.perf_counter()
        model.fit(X[train], y[train], X_val=X[validation], y_val=y[validation])
        return time.perf_counter() - start

    def error(model):
        return 100 * (1 - model.score(X[test], y[test]))

    kinds = {
        "sigmoid": sigmoid_members(passes or 100)[:n_members],
        "wavelet": [WNNClassifier(n_members=1, max_iter=passes or "auto")],
    }
    WNNClassifier().fit([[0], [1]], [0, 1])  # Loads the kernels, which is not timed.
    table = []
    for kind, members in kinds.items():
        single = WNNClassifier(**members[0].get_params() | {"random_state": 0})
        row = {"members": kind, "sampling": "one network", "selection": "–", "kept": 1}
        table.append(row | {"seconds": fit(single), "mean": error(single)})

        for sampling, threshold in product(("partition", "reorder"), (None, "auto")):
            ensemble = ReorderingEnsembleClassifier(
                members,
                n_members,
                sampling=sampling,
                threshold=threshold,
                random_state=0,
            )
            seconds = fit(ensemble)
            row = {
                "members": kind,
                "sampling": sampling,
                "selection": threshold or "none",
            }
            row |= {"kept": len(ensemble.estimators_), "seconds": seconds}
            # The combiner only acts in prediction, so one fit serves them all.
            errors = {
                name: error(ensemble.set_params(combiner=name)) for name in COMBINERS
            }
            table.append(row | errors)

    print("Test error, %, under each combiner:")
    report.table("ensemble", table)
    with report.figure("ensemble", 2) as (left, right):
        plot_loss_curves(single, ax=left).set_title("One wavelet network")
        plot_error_correlations(ensemble, ax=right).set_title(
            "Reordered wavelet members"
        )


if __name__ == "__main__":
    run(main)
