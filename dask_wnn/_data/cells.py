"""One column of a block, whatever its type, as numbers or as texts."""

from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .containers import with_sound_types
from .profiles import EMPTY, Profile
from .values import (
    DATE,
    DECLARED,
    DURATION,
    NUMBER,
    TIME,
    TYPED,
    ZONED_DATE,
    as_seconds,
    parse_all,
    spell,
)
from .zones import offset_of

_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean"}
_MICROSECONDS = 1e6


class LooseCells:
    """Python values, and each row's place among them; None if each has its own."""

    def __init__(
        self, codes: np.ndarray | None, values: list, declared: bool = False
    ) -> None:
        self.codes = np.arange(len(values), dtype=np.int32) if codes is None else codes
        self.values, self.declared = values, declared

    @classmethod
    def of(cls, array: Any, declared: bool = False) -> LooseCells:
        if isinstance(array, pd.Categorical) and len(array.categories) <= len(array):
            codes, values = array.codes, array.categories
        else:
            try:
                codes, values = pd.factorize(array)
            except (TypeError, NotImplementedError) as error:
                raise TypeError(
                    f"each argument must be a string or a number ({error})"
                ) from None
        codes = codes.astype(np.int32)
        codes[codes < 0] = len(values)
        return cls(codes, [*values.tolist(), ""], declared)

    @classmethod
    def of_arrow_text(cls, texts: Any) -> LooseCells:
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.combine_chunks()
        coded = texts.dictionary_encode(null_encoding="encode")
        return cls(coded.indices.to_numpy(), coded.dictionary.to_pylist())

    @cached_property
    def texts(self) -> list[str]:
        return [*map(spell, self.values)]

    @cached_property
    def _parsed(self) -> tuple[list[int], list[float]]:
        return parse_all(self.values)

    def coded(self) -> LooseCells:
        return self

    def profile(self) -> Profile:
        if self.declared:
            return Profile(DECLARED)
        forms, numbers = self._parsed
        if not (seen := reduce(or_, set(forms))):
            return EMPTY
        zone = None
        if seen & ZONED_DATE:
            pairs = zip(self.values, forms, strict=True)
            zone = _least_zone([value for value, form in pairs if form & ZONED_DATE])
        return Profile.of(self.texts, forms, numbers, zone)

    def numbers(self, wanted: int) -> tuple[np.ndarray, dict[int, Any]]:
        """Give the quantities of some forms, and an example of each other form."""
        forms, numbers = self._parsed
        quantities = np.array(numbers)
        others = {form for form in set(forms) if form and not form & wanted}
        if others:
            quantities[np.array(forms) & wanted == 0] = np.nan
            used = np.flatnonzero(np.bincount(self.codes)).tolist()
            examples = {forms[i]: self.values[i] for i in used if forms[i] in others}
        return quantities.take(self.codes), examples if others else {}

    def offsets(self) -> np.ndarray:
        """Give the seconds by which each zoned time's clock is ahead of UTC."""
        return np.array([*map(offset_of, self.values)]).take(self.codes)


class TypedCells:
    """Quantities of one form, which an array's type gives."""

    def __init__(
        self, array: Any, floats: np.ndarray, form: int, zone: str | None = None
    ) -> None:
        self.array, self.floats, self.form, self.zone = array, floats, form, zone

    def coded(self) -> LooseCells:
        return LooseCells.of(self.array)

    def _is_empty(self) -> bool:
        return bool(np.isnan(self.floats[:1]).all() and np.isnan(self.floats).all())

    def profile(self) -> Profile:
        return EMPTY if self._is_empty() else Profile.of_type(self.form, self.zone)

    def numbers(self, wanted: int) -> tuple[np.ndarray, dict[int, Any]]:
        """Give the quantities of some forms, and an example of each other form."""
        if self.form & wanted or self._is_empty():
            return self.floats, {}
        example = self.array[np.isnan(self.floats).argmin()]
        return np.full(len(self.floats), np.nan), {TYPED | self.form: example}

    def offsets(self) -> np.ndarray:
        """Give the seconds by which each zoned time's clock is ahead of UTC."""
        if self.form != ZONED_DATE:
            return np.zeros(len(self.floats))
        clocks = pd.DatetimeIndex(self.array).tz_localize(None)
        return as_seconds(clocks.to_numpy()) - self.floats


