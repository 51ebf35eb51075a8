"""What kind each column is, and how its values are read."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .containers import Features, SparseRows, Table

PIECE = 2**18  # Cells handled at a time, which bounds temporary memory.
MISSING_KEY = 0

_INFERRED_KINDS = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float"), "number"),
    **dict.fromkeys(("decimal", "boolean", "empty"), "number"),
    **dict.fromkeys(("datetime", "datetime64", "date"), "date"),
    **dict.fromkeys(("timedelta", "timedelta64"), "duration"),
}
_WORDS = {"true": "1", "false": "0", "": "nan"}  # Text that stands for a number.
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")
_MISREAD_NUMBER = re.compile(
    r"[-+$€£]?\d*([.,]\d+)+(e[-+]?\d+)? ?[%€]?|\d{1,4}([-/])\d\d?\3\d{1,4}([ t]\d.*)?"
    r"|[-?.]*|n/?a|nan|null|none|missing",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Schema:
    """The columns' names, if they have any, and their kinds.

    A kind is "number", "date", "duration" or "category".
    """

    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    n_sparse: int = 0

    @classmethod
    def infer(cls, X: Features) -> "Schema":
        """Read the kinds off the dtypes or, in object columns, off the values."""
        if isinstance(X, SparseRows):
            return cls(None, (), X.shape[1])
        if isinstance(X, np.ndarray):
            return cls(None, ("number",) * X.shape[1])
        kinds = (
            "number" if _is_plain(dtype) else _infer_kind(X.iloc[:, j])
            for j, dtype in enumerate(X.dtypes)
        )
        return cls(column_names(X), tuple(kinds))

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j, kind in enumerate(self.kinds) if kind != "category"]

    @cached_property
    def categorical(self) -> list[int]:
        return [j for j, kind in enumerate(self.kinds) if kind == "category"]

    @property
    def worded(self) -> list[int]:
        return []

    @property
    def n_columns(self) -> int:
        return len(self.kinds) + self.n_sparse

    @property
    def labels(self) -> Any:
        return self.names or range(self.n_columns)

    @cached_property
    def numeric_kinds(self) -> tuple[str, ...]:
        return tuple(self.kinds[j] for j in self.numeric)

    @property
    def zones(self) -> tuple[str | None, ...]:
        return (None,) * len(self.numeric)

    @property
    def bag_width(self) -> int:
        return self.n_sparse

    def bag_sources(self, columns: np.ndarray) -> np.ndarray:
        """Give the user's column behind each of some columns of the bag."""
        return columns

    @cached_property
    def _only_numbers(self) -> bool:
        return set(self.kinds) == {"number"}

    @cached_property
    def _has_times(self) -> bool:
        return not set(self.kinds) <= {"number", "category"}

    def label(self, position: int) -> str:
        """Name a column in a message."""
        return f"Column {self.names[position] if self.names else position!r}"

    def refuse_infinity(self, infinite: np.ndarray) -> None:
        """Raise if the mask marks any numeric column."""
        if infinite.any():
            raise ValueError(
                f"{self.label(self.numeric[infinite.argmax()])} of X holds infinity; "
                "replace it with NaN or a number."
            )

    def pieces(self, X: Features, n_outputs: int = 1) -> list[slice]:
        """Cut the rows into stretches that are worth reading at once."""
        cells = 4 * PIECE if isinstance(X, pd.DataFrame) else PIECE
        size = max(128, cells // max(8, len(self.kinds), n_outputs) // 128 * 128)
        return [slice(start, start + size) for start in range(0, len(X), size)]

    def read(
        self, X: Features, rows: slice | None = None, *, grow: bool = False
    ) -> Table:
        """Read rows. Dates and durations become seconds, and missing numbers NaN."""
        table = self._read(X, rows)
        return Table(table.numbers, table.keys, table.bag, self)

    def _read(self, X: Features, rows: slice | None) -> Table:
        if rows is not None and (rows.start or rows.stop < len(X)):
            X = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
        if isinstance(X, Table):
            return X
        keys = np.empty((len(X), len(self.categorical)), np.uint64, order="F")
        if X.shape[1] != self.n_columns:
            raise ValueError(f"X has {X.shape[1]} features, not {self.n_columns}.")
        if self.n_sparse:
            matrix = X.matrix if isinstance(X, SparseRows) else X
            return Table(np.empty((len(X), 0)), keys, csr_array(matrix, dtype="f4"))
        if isinstance(X, np.ndarray):
            if self._only_numbers:
                return Table(_as_native_floats(X), keys)
            X = pd.DataFrame(X, copy=False)
        for i, j in enumerate(self.categorical):
            keys[:, i] = _read_keys(X.iloc[:, j], self.label(j))
        if self.categorical:
            X = X.take(self.numeric, axis=1)
        if not self._has_times and (numbers := plain_numbers(X)) is not None:
            return Table(numbers, keys)
        numbers = np.empty(X.shape, order="F")
        for i, (j, (_, column)) in enumerate(zip(self.numeric, X.items(), strict=True)):
            numbers[:, i] = _read_numbers(column, self.kinds[j], self.label(j))
        return Table(numbers, keys)

    def refuse_numbers_as_text(self, X: Features) -> None:
        """Raise if a text column looks like numbers or dates that were not parsed."""
        for j in self.categorical if isinstance(X, pd.DataFrame) else ():
            if (example := _find_unparsed(X.iloc[:, j])) is not None:
                raise ValueError(
                    f"{self.label(j)} holds numbers or dates as text, such as "
                    f"{example!r}. Convert it with to_numeric or to_datetime or, if "
                    "its values are labels, with astype('category')."
                )


def _find_unparsed(column: pd.Series) -> str | None:
    """Give a text that kept a column of many numbers or dates from being parsed."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    sample = column.iloc[:: 1 + len(column) // 1000].dropna().tolist()
    if not all(isinstance(value, Hashable) for value in sample):
        return None  # Reading the column gives the apter error.
    texts = {str(value).strip() for value in sample}
    misread = [*filter(_MISREAD_NUMBER.fullmatch, texts)]
    whole = [*filter(_WHOLE_NUMBER.fullmatch, texts)]
    if len(misread) + len(whole) <= max(20, 0.9 * len(texts)):
        return None
    # Whole numbers alone are codes, but a single "?" among them gives them away.
    every = column.dropna().astype("string").str.strip()
    others = every[~every.str.fullmatch(r"[-+]?\d+(\.\d+)?")].unique()[:1000]
    return next(filter(_MISREAD_NUMBER.fullmatch, [*others, *sorted(misread)]), None)


def column_names(X: Any) -> tuple[str, ...] | None:
    """Give a frame's column names if they are text, as scikit-learn does."""
    names = X.columns.tolist() if isinstance(X, pd.DataFrame) else []
    n_texts = sum(isinstance(name, str) for name in names)
    if 0 < n_texts < len(names):
        raise TypeError(
            "X mixes text and other column names; use X.columns.astype(str)."
        )
    if len(set(names)) < n_texts:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise ValueError(f"X repeats the column names {repeated}; make them unique.")
    return tuple(map(str, names)) if n_texts else None


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _as_native_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype in (np.float32, np.float64) and values.flags.aligned:
        return values
    return values.astype(np.float32 if values.itemsize <= 2 else np.float64)


def plain_numbers(frame: pd.DataFrame) -> np.ndarray | None:
    """Give a frame as floats, in one step, if all its columns are NumPy's numbers."""
    if not all(map(_is_plain, dtypes := set(frame.dtypes.values))):
        return None
    # Left to choose, pandas makes objects of booleans beside numbers.
    return _as_native_floats(frame.to_numpy(np.result_type(bool, *dtypes)))


def _infer_kind(column: pd.Series) -> str:
    if column.dtype == object:
        return _INFERRED_KINDS.get(pd.api.types.infer_dtype(column), "category")
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in column {column.name!r}.")
    if column.dtype.kind in "mM":
        return "date" if column.dtype.kind == "M" else "duration"
    if isinstance(column.dtype, pd.PeriodDtype):
        raise ValueError(f"Column {column.name!r} holds periods; use to_timestamp().")
    is_number = column.dtype.kind == "b" or pd.api.types.is_numeric_dtype(column.dtype)
    return "number" if is_number else "category"


def _read_numbers(column: pd.Series, kind: str, label: str) -> np.ndarray:
    if kind == "number" and _is_plain(column.dtype):
        return column.to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    found = _infer_kind(column)
    if (len(column) or column.dtype == object) and column.isna().all():
        return np.full(len(column), np.nan)
    try:
        if found not in (kind, "category"):
            raise ValueError(f"it now holds {found}s")
        if kind == "date":
            dates = pd.to_datetime(column, utc=True, format="ISO8601")
            column = dates - pd.Timestamp(0, tz="UTC").as_unit("s")
        if kind != "number":
            column = pd.to_timedelta(column).dt.total_seconds()
        elif found == "category":  # Dask turns object columns into text.
            codes, values = pd.factorize(column.array)
            texts = [str(value).strip() for value in values.tolist()]
            numbers = [float(_WORDS.get(text.lower(), text)) for text in texts]
            return np.array([*numbers, np.nan])[codes]
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{label} was first seen with {kind}s, but {error}.") from None


def _key(value: Any) -> int:
    """Hash a category by its text, so that 1, 1.0, "1.0", " 1" and True are one value.

    Stored models hold these hashes, so the rule is part of the stored format.
    """
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode("utf-8", "surrogateescape")
    text = normalize("NFC", str(value).strip())
    if not text:
        return MISSING_KEY
    text = {"True": "1", "False": "0"}.get(text, text)
    if text.endswith(".0") and _WHOLE_NUMBER.fullmatch(text[:-2]):
        text = text[:-2]
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def _read_keys(column: pd.Series, label: str) -> np.ndarray:
    try:
        codes, values = pd.factorize(column.array)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"{label}: each argument must be a string or a number ({error})."
        ) from None
    return np.array([*map(_key, values.tolist()), MISSING_KEY], np.uint64)[codes]
