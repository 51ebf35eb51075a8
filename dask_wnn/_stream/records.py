"""Read a stream's elements as rows, in whatever shape they come."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse, vstack

from .._data.containers import as_features, as_values
from .._data.partitions import is_lazy

_MUTABLE = np.ndarray, dict, pd.DataFrame, pd.Series
_FORMS = "an (X, y) pair or, with target=, a DataFrame or records"


class Part(NamedTuple):
    """Rows of an element. Records stay a list, since frames are slow to make."""

    X: Any
    y: Any

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.X, list) and (is_lazy(self.X) or is_lazy(self.y))


def detach(element: Any) -> Any:
    """Copy what a producer could overwrite while the element waits."""
    if isinstance(element, _MUTABLE) or issparse(element):
        return element.copy()
    if isinstance(element, list | tuple):
        return (list if isinstance(element, list) else tuple)(map(detach, element))
    return element


def _is_scalar(value: Any) -> bool:
    return value is None or value is pd.NA or np.isscalar(value)


def _count(X: Any) -> int:
    return X.shape[0] if issparse(X) else len(X)


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")  # pandas, Dask, Polars and Arrow.


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and not _is_scalar(value[0])


def _as_rows(X: Any, is_one_row: bool) -> Any:
    """Give a list of records, an array, a frame, or a Dask collection."""
    if isinstance(X, Mapping) or (is_one_row and isinstance(X, pd.Series)):
        return [dict(X)]
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return [*map(dict, X)]
    if issparse(X):
        return X.tocsr()
    if is_lazy(X):
        return X
    if is_one_row and np.ndim(X) == 1:
        return as_features(X[None] if isinstance(X, np.ndarray) else [X])
    return as_features(X)


def _read_pair(X: Any, y: Any) -> list[Part]:
    if is_lazy(X) or is_lazy(y):
        return [Part(X, y)]
    is_one_row = _is_scalar(y) or isinstance(X, Mapping)
    y = [y] if is_one_row else np.asarray(as_values(y, "y"))
    if not len(y) and not _count(X):
        return []
    X = _as_rows(X, is_one_row)
    if _count(X) != len(y):
        raise ValueError(f"X has {_count(X)} row(s), but y has {len(y)}.")
    return [Part(X, y)]


def _read_named(element: Any, target: Any) -> list[Part]:
    names = target if isinstance(target, list) else [target]
    if isinstance(element, Mapping | pd.Series):
        record = dict(element)
        _require_target(names, record)
        values = [record.pop(name) for name in names]
        return [Part([record], [values] if target is names else values)]
    if not _is_frame(element):
        raise TypeError(
            "With target=, an element is a DataFrame or records, not "
            f"{type(element).__name__}."
        )
    if not is_lazy(element):
        if not len(element):
            return []
        element = as_features(element)
    _require_target(names, element.columns)
    return _read_pair(element.drop(columns=names), element[target])


def _require_target(names: list, present: Any) -> None:
    for name in names:
        if name not in present:
            raise ValueError(
                f"The target {name!r} is not among the columns {list(present)[:20]}."
            )


def read_labelled(element: Any, target: Any) -> list[Part]:
    """Split an element, or a list of them, into features and targets."""
    is_sequence = isinstance(element, list | tuple)
    if is_sequence and (target is not None or all(map(_is_pair, element))):
        return [part for item in element for part in read_labelled(item, target)]
    if target is not None:
        return _read_named(element, target)
    if not is_sequence or len(element) != 2 or isinstance(element[1], Mapping):
        raise TypeError(f"An element must be {_FORMS}; got {type(element).__name__}.")
    return _read_pair(*element)


def read_unlabelled(element: Any) -> Any:
    """Give an element's rows as one table, or None if it has none."""
    if is_lazy(element):
        return element
    if not isinstance(element, list | tuple) or (element and _is_scalar(element[0])):
        element = [element]
    tables = [_as_rows(item, True) for item in element if is_lazy(item) or _count(item)]
    return _join_features(tables) if tables else None


def _join_features(tables: list) -> Any:
    if all(isinstance(table, list) for table in tables):
        return pd.DataFrame([record for table in tables for record in table])
    if len(tables) == 1:
        return tables[0]
    if any(map(is_lazy, tables)):
        raise TypeError("Send Dask collections one at a time, or concatenate them.")
    if all(isinstance(table, np.ndarray) for table in tables):
        return np.concatenate(tables)
    if all(map(issparse, tables)):
        return vstack(tables, "csr")
    frames = [*map(pd.DataFrame, tables)]
    for frame in frames:  # pandas would fill the gaps with NaN.
        if odd := set(frame.columns) ^ set(frames[0].columns):
            raise ValueError(
                f"Only some rows have the columns {sorted(odd, key=str)[:20]}."
            )
    return pd.concat(frames, ignore_index=True)


def join_parts(parts: list[Part]) -> tuple[Any, Any]:
    """Give the X and y of several parts together."""
    features, targets = zip(*parts, strict=True)
    X = _join_features(list(features))
    if len(parts) == 1:
        return X, targets[0]
    if all(isinstance(y, np.ndarray) and y.dtype == targets[0].dtype for y in targets):
        return X, np.concatenate(targets)
    return X, [value for y in targets for value in y]  # Numbers stay apart from text.