Cells = LooseCells | TypedCells


def _zone(tz: Any) -> str:
    return pa.timestamp("s", tz).tz


def _least_zone(dates: list) -> str:
    examples = {}
    for date in dates:  # Texts that end alike have one zone, so one of them will do.
        ending = repr(date.tzinfo) if hasattr(date, "tzinfo") else spell(date)[-6:]
        examples[ending if ending[-1] not in "Zz" else "Z"] = date
    return min(
        _zone(pd.Timestamp(spell(d) if isinstance(d, bytes) else d).tz)
        for d in examples.values()
    )


def _dates(array: Any, times: np.ndarray, tz: Any) -> TypedCells:
    if tz is None:
        return TypedCells(array, as_seconds(times), DATE)
    return TypedCells(array, as_seconds(times), ZONED_DATE, _zone(tz))


def _arrow_cells(array: Any) -> Cells | None:
    """Read the Arrow types that pandas' own methods cannot, or would overflow on."""
    kind = array.dtype.pyarrow_dtype

    def cast(*steps: Any) -> Any:
        values = pa.array(array)
        for step in steps:
            values = values.cast(step, safe=False)
        return values

    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        tz = getattr(kind, "tz", None)
        return _dates(array, np.asarray(cast(pa.timestamp("us", tz))), tz)
    if pa.types.is_duration(kind):
        return TypedCells(array, as_seconds(np.asarray(cast())), DURATION)
    if pa.types.is_time(kind):
        ticks = cast(pa.time64("us"), pa.int64(), pa.float64())
        return TypedCells(array, np.asarray(ticks) / _MICROSECONDS, TIME)
    return LooseCells.of(np.full(len(array), None)) if pa.types.is_null(kind) else None


def is_declared(dtype: Any) -> bool:
    """Tell whether a type says that its values are categories."""
    if isinstance(dtype, pd.ArrowDtype):
        return pa.types.is_dictionary(dtype.pyarrow_dtype)
    return isinstance(dtype, pd.CategoricalDtype)


def cells_of(column: pd.Series) -> Cells:
    """Take a column by its type or, if that is ``object``, by its values."""
    column = with_sound_types(column)
    dtype = column.dtype
    array = column.to_numpy() if isinstance(dtype, np.dtype) else column.array
    if isinstance(dtype, pd.StringDtype) and dtype.storage != "python":
        return LooseCells.of_arrow_text(pa.array(array))
    if is_declared(dtype):
        return LooseCells.of(array, declared=True)
    if isinstance(dtype, pd.ArrowDtype) and (cells := _arrow_cells(array)):
        return cells
    if isinstance(dtype, pd.PeriodDtype):
        return _dates(array, array.to_timestamp().to_numpy(), None)
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if dtype.kind == "M":
        tz = getattr(dtype, "tz", None)
        times = array if tz is None else array.tz_convert(None)
        return _dates(column.array, np.asarray(times), tz)
    if dtype.kind == "m":
        return TypedCells(column.array, as_seconds(np.asarray(array)), DURATION)
    if (
        dtype.kind == "O"
        and isinstance(array, np.ndarray)
        and pd.api.types.infer_dtype(array) in _NUMERIC_OBJECTS
    ):
        floats = np.where(pd.isna(array), np.nan, array).astype(np.float64)
        return TypedCells(array, floats, NUMBER)
    if dtype.kind == "b" or pd.api.types.is_numeric_dtype(dtype):
        return TypedCells(array, column.to_numpy(np.float64, na_value=np.nan), NUMBER)
    return LooseCells.of(array)
