"""Bring whatever holds X, y or weights to NumPy or pandas, without copying."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse, vstack

Features = Any  # A 2-D array of numbers, a DataFrame, or a Table read from one.
Values = Any  # A NumPy array, or a 1-D pandas array.


@dataclass(frozen=True)
class Table:
    """Rows as a schema has read them: numbers, categories and a bag of amounts."""

    numbers: np.ndarray
    keys: np.ndarray
    bag: csr_array | None = None
    schema: Any = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Table":
        bag = None if self.bag is None else self.bag[rows]
        return Table(self.numbers[rows], self.keys[rows], bag, self.schema)

    def key_hashes(self) -> np.ndarray:
        """Give a 64-bit hash of each category's value."""
        return self.keys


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

    def __getitem__(self, rows: Any) -> "SparseRows":
        return SparseRows(self.matrix[rows], self.columns)


def to_external(X: Features) -> Any:
    """Give features in a container that other libraries know."""
    return X.matrix if isinstance(X, SparseRows) else X


def n_rows(data: Any) -> int:
    """Count the rows of any container in memory."""
    return data.shape[0] if hasattr(data, "shape") else len(data)


def as_features(X: Any) -> Features:
    """Give a 2-D numeric array or a DataFrame."""
    if isinstance(X, Table | SparseRows):
        return X
    if type(X) is not np.ndarray and type(X) is not pd.DataFrame:
        if hasattr(type(X), "to_pandas"):  # Polars and Arrow.
            X = X.to_pandas()
        if issparse(X):
            check_shape(X.shape)
            return SparseRows(csr_array(X))
        if isinstance(X, list) and X and isinstance(X[0], dict):
            X = pd.DataFrame(X)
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
            values = values.to_pandas()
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


def take_rows(data: Any, rows: Any) -> Any:
    """Select rows by position, with a slice, a mask or integers."""
    return data.iloc[rows] if isinstance(data, pd.DataFrame | pd.Series) else data[rows]


def join_rows(*parts: Any) -> Any:
    """Put arrays, or frames, one under another."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Table):
        numbers = np.concatenate([part.numbers for part in parts])
        keys, bags = np.concatenate([p.keys for p in parts]), [p.bag for p in parts]
        bag = None if bags[0] is None else vstack(bags, "csr")
        return Table(numbers, keys, bag, parts[-1].schema)
    if isinstance(parts[0], SparseRows):
        return SparseRows(vstack([p.matrix for p in parts], "csr"), parts[0].columns)
    if issparse(parts[0]):
        return vstack(parts, "csr")
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts)
    return pd.concat([pd.Series(part) for part in parts]).array
