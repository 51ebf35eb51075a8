"""The rows that a learner keeps, to train on them again."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.containers import Table, join_rows, take_rows
from .._estimators.base import TableEstimator
from .._estimators.responses import check_columns


class Rows(NamedTuple):
    """Features and their targets, in memory."""

    X: Any
    y: np.ndarray


def in_known_order(estimator: Any, X: Any) -> Any:
    """Put a frame's columns in the estimator's order, if they are the same ones."""
    if hasattr(type(X), "iloc") and X.ndim == 2:
        names = getattr(estimator, "feature_names_in_", np.empty(0)).tolist()
        found = X.columns.tolist()
        if found != names and len(found) == len(names) and set(found) == set(names):
            return X[names]
    return X


def read_rows(estimator: Any, rows: Rows) -> Rows:
    """Give rows in the form that a fitted estimator takes most cheaply.

    Ours take plain arrays, so a frame is parsed once however often it is replayed.
    """
    X = in_known_order(estimator, rows.X)
    if isinstance(estimator, TableEstimator):
        schema = estimator._schema
        check_columns(estimator, schema, X)
        X = schema.read(X)
    return Rows(X, rows.y)


def copy_rows(rows: Rows) -> Rows:
    """Detach rows from the producer's buffers."""
    X = rows.X
    X = Table(X.numbers.copy(), X.keys.copy()) if isinstance(X, Table) else X.copy()
    return Rows(X, rows.y.copy())


def keep_latest(
    batches: tuple[Rows, ...], n_batches: float, n_rows: float
) -> tuple[Rows, ...]:
    """Keep the end of a run of batches, within both limits."""
    kept: list[Rows] = []
    for rows in reversed(batches):
        if len(kept) >= n_batches or n_rows <= 0:
            break
        if len(rows.y) > n_rows:
            tail = slice(-int(n_rows), None)
            rows = copy_rows(Rows(take_rows(rows.X, tail), rows.y[tail]))
        kept.append(rows)
        n_rows -= len(rows.y)
    return tuple(reversed(kept))


def join(batches: tuple[Rows, ...]) -> Rows:
    """Put batches one under another, oldest first."""
    if len(batches) == 1:
        return batches[0]
    features, targets = zip(*batches, strict=True)
    newest = batches[-1]
    if isinstance(newest.X, pd.DataFrame):
        features = tuple(pd.DataFrame(X, columns=newest.X.columns) for X in features)
    shape = (-1, *newest.y.shape[1:])  # A column and a vector are the same target.
    if any(y.ndim != len(shape) for y in targets):
        targets = tuple(y.reshape(shape) for y in targets)
    return Rows(join_rows(*features), np.concatenate(targets))
