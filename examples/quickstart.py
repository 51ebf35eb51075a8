"""Train a wavelet network on a local Dask cluster, beside scikit-learn's MLP.

    python quickstart.py                      # made-up orders: dates, text and gaps
    python quickstart.py loans.csv default    # your CSV or Parquet, and its target

This file needs nothing but the installed package, so copy it wherever you like.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from dask_wnn import WNNClassifier, WNNRegressor

MLP_ROWS = 20_000  # The MLP works in memory, so past this size it gets a sample.
PLAIN_CSV = "Save it with commas between values, and the names on its first line."


def make_orders(n_rows=8000):
    """Make up a shop's orders as it would export them, and whether each came late."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 365 * 86_400, n_rows)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")
    carriers = {"post": 0.8, "courier": -1.2, "freight": 0.3, None: 0.0}
    wishes = {"leave it at": -1.5, "ring twice at": 0.0, "needs a signature at": 2.0}
    places = ["the front door", "the side gate", "reception", "the garage"]
    carrier, wish, place = (
        rng.choice(list(options), n_rows) for options in (carriers, wishes, places)
    )
    weight = rng.lognormal(0.5, 0.9, n_rows).round(2)
    orders = pd.DataFrame(
        {
            "placed": placed.strftime("%Y-%m-%d %H:%M"),
            "carrier": carrier,
            "weight": np.where(rng.random(n_rows) < 0.1, np.nan, weight),
            "note": [
                f"{a} {b}, house {rng.integers(1, 300)}"
                for a, b in zip(wish, place, strict=True)
            ],
        }
    )
    risk = (
        np.log(weight) + 2 * (placed.hour >= 16) + 2 * (placed.day_of_week >= 4) - 2.5
    )
    risk += np.array(
        [carriers[c] + wishes[w] for c, w in zip(carrier, wish, strict=True)]
    )
    is_late = rng.logistic(size=n_rows) < 2 * risk
    return orders.assign(target=np.where(is_late, "late", "on time"))


def compare(frame, target, task):
    """Train both networks on 80% of a Dask DataFrame, and score them on the rest."""
    train, test = (part.persist() for part in frame.random_split([0.8, 0.2], 0))
    features = [column for column in frame.columns if column != target]
    task = task or guess_task(frame[target])
    print(f"Task: {task} of {target!r} from {len(features)} features.")

    # The wavelet network takes the partitions as they are: dates, text and gaps.
    WNN = WNNClassifier if task == "classification" else WNNRegressor
    wnn = WNN(random_state=0)
    start = time.perf_counter()
    wnn.fit(train[features], train[target])
    results = [(WNN.__name__, wnn, len(train), time.perf_counter() - start)]
    print(f"\nHow the columns were read:\n{wnn.columns_.dropna(axis=1, how='all')}")

    train, test = sample(train, MLP_ROWS), sample(test, 5 * MLP_ROWS)
    mlp = make_mlp(wnn.columns_["kind"], task, early_stopping=len(train) > 2000)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mlp.fit(train[features], train[target].to_numpy())
    results.append(("scikit-learn MLP", mlp, len(train), time.perf_counter() - start))

    print(f"\nOn {len(test):,} held-out rows:")
    measure = "accuracy" if task == "classification" else "R2"
    for name, model, n_rows, seconds in results:
        score = model.score(test[features], test[target].to_numpy())
        print(f"  {name:17} {measure} {score:.4f}  ({n_rows:,} rows, {seconds:.1f} s)")
    print("The first run also compiles the kernels; later ones load them from disk.")


def guess_task(y):
    """Take text, or up to about 30 distinct whole numbers, for classes."""
    if y.dtype.kind in "iuf" and (
        y.nunique_approx().compute() > 30 or (y % 1).any().compute()
    ):
        return "regression"
    return "classification"


def sample(frame, n_rows):
    """Bring about ``n_rows`` to memory."""
    share = n_rows / max(len(frame), 1)
    return (frame if share >= 1 else frame.sample(frac=share, random_state=0)).compute()


def as_text(values):
    return values.astype("string").fillna("")


