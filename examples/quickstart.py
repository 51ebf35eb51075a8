"""Train a wavelet network on a local Dask cluster, beside scikit-learn's MLP.

    python quickstart.py                      # handwritten digits, from scikit-learn
    python quickstart.py loans.csv default    # your CSV or Parquet, and its target

This file needs nothing but the installed package, so copy it wherever you like.
"""

import argparse
import csv
import gzip
import re
import sys
import time
import warnings
from itertools import islice, product
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
from distributed import Client
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from dask_wnn import WNNClassifier, WNNRegressor

MLP_ROWS = 20_000  # The MLP works in memory, so past this size it gets a sample.
COMMA_NUMBER = r'(?m)(^|[;\t|])[" ]*-?(0,\d+|\d+,(\d\d?|\d{4,}))[" ]*($|[;\t|])'
NUMBER_OR_DATE = (
    r"[-+−($€£ ]*\d[\d.,'’/:T\s+-]*([eE][-+]?\d+|[AP]M|Z)?[%€$)\s]*"
    r"|(\d\d?[ -])?[A-Z][a-z]{2,8}[ -](\d\d?, \d{4}|(19|20)\d\d)"
)


def compare(frame, target, task):
    """Train both networks on 80% of a Dask DataFrame, and score them on the rest."""
    train, test = (part.persist() for part in frame.random_split([0.8, 0.2], 0))
    features = [column for column in frame.columns if column != target]
    task = task or guess_task(frame[target])
    print(f"Task: {task} of {target!r} from {len(features)} features.")

    # The wavelet network takes the partitions as they are: text, gaps and all.
    WNN = WNNClassifier if task == "classification" else WNNRegressor
    wnn = WNN(random_state=0, verbose=1)
    start = time.perf_counter()
    wnn.fit(train[features], train[target])
    results = [(WNN.__name__, wnn, len(train), time.perf_counter() - start)]

    train, test = sample(train, MLP_ROWS), sample(test, 5 * MLP_ROWS)
    mlp = make_mlp(train[features], task)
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


def make_mlp(X, task):
    """Give scikit-learn's default MLP, with the preparation that it needs."""
    dates = X.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
    numbers = X.select_dtypes(["number", "bool"]).columns.difference(dates)
    scale = SimpleImputer(add_indicator=True), StandardScaler()
    as_floats = FunctionTransformer(lambda part: part.astype(float))
    as_days = FunctionTransformer(
        lambda part: part.apply(lambda c: (c - X[c.name].min()) / pd.Timedelta(days=1))
    )
    prepare = make_column_transformer(
        (make_pipeline(as_floats, *scale), numbers),
        (make_pipeline(as_days, as_floats, *scale), dates),
        remainder=make_pipeline(
            FunctionTransformer(lambda part: part.astype(str)),
            OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=100),
        ),
    )
    if task == "classification":
        return make_pipeline(prepare, MLPClassifier(random_state=0))
    mlp = make_pipeline(prepare, MLPRegressor(random_state=0))
    return TransformedTargetRegressor(mlp, transformer=StandardScaler())


def read_frame(path, target, encoding):
    """Give a Dask DataFrame of a Parquet file or folder, or of a CSV file."""
    if not (path.is_dir() or path.suffix.lower() in (".parquet", ".parq", ".pq")):
        return dd.from_pandas(read_csv(path, target, encoding), chunksize=250_000)
    frame = dd.read_parquet(path)
    if target not in frame.columns:
        raise ValueError(f"{path} has no column {target!r}: {list(frame)[:20]}.")
    return frame


def read_csv(path, target, encoding):
    """Read a CSV file as spreadsheets save them, or name the line that is unclear."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file, warnings.catch_warnings():
        lines = list(islice(file, 200))
        top, mark, names = find_header(lines, target, path)
        # "1,5" proves a decimal comma, whereas "1,500" could be a whole number.
        commas = mark != "," and re.search(COMMA_NUMBER, "".join(lines[top + 1 :]))
        file.seek(0)
        # Rows that are longer than the header must not just be cut short.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            file,
            sep=mark,
            skiprows=top,
            decimal="," if commas else ".",
            na_values=["?", "-", "."],
            skipinitialspace=True,
            skip_blank_lines=False,
            index_col=False,
            low_memory=False,
        ).set_axis(names, axis=1)
    frame.index += top + 2  # Line numbers, for messages.
    # A column with no name is empty, or holds row numbers, which can leak the class.
    frame = frame.loc[:, frame.columns != ""].dropna(how="all").infer_objects()
    if frame.empty:
        raise ValueError(f"{path} has no rows under its header.")
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = read_text(frame[name], path)
    unusable = frame[target].isna()
    unusable.iloc[-1] |= str(frame.iloc[-1, 0]).lower() in ("total", "sum")
    if unusable.any():
        line = unusable.idxmax()
        raise ValueError(f"{path}, line {line}: a total, or no {target!r}; remove it.")
    if frame[target].dtype == float:  # An empty row turns the label 1 into 1.0.
        frame[target] = pd.to_numeric(frame[target], downcast="integer")
    return frame.reset_index(drop=True)


def find_header(lines, target, path):
    """Give the place, separator and names of the first line that names the target."""
    for (top, line), mark in product(enumerate(lines), ",;\t|"):
        cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True))
        names = [cell.strip() for cell in cells]
        given = [name for name in names if name]
        if target in given and len(given) > 1:
            if len(set(given)) < len(given):
                raise ValueError(f"{path}, line {top + 1}: a column name is repeated.")
            return top, mark, names
    raise ValueError(
        f"{path} has no header with a column {target!r} beside the features. "
        f"It begins {''.join(lines[:1])[:200]!r}."
    )


def read_text(column, path):
    """Parse ISO dates. Refuse numbers and dates that would pass for categories."""
    text = column.dropna().astype(str).str.strip()
    is_date = text.str.match(r"\d{4}-\d\d-\d\d")
    if is_date.all():
        return pd.to_datetime(text, format="ISO8601", utc=True)
    if text.nunique() > 12 and text.str.fullmatch(NUMBER_OR_DATE).mean() > 0.8:
        line = (is_date | pd.to_numeric(text, errors="coerce").notna()).idxmin()
        raise ValueError(
            f"{path}, line {line}: cannot read {text[line]!r} in {column.name!r}. "
            "Write numbers as 1234.5 and dates as 2024-01-31, start codes with a "
            "letter, leave missing values empty, and remove totals and notes."
        )
    return text.str.normalize("NFKC")  # So that text which looks alike is alike.


def run(main):
    """Call ``main``, and report bad input in one line rather than a traceback."""
    try:
        main()
    except UnicodeError as error:
        sys.exit(f"error: {error}. Save the file as UTF-8, or pass --encoding.")
    except (
        OSError,
        ValueError,
        TypeError,
        csv.Error,
        pd.errors.ParserWarning,
    ) as error:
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
        frame = dd.from_pandas(load_digits(as_frame=True).frame, npartitions=4)

    local = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=2, worker_dashboard_address="127.0.0.1:0", **local) as client:
        print(f"Started {len(client.nthreads())} Dask workers.")
        compare(frame, options.target, options.task)


if __name__ == "__main__":
    run(main)
