"""Bring whatever holds X, y or weights to a few containers, without copying."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array, issparse, vstack

from .table import Table

Features = Any  # A 2-D array of numbers, a DataFrame, Records, SparseRows or a Table.
Values = Any  # A NumPy array, or a 1-D pandas array.


@dataclass(frozen=True)
class Records:
    """Rows as mappings, of which each may lack keys that others have."""

    rows: list

    @cached_property
    def columns(self) -> list:
        """The keys, in order of appearance."""
        return list({key: None for row in self.rows for key in row})

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Records:
        return Records(take_rows(self.rows, rows))


@dataclass(frozen=True)
class SparseRows:
    """A sparse X, which unlike SciPy's has a length. ``columns`` are its labels."""

    matrix: csr_array
    columns: pd.Index | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: Any) -> SparseRows:
        return SparseRows(self.matrix[rows], self.columns)


def as_features(X: Any) -> Features:
    """Give X as one of the containers that a schema reads."""
    if isinstance(X, Table | Records | SparseRows):
        return X
    if type(X) is not np.ndarray and type(X) is not pd.DataFrame:
        if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
            if not all(isinstance(row, Mapping) for row in X):
                raise TypeError("X mixes records with other rows; give only dicts.")
            return Records(list(X))
        if hasattr(type(X), "to_pandas"):  # Polars and Arrow.
            X = from_arrow(X)
        if hasattr(type(X), "to_scipy_sparse"):  # The blocks of a sparse Dask array.
            X = X.to_scipy_sparse()
        if issparse(X):
            check_shape(X.shape)
            return SparseRows(csr_array(X))
        if not isinstance(X, pd.DataFrame):
            given, X = type(X), _as_array(X)
            if X.ndim == 0:
                raise ValueError(
                    f"Expected 2D array or DataFrame for X, got a {given.__name__}. "
                    "For one record, pass [record]."
                )
    check_shape(X.shape)
    if isinstance(X, np.ndarray) and X.dtype.kind not in "fiub":
        return pd.DataFrame(X.astype(object) if X.dtype.kind in "ST" else X)
    return X


def from_arrow(data: Any) -> Any:
    """Convert Polars or Arrow data to pandas, keeping what it would lose by default.

    Integers with a gap would be rounded to floats, and categories lose their zone.
    """
    return data.to_pandas(integer_object_nulls=True, types_mapper=_keep_zones)


def _keep_zones(kind: pa.DataType) -> pd.ArrowDtype | None:
    return pd.ArrowDtype(kind) if _is_dated_dictionary(kind) else None


