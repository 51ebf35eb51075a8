"""Predictions that were served, kept by their rows' ids until the labels come."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._data.containers import from_arrow
from .._data.partitions import is_lazy
from .defaults import MAX_SERVED
from .scoring import Answers


def split_ids(X: Any, column: Any) -> tuple[Any, list | None]:
    """Take the ids out of rows that have them. Those of lazy rows are not read."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        rows = [*map(dict, X)]
        return rows, _hashable([record.pop(column, None) for record in rows], column)
    if hasattr(type(X), "to_pandas") and not is_lazy(X):
        X = from_arrow(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and isinstance(column, int):
        return np.delete(X, column, 1), _hashable(X[:, column].tolist(), column)
    if not hasattr(type(X), "columns") or column not in X.columns:
        return X, None
    ids = None if is_lazy(X) else _hashable(X[column].tolist(), column)
    return X.drop(columns=column), ids


def _hashable(ids: list, column: Any) -> list:
    try:
        hash(tuple(ids))
    except TypeError as error:
        raise TypeError(
            f"The ids in {column!r} must be text or numbers: {error}."
        ) from None
    return ids


class Served:
    """The latest answers, by id. Threads may add to it while a batch is scored."""

    def __init__(self) -> None:
        self._rows: OrderedDict[Any, tuple[Answers, int]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, ids: list, answers: Answers) -> None:
        """Remember a copy of the answers, in place of earlier ones for these ids."""
        answers = Answers(*(part if part is None else part.copy() for part in answers))
        with self._lock:
            for row, key in enumerate(ids):
                if pd.isna(key) is not True:
                    self._rows[key] = answers, row
                    self._rows.move_to_end(key)
            while len(self._rows) > MAX_SERVED:
                self._rows.popitem(last=False)

    def recall(self, ids: list, answers: Answers) -> Answers:
        """Overwrite the current model's answers with those that were served."""
        predictions, _, classes, scores = answers
        for row, key in enumerate(ids):
            if (found := self._rows.get(key)) is None:
                continue
            served, place = found
            predictions[row] = served.predictions[place]
            if scores is not None and classes is not None and served.scores is not None:
                scores[row] = 0  # Classes may have been added since.
                known = np.searchsorted(classes, served.classes)  # type: ignore[arg-type]
                scores[row, known] = served.scores[place][: len(known)]
        return answers

    def forget(self, ids: list) -> None:
        """Drop the answers whose labels have come."""
        with self._lock:
            for key in ids:
                self._rows.pop(key, None)