def make_mlp(kinds, task, **settings):
    """Give scikit-learn's MLP, with the preparation that it needs."""

    def as_floats(convert):
        each = FunctionTransformer(lambda part: part.apply(convert).astype(float))
        return make_pipeline(each, SimpleImputer(add_indicator=True), StandardScaler())

    def as_days(column):
        dates = pd.to_datetime(column, "coerce", utc=True, format="mixed")
        return (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)

    numbers, dates = (kinds.index[kinds.str.startswith(k)] for k in ("number", "date"))
    prepare = make_column_transformer(
        (as_floats(lambda column: pd.to_numeric(column, "coerce")), numbers),
        (as_floats(as_days), dates),
        *(
            (
                make_pipeline(
                    FunctionTransformer(as_text), TfidfVectorizer(max_features=500)
                ),
                name,
            )
            for name in kinds.index[kinds == "text"]
        ),
        remainder=make_pipeline(
            FunctionTransformer(as_text),
            OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=100),
        ),
    )
    if task == "classification":
        return make_pipeline(prepare, MLPClassifier(random_state=0, **settings))
    mlp = make_pipeline(prepare, MLPRegressor(random_state=0, **settings))
    return TransformedTargetRegressor(mlp, transformer=StandardScaler())


def read_frame(path, target, encoding):
    """Give a Dask DataFrame of a Parquet file or folder, or of a CSV file."""
    if not (path.is_dir() or path.suffix.lower() in (".parquet", ".parq", ".pq")):
        return dd.from_pandas(read_csv(path, target, encoding), chunksize=250_000)
    frame = dd.read_parquet(path)
    require_target(frame, target, path)
    return frame


def read_csv(path, target, encoding):
    """Read comma-separated values, whose first line names the columns."""
    try:
        # Rows that are longer than the header must not just be cut short.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                path,
                encoding=encoding,
                index_col=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except pd.errors.ParserWarning:
        raise ValueError(f"{path} has more values than names. {PLAIN_CSV}") from None
    except pd.errors.ParserError as error:
        raise ValueError(f"{path}: {str(error).strip()}. {PLAIN_CSV}") from None
    require_target(frame, target, path)
    # A column with no name is empty, or holds row numbers, which can leak the class.
    frame = frame.loc[:, ~frame.columns.str.startswith("Unnamed: ")].dropna(how="all")
    if frame.empty:
        raise ValueError(f"{path} has no rows under its header.")
    unusable = frame[target].isna() | (frame[target] == target)
    is_word = pd.to_numeric(frame[target], "coerce").isna()
    unusable |= is_word & (is_word.sum() == 1)  # Such as a row of units.
    unusable.iloc[-1] |= str(frame.iloc[-1, 0]).lower() in ("total", "sum")
    if unusable.any():
        raise ValueError(
            f"{path}: row {unusable.idxmax() + 1} under the header is a total, a note "
            f"or a second header, or has no {target!r}; remove it."
        )
    if frame[target].dtype == float:  # An empty row turns the label 1 into 1.0.
        frame[target] = pd.to_numeric(frame[target], downcast="integer")
    return frame.reset_index(drop=True)


def require_target(frame, target, path):
    if target not in frame.columns:
        advice = "" if isinstance(frame, dd.DataFrame) else f" {PLAIN_CSV}"
        raise ValueError(
            f"{path} has no column {target!r}, only {list(frame)[:20]}.{advice}"
        )


def run(main):
    """Call ``main``, and report bad input briefly rather than with a traceback."""
    try:
        main()
    except UnicodeError as error:
        sys.exit(f"error: {error}. Save the file as UTF-8, or pass --encoding.")
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"error: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, help="a CSV or Parquet file")
    parser.add_argument("target", nargs="?", default="target", help="what to predict")
    parser.add_argument("--task", choices=["classification", "regression"])
    parser.add_argument("--encoding", default="utf-8-sig", help="of a CSV file")
    options = parser.parse_args()
    if options.path:
        frame = read_frame(options.path, options.target, options.encoding)
    else:
        frame = dd.from_pandas(make_orders(), npartitions=4)
    print(frame.head(3).to_string(max_cols=8, max_colwidth=32), "\n")

    local = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=2, worker_dashboard_address="127.0.0.1:0", **local) as client:
        print(f"Started {len(client.nthreads())} Dask workers.")
        compare(frame, options.target, options.task)


if __name__ == "__main__":
    run(main)
