"""The rows that a learner keeps, to train on them again."""

from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse, vstack

from .._data.containers import Table, as_features, join_rows, take_rows
from .._data.dataset import make_block
from .._estimators.columns import check_columns
from .._estimators.table import TableEstimator
from .._online.drift import UsualError

# The automatic window. It reaches back so many rows, or batches if that is further.
_REACH_ROWS, _REACH_BATCHES = 1000, 4
_MAX_CELLS = 2**20  # The window is copied for each batch, so wide rows are fewer.
_REPLAYS, _MIN_REPLAYED, _MAX_REPLAYED = 3, 24, 1024  # For each new row; in all.
_NEAR = 12  # The age, in rows, below which all are about as likely to be replayed.
_TURNS = 16  # Different samples, taken in turn.
_GOLDEN = 0.6180339887498949


class Rows(NamedTuple):
    """Features and their targets, in memory."""

    X: Any
    y: np.ndarray

    def take(self, places: np.ndarray) -> "Rows":
        """Copy the rows at some positions."""
        X = self.X
        if isinstance(X, Table):
            X = Table(X.numbers.take(places, 0), X.keys.take(places, 0))
        else:
            X = X[places] if issparse(X) else X.take(places, 0)
        return Rows(X, self.y.take(places, 0))

    def tail(self, count: float) -> "Rows":
        """View the last rows. A short end of many is copied, to free the rest."""
        start = len(self.y) - count
        if start <= 0:
            return self
        if start > count:
            return self.take(np.arange(start, len(self.y)))
        return Rows(take_rows(self.X, slice(start, None)), self.y[start:])  # type: ignore[misc]


def reads_tables(estimator: Any) -> bool:
    """Tell our networks, and ensembles of them, from other libraries' models."""
    return isinstance(estimator, TableEstimator) and getattr(
        estimator, "_reads_tables", True
    )


def pair_rows(X: Any, y: Any) -> Rows:
    """Check and pair a batch. A sparse matrix is the estimator's to take or refuse."""
    if issparse(X):
        return Rows(X.tocsr(), pair_rows(np.empty((X.shape[0], 1)), y).y)
    block = make_block(X, y)
    return Rows(block.X, np.asarray(block.y))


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
    if reads_tables(estimator):
        schema = estimator._schema
        check_columns(estimator, schema, X)
        X = schema.read(as_features(X))
    return Rows(X, rows.y)


def join(*parts: Rows) -> Rows:
    """Put rows one under another. They take the form of the last."""
    features, targets = zip(*parts, strict=True)
    X, y = parts[-1]
    if isinstance(X, pd.DataFrame):
        features = tuple(pd.DataFrame(part, columns=X.columns) for part in features)
    if targets[0].ndim != y.ndim:  # A column and a vector are the same target.
        targets = tuple(part.reshape(-1, *y.shape[1:]) for part in targets)
    X = vstack(features, "csr") if issparse(X) else join_rows(*features)
    return Rows(X, np.concatenate(targets))


class Window(NamedTuple):
    """The latest rows, oldest first, and their batches' sizes and usual error."""

    rows: Rows | None = None
    sizes: tuple[int, ...] = ()
    usual: UsualError = UsualError()


class Slider(NamedTuple):
    """How a window moves on, and what of it is trained on. ``length`` is in batches."""

    length: int | str
    max_rows: int | None

    def reach(self, n_new: float, n_columns: int) -> float:
        """Give the most rows that a window keeps after a batch of ``n_new``."""
        if self.length != "auto":
            return 0 if self.length == 2 else self.max_rows or inf
        wanted = max(_REACH_ROWS, _REACH_BATCHES * min(n_new, _MAX_REPLAYED))
        return self.max_rows or min(wanted, _MAX_CELLS // n_columns)

    def choose(
        self, n_kept: int, n_new: int, number: int, with_new: bool = True
    ) -> np.ndarray:
        """Choose what to train on, among kept rows followed by batch ``number``."""
        end = n_kept + n_new
        count = int(min(end, max(n_new, self.max_rows or inf)))
        stop = end if with_new else n_kept
        if self.length != "auto":
            return np.arange(end - count, stop)
        if not with_new:
            replayed = end - 1 - _ages(count, n_new, number % _TURNS)
            return replayed[replayed < n_kept]
        choose = _recall_places if n_new <= _MAX_REPLAYED else _places
        return choose(end, count, n_new, number % _TURNS)

    def review(
        self, window: Window, values: tuple | None, classifies: bool, n_new: int
    ) -> Window:
        """Note a new batch's metrics. An automatic window empties at a drift."""
        if self.length != "auto" or values is None:
            return window
        error, least = (1 - values[0], 0.2) if classifies else (values[1], 0.0)
        has_drifted = window.usual.is_alarmed_by(error, n_new, least)
        rows = None if has_drifted else window.rows
        return Window(rows, (), window.usual.after(error))

    def slide(self, window: Window, rows: Rows, n_new: int, reach: float) -> Window:
        """Give the next window, from ``rows`` that end with a batch of ``n_new``."""
        if isinstance(self.length, str):
            return Window(rows.tail(reach), (), window.usual)
        sizes = (*window.sizes, n_new)[2 - self.length :]
        return Window(rows.tail(min(reach, sum(sizes))), sizes)


def _ages(n_rows: int, n_new: int, turn: int) -> np.ndarray:
    """Give the ages of the rows to replay, oldest first.

    They are spread evenly on a log scale, so a row's chance falls as 1 / age.
    Recent rows follow a drift, and older ones keep the network from forgetting.
    """
    count = min(max(_REPLAYS * n_new, _MIN_REPLAYED), _MAX_REPLAYED, _REPLAYS * n_rows)
    count -= (count + n_new) % 16 if count > 16 else 0  # Kernels take 16 at a time.
    points = (np.arange(count)[::-1] + turn * _GOLDEN % 1) / count
    near = max(_NEAR, n_new / 4)
    ages = (near * (1 + n_rows / near) ** points - near).astype(np.intp)
    return ages.clip(max=n_rows - 1)


def _places(end: int, n_rows: int, n_new: int, turn: int) -> np.ndarray:
    replayed = end - 1 - _ages(n_rows, n_new, turn)
    return np.concatenate([replayed, np.arange(end - n_new, end)])


_recall_places = lru_cache(maxsize=128)(_places)
