"""Load and split public data sets. A floating-point target means regression."""

from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
import sklearn.datasets
from sklearn.model_selection import train_test_split

BUNDLED = ("iris", "wine", "diabetes", "breast_cancer")
QUICK_ROWS, QUICK_FEATURES = 600, 100


class Split(NamedTuple):
    X_train: Any
    X_test: Any
    y_train: np.ndarray
    y_test: np.ndarray


def is_regression(y):
    return y.dtype.kind == "f"


def load(settings, name):
    """Return raw features and targets, in file order; a small sample if quick."""
    X, y = _read(settings.data, name)
    if is_regression(y):
        y = y.astype(np.float32)  # A float64 target would slow the MLP's products.
    if settings.quick:
        rows = np.arange(0, len(y), max(1, len(y) // QUICK_ROWS))
        if not is_regression(y):  # A class must be large enough to stratify.
            rows = rows[pd.Series(rows).groupby(y[rows]).transform("size") >= 10]
        columns = np.arange(0, X.shape[1], max(1, X.shape[1] // QUICK_FEATURES))
        X, y = X.take(rows, axis=0).take(columns, axis=1), y[rows]
    return X, y


def take(X, y, train, test):
    """Split features and targets by row positions."""
    return Split(X.take(train, axis=0), X.take(test, axis=0), y[train], y[test])


def load_split(settings, name, seed=0, file_order=False):
    """A random 80:20 split, stratified for classes; MNIST keeps its official split."""
    X, y = load(settings, name)
    rows = np.arange(len(y))
    if name == "mnist":
        return take(X, y, *np.split(rows, [len(y) * 6 // 7]))
    classes = None if is_regression(y) else y
    train, test = train_test_split(
        rows, test_size=0.2, random_state=seed, stratify=classes
    )
    return take(X, y, np.sort(train) if file_order else train, test)


def _read(directory, name):
    if name in BUNDLED:
        return getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    if not (path := directory / f"{name}.npz").exists():
        frame = pd.read_parquet(path.with_suffix(".parquet"))
        frame = frame.rename(columns=quote)  # LightGBM refuses some punctuation.
        return frame.drop(columns="target"), frame["target"].to_numpy()
    with np.load(path) as file:
        if "X" in file:
            return file["X"], file["y"]
        return [np.concatenate([file[f"{v}_train"], file[f"{v}_test"]]) for v in "Xy"]