def _is_dated_dictionary(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and pa.types.is_timestamp(kind.value_type)


def is_sparse_frame(X: pd.DataFrame) -> bool:
    """Tell whether all of a frame's columns are sparse numbers that omit zeros."""
    return all(
        isinstance(dtype, pd.SparseDtype)
        and dtype.kind in "fiub"
        and dtype.fill_value is not pd.NA
        and dtype.fill_value == 0
        for dtype in X.dtypes.values
    )


def to_external(X: Features) -> Any:
    """Give features in a container that other libraries know."""
    if isinstance(X, Records):
        return pd.DataFrame([*map(dict, X.rows)])
    return X.matrix if isinstance(X, SparseRows) else X


def is_plain(dtype: Any) -> bool:
    """Tell NumPy's real numbers from all other types."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def are_plain(dtypes: np.ndarray) -> list[bool]:
    """Tell ``is_plain`` of each of a frame's types, quickly if all are the same."""
    listed = dtypes.tolist()
    if listed and is_plain(listed[0]) and all(map(is_, listed, repeat(listed[0]))):
        return [True] * len(listed)
    return [*map(is_plain, listed)]


def is_string_view(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.pyarrow_dtype == pa.string_view()


def plain_numbers(frame: pd.DataFrame) -> np.ndarray | None:
    """Give a frame as floats, in one step, if all its columns are NumPy's numbers."""
    dtypes = frame.dtypes.values
    return as_native_floats(frame, dtypes) if all(are_plain(dtypes)) else None


def as_native_floats(X: Any, dtypes: np.ndarray | None = None) -> np.ndarray:
    """Give an array of numbers, or a frame with these types, as kernels take it."""
    if dtypes is not None:
        # Left to choose, pandas makes objects of booleans beside numbers.
        X = X.to_numpy(np.result_type(bool, *set(dtypes)))
    if X.dtype in (np.float32, np.float64) and X.flags.aligned:
        return X
    return X.astype(np.float32 if X.itemsize <= 2 else np.float64)


def check_shape(shape: tuple) -> None:
    """Require rows by at least one column."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array for X, got {len(shape)}D. Reshape your data to (rows, "
            "features): X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one "
            "row; in pandas, X[[name]] or X.iloc[[i]]."
        )
    if shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        kind = float if values.dtype.kind in "fiub" else object
        return np.ma.filled(values.astype(kind), np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        objects = np.array(values, dtype=object)
        if pd.api.types.infer_dtype(objects.ravel(), skipna=False) != "string":
            return objects  # NumPy has turned numbers and NaN into text.
    return array


def as_values(values: Any, name: str) -> Values:
    """Give the targets or weights as an array with one or two dimensions."""
    if type(values) is not np.ndarray:
        if hasattr(type(values), "to_pandas"):
            values = from_arrow(values)
        if issparse(values):
            raise TypeError(f"{name} is sparse; convert it with .toarray().")
        if isinstance(values, pd.Series | pd.Index):
            plain = isinstance(values.dtype, np.dtype)
            return values.to_numpy() if plain else values.array
        if not isinstance(values, pd.api.extensions.ExtensionArray):
            values = _as_array(values)
    if values.dtype.kind == "T":  # NumPy's text of variable length.
        values = values.astype(object)
    if values.ndim == 0 and values.dtype.kind == "U":
        raise ValueError(f"{name} takes the column itself, not its name {values}.")
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must have a value for each row, not {values.shape}.")
    return values


def as_floats(values: Values, name: str) -> np.ndarray:
    """Give finite float64 values, or an error that names the argument."""
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers.")
    try:
        if values.dtype.kind not in "fiub" or not isinstance(values, np.ndarray):
            values = np.where(pd.isna(values), np.nan, np.asarray(values, object))
        floats = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    if not np.isfinite(floats).all():
        found = "NaN (a missing value)" if np.isnan(floats).any() else "infinity"
        raise ValueError(f"Input {name} contains {found}; drop those rows.")
    return floats


def as_weights(weights: Any) -> np.ndarray:
    """Give one finite, non-negative weight for each row."""
    weights = as_floats(as_values(weights, "sample_weight"), "sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, not of shape {weights.shape}.")
    if (weights < 0).any():
        raise ValueError("sample_weight holds a negative value; use zero or more.")
    return weights


def n_rows(data: Any) -> int:
    """Count the rows of any container in memory."""
    return data.shape[0] if issparse(data) else len(data)


def take_rows(data: Any, rows: Any) -> Any:
    """Select rows by position, with a slice, a mask or integers."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return (data if isinstance(rows, slice) else with_sound_types(data)).iloc[rows]
    if isinstance(data, list) and not isinstance(rows, slice):
        return [data[i] for i in np.arange(len(data))[rows].tolist()]
    if not isinstance(data, np.ndarray | Table) and issparse(data):
        return data.tocsr()[rows]
    return data[rows]


def _is_mishandled(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and (
        is_string_view(dtype) or _is_dated_dictionary(dtype.pyarrow_dtype)
    )


def with_sound_types(data: Any) -> Any:
    """Convert the Arrow types that pandas mishandles.

    It can neither take from string views nor compare them, and it drops the zone of a
    dictionary's times.
    """
    if isinstance(data, pd.Series):
        if not _is_mishandled(data.dtype):
            return data
        values = pa.array(data.array)
        if is_string_view(data.dtype):
            array = pd.arrays.ArrowExtensionArray(values.cast(pa.large_string()))
        else:
            array = pd.Categorical(values.cast(values.type.value_type).to_pandas())
        return pd.Series(array, data.index, name=data.name)
    for j in np.flatnonzero([*map(_is_mishandled, data.dtypes.values)]):
        data = data.copy(deep=False)
        data.isetitem(j, with_sound_types(data.iloc[:, j]).array)
    return data


def join_rows(*parts: Any) -> Any:
    """Put containers of one kind one under another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Table):
        return Table.join(*parts)
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(parts)
    if isinstance(first, pd.Index):
        return first.append(list(parts[1:]))
    if isinstance(first, list):
        return [row for part in parts for row in part]
    if isinstance(first, Records):
        return Records([row for part in parts for row in part.rows])
    if isinstance(first, SparseRows):
        return SparseRows(vstack([p.matrix for p in parts], "csr"), first.columns)
    if issparse(first):
        return vstack(parts, "csr")
    return pd.concat([pd.Series(part) for part in parts]).array
