"""Tune a network on a Dask DataFrame with scikit-learn's GridSearchCV, on a cluster.

    python grid_search.py                      # handwritten digits, from scikit-learn
    python grid_search.py table.parquet --target label

The features never gather in one process: each fold is a lazy view of the partitions.
"""

import dask.dataframe as dd
import joblib
import pandas as pd
from common import Report, local_cluster, make_parser
from quickstart import guess_task, read_frame, run
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, KFold

from dask_wnn import WNNClassifier, WNNRegressor, make_indexable


def main():
    parser = make_parser(__doc__, "CSV, or a Parquet file or folder")
    parser.add_argument("--task", choices=["classification", "regression"])
    options = parser.parse_args()
    if options.path:
        frame = read_frame(options.path, options.target, options.encoding)
    else:
        frame = dd.from_pandas(load_digits(as_frame=True).frame, npartitions=4)
    report = Report(options, "digits")
    grid = {
        "activation": ["morlet", "gaussian"],
        "weight_decay": [0.1] if options.quick else [0.01, 0.1, 1.0],
    }

    with local_cluster(n_workers=2):
        frame = frame.persist()
        X, y = frame.drop(columns=options.target), frame[options.target]
        classifies = (options.task or guess_task(y)) == "classification"
        WNN = WNNClassifier if classifies else WNNRegressor
        model = WNN(max_iter=2 if options.quick else "auto", random_state=0)
        search = GridSearchCV(
            model,
            grid,
            cv=KFold(3, shuffle=True, random_state=0),
            n_jobs=2,
            error_score="raise",
        )
        # scikit-learn cannot index a Dask DataFrame, but it can index these views.
        X, y = make_indexable(X, y)
        # Under this backend, candidates run side by side on the cluster.
        with joblib.parallel_config(backend="dask"):
            search.fit(X, y)

    measure = "accuracy" if classifies else "R2"
    table = pd.DataFrame(search.cv_results_["params"])
    table[measure] = search.cv_results_["mean_test_score"]
    table["s.d."] = search.cv_results_["std_test_score"]
    print("Best:", search.best_params_)
    report.table("grid-search", table.sort_values(measure, ascending=False))
    with report.figure("grid-search") as ax:
        scores = table.pivot(index="weight_decay", columns="activation", values=measure)
        scores.plot(ax=ax, marker="o", logx=True, ylabel=measure)


if __name__ == "__main__":
    run(main)
