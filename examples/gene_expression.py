"""Tell one tissue from the others by gene expression, as the parallel WNN paper does.

    python gene_expression.py                  # a synthetic stand-in
    python gene_expression.py genes.csv --target tissue
    python gene_expression.py --openml 1138    # OVA_Uterus; 1139 is OVA_Omentum

A t-test picks 100 genes and a network classifies, with Morlet or Gaussian units,
first over repeated folds and then on a stream of ten batches.
"""

import time

import dask.array as da
import numpy as np
import pandas as pd
from common import (
    PARTITIONS,
    Report,
    contenders,
    count,
    make_learner,
    make_parser,
    noting_divergence,
    read_table,
)
from quickstart import run
from sklearn.datasets import fetch_openml
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from dask_wnn import TStatisticSelector, WNNClassifier

METRICS = ["sensitivity", "specificity", "AUC"]


def select(X, y, chosen_on):
    """Keep the top 100 genes. Choosing them on test rows would flatter the scores."""
    selector = TStatisticSelector(k=100).fit(X.iloc[chosen_on], y[chosen_on])
    return np.asarray(selector.transform(X), float)


def static(X, y, folds, passes):
    """Yield a row of scores for each fold and network."""
    for train, test in folds.split(X, y):
        genes = select(X, y, train)
        # The paper's replicas each see one partition, so its rows must be mixed.
        train = np.random.default_rng(0).permutation(train)
        blocks = da.from_array(genes[train], (-(-len(train) // PARTITIONS), -1))
        models = contenders(WNNClassifier, 150, 0.45, 32, passes)
        for (name, wavelet), model in models.items():
            row = {"settings": name, "wavelet": wavelet}
            with noting_divergence(row):
                start = time.perf_counter()
                model.fit(blocks, y[train])
                row["seconds"] = time.perf_counter() - start
                predictions = model.predict(genes[test])
                row["sensitivity"] = recall_score(y[test], predictions)
                row["specificity"] = recall_score(~y[test], ~predictions)
                row["AUC"] = roc_auc_score(
                    y[test], model.predict_proba(genes[test])[:, 1]
                )
            yield row


def streaming(X, y, n_streams, passes):
    """Choose genes on a third of the rows, and stream the others in ten batches."""
    splits = StratifiedShuffleSplit(n_streams, test_size=2 / 3, random_state=0)
    for history, stream in splits.split(X, y):
        genes = select(X, y, history)
        models = contenders(WNNClassifier, 150, 0.2, 16, passes)
        for (name, wavelet), model in models.items():
            learner = make_learner(name, model)
            row = {"settings": name, "wavelet": wavelet}
            with noting_divergence(row):
                start = time.perf_counter()
                for batch in np.array_split(stream, 10):
                    learner.update(genes[batch], y[batch])
                row["seconds"] = time.perf_counter() - start
                row |= {metric: learner.metrics_[metric.lower()] for metric in METRICS}
            yield row


def summarise(rows):
    """Average over the runs that did not diverge, and count those that did."""
    columns = ["settings", "wavelet", *METRICS, "seconds", "diverged"]
    runs = pd.DataFrame(rows, columns=columns).groupby(columns[:2], sort=False)
    table = runs[[*METRICS, "seconds"]].mean()
    table.insert(3, "AUC s.d.", runs["AUC"].std())
    table["diverged"] = runs["diverged"].agg(
        lambda runs: f"{runs.count()} of {len(runs)}"
    )
    return table.reset_index()


def synthetic(n_rows, n_genes):
    """Make noisy expression levels, of which 40 are a little higher in one class."""
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.2
    logs = rng.normal(size=(n_rows, n_genes))
    logs[y, :40] += rng.uniform(0.2, 0.9, 40)
    return pd.DataFrame(np.exp(logs / 2)), np.where(y, "uterus", "other")


def main():
    parser = make_parser(__doc__, "CSV, Parquet or npz, with a row for each sample")
    parser.add_argument("--openml", type=int, metavar="ID", help="download a data set")
    parser.add_argument("--positive", help="the class to detect (default: the rarest)")
    parser.add_argument("--repeats", type=count, default=3, help="of five folds")
    options = parser.parse_args()
    if options.path and options.openml:
        parser.error("give a path or --openml, not both")
    if options.path:
        X, y = read_table(options)
    elif options.openml:
        X, y = fetch_openml(data_id=options.openml, as_frame=True, return_X_y=True)
        X = X.drop(columns="ID_REF", errors="ignore")  # The sample's number.
    else:
        X, y = synthetic(*((100, 150) if options.quick else (400, 5000)))
    report = Report(
        options, f"OpenML {options.openml}" if options.openml else "synthetic"
    )

    labels = pd.Series(y).astype(str)
    sizes = labels.value_counts().sort_index()
    positive = options.positive or sizes.idxmin()
    y = (labels == positive).to_numpy()
    if min(y.sum(), (~y).sum()) < 8:
        raise ValueError(
            f"The class {positive!r} and the rest need 8 rows each, but the classes "
            f"have {sizes.head(20).to_dict()}. Choose one with --positive."
        )
    print(
        f"{report.data}: {len(y)} samples, {X.shape[1]} genes; detecting {positive!r}"
    )

    n_folds, repeats, passes = (2, 1, 2) if options.quick else (5, options.repeats, 100)
    folds = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=repeats, random_state=0)
    WNNClassifier().fit([[0], [1]], [0, 1])  # Loads the kernels, which is not timed.
    tables = {
        "static": summarise(static(X, y, folds, passes)),
        "streaming": summarise(streaming(X, y, repeats, passes)),
    }
    with report.figure("genes", 2) as axes:
        for ax, (mode, table) in zip(axes, tables.items(), strict=True):
            report.table(f"genes-{mode}", table)
            areas = table.pivot(index="settings", columns="wavelet", values="AUC")
            areas.plot.bar(ax=ax, title=mode, ylabel="AUC", ylim=(0, 1.15), rot=0)
            ax.set_xlabel("settings (no bar: every fit diverged)")
            ax.legend(loc="upper center", ncols=2)


if __name__ == "__main__":
    run(main)
