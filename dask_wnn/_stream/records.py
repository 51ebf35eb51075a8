"""Read a stream's elements as rows, in whatever shape they come."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._data.containers import (
    as_features,
    as_values,
    as_weights,
    join_rows,
    n_rows,
    to_external,
)
from .._data.partitions import is_lazy

_MUTABLE = np.ndarray, dict, pd.DataFrame, pd.Series
_FORMS = "an (X, y) pair or, with target=, a DataFrame or records"


class Fields(NamedTuple):
    """The columns of frames and records that are no features."""

    target: Any
    weight: Any


class _NamedTargets(dict):
    """A record's several targets."""


class Part(NamedTuple):
    """Rows of an element. Records stay a list, since only they may lack keys."""

    X: Any
    y: Any
    weights: Any = None

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.X, list) and any(map(is_lazy, self))

    def arguments(self) -> tuple:
        """Give (X, y), or (X, y, weights) if there are weights."""
        return tuple(self[: 2 if self.weights is None else 3])


def detach(element: Any) -> Any:
    """Copy what a producer could overwrite while the element waits."""
    if isinstance(element, _MUTABLE) or issparse(element):
        return element.copy()
    if isinstance(element, list | tuple):
        return (list if isinstance(element, list) else tuple)(map(detach, element))
    return element


def _is_scalar(value: Any) -> bool:
    return value is None or value is pd.NA or np.isscalar(value)


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")  # pandas, Dask, Polars and Arrow.


def _is_pair(value: Any) -> bool:
    return (
        isinstance(value, tuple) and len(value) in (2, 3) and not _is_scalar(value[0])
    )


def _is_plain_pair(value: Any) -> bool:
    """Tell the commonest element, which needs no more reading."""
    if type(value) is not tuple or len(value) != 2:
        return False
    X, y = value
    return (
        type(X) is type(y) is np.ndarray
        and X.ndim == 2
        and (X.shape[:1] == y.shape != (0,))
    )


def _as_rows(X: Any, is_one_row: bool) -> Any:
    """Give a list of records, an array, a frame, or a Dask collection."""
    if isinstance(X, Mapping) or (is_one_row and isinstance(X, pd.Series)):
        return [dict(X)]
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return [*map(dict, X)]
    if issparse(X):
        return (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()
    if is_lazy(X):
        return X
    if is_one_row and np.ndim(X) == 1:
        return as_features(X[None] if isinstance(X, np.ndarray) else [X])
    return to_external(as_features(X))


def _read_pair(X: Any, y: Any, weights: Any = None) -> list[Part]:
    if is_lazy(X) or is_lazy(y) or is_lazy(weights):
        return [Part(X, y, weights)]
    is_one_row = _is_scalar(y) or isinstance(X, Mapping)
    if is_one_row:
        y = [y]
    elif not isinstance(y, pd.DataFrame):  # Its columns are matched by name.
        y = np.asarray(as_values(y, "y"))
    if not len(y) and not n_rows(X):
        return []
    X = _as_rows(X, is_one_row)
    if weights is not None:
        weights = as_weights(
            np.full(len(y), weights) if _is_scalar(weights) else weights
        )
    for name, values in ("y", y), ("sample_weight", weights):
        if values is not None and n_rows(X) != len(values):
            raise ValueError(f"X has {n_rows(X)} row(s), but {name} has {len(values)}.")
    return [Part(X, y, weights)]


def _read_named(element: Any, fields: Fields) -> list[Part]:
    target, weight = fields
    names = target if isinstance(target, list) else [target]
    if isinstance(element, Mapping | pd.Series):
        record = dict(element)
        _require_columns(names, weight, record)
        values = [record.pop(name) for name in names]
        weights = None if weight is None else as_weights([record.pop(weight)])
        if target is names:
            return [
                Part(
                    [record], [_NamedTargets(zip(names, values, strict=True))], weights
                )
            ]
        return [Part([record], values, weights)]
    if not _is_frame(element):
        raise TypeError(
            "With target=, an element is a DataFrame or records, not "
            f"{type(element).__name__}."
        )
    if not is_lazy(element):
        if not len(element):
            return []
        if not isinstance(element, pd.DataFrame):
            element = as_features(element)
    _require_columns(names, weight, element.columns)
    if weight is None:
        return _read_pair(element.drop(columns=names), element[target])
    X = element.drop(columns=[*names, weight])
    return _read_pair(X, element[target], element[weight])


def _require_columns(targets: list, weight: Any, present: Any) -> None:
    for name in targets if weight is None else [*targets, weight]:
        if name not in present:
            raise ValueError(
                f"The {'target' if name in targets else 'weight'} {name!r} is not "
                f"among the columns {list(present)[:20]}."
            )


def read_labelled(element: Any, fields: Fields) -> list[Part]:
    """Split an element, or a list of them, into features, targets and weights."""
    if fields.target is None and _is_plain_pair(element):
        return [Part(*element)]
    is_sequence, is_named = isinstance(element, list | tuple), fields.target is not None
    if is_sequence and (is_named or all(map(_is_pair, element))):
        return [part for item in element for part in read_labelled(item, fields)]
    if is_named:
        return _read_named(element, fields)
    if not is_sequence or len(element) not in (2, 3) or isinstance(element[1], Mapping):
        raise TypeError(f"An element must be {_FORMS}; got {type(element).__name__}.")
    return _read_pair(*element)


def read_unlabelled(element: Any) -> Any:
    """Give an element's rows as one table, or None if it has none."""
    if type(element) is np.ndarray and element.ndim == 2:
        return element if len(element) else None
    if is_lazy(element):
        return element
    if not isinstance(element, list | tuple) or (element and _is_scalar(element[0])):
        element = [element]
    tables = [_as_rows(item, True) for item in element if is_lazy(item) or n_rows(item)]
    return _join_features(tables) if tables else None


def _join_features(tables: list) -> Any:
    if len(tables) == 1:
        return tables[0]
    if any(map(is_lazy, tables)):
        raise TypeError("Send Dask collections one at a time, or concatenate them.")
    kinds = set(map(type, tables))
    if kinds in ({list}, {np.ndarray}) or all(map(issparse, tables)):
        return join_rows(*tables)
    frames = [*map(pd.DataFrame, tables)]
    for frame in frames:  # pandas would fill the gaps with NaN.
        if odd := set(frame.columns) ^ set(frames[0].columns):
            raise ValueError(
                f"Only some rows have the columns {sorted(odd, key=str)[:20]}."
            )
    return join_rows(*frames)


def _join_targets(targets: list) -> Any:
    first = targets[0]
    if isinstance(first, pd.DataFrame) or (
        isinstance(first, list) and type(first[0]) is _NamedTargets
    ):
        if all(isinstance(y, list) for y in targets):
            return pd.DataFrame(join_rows(*targets))
        return join_rows(*map(pd.DataFrame, targets))
    if len(targets) == 1 or all(
        isinstance(y, np.ndarray) and y.dtype == first.dtype for y in targets
    ):
        return join_rows(*targets)
    return [value for y in targets for value in y]  # Numbers stay apart from text.


def join_parts(parts: list[Part]) -> Part:
    """Put several parts together."""
    if len(parts) == 1 and not isinstance(parts[0].y, list):
        return parts[0]
    X, y = _join_features([p.X for p in parts]), _join_targets([p.y for p in parts])
    if len(parts) == 1 or all(part.weights is None for part in parts):
        return Part(X, y, parts[0].weights)
    weights = (np.ones(len(p.y)) if p.weights is None else p.weights for p in parts)
    return Part(X, y, join_rows(*weights))
