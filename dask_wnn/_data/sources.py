"""A block's columns, in a schema's order, from any container."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells, LooseCells, cells_of, is_declared
from .containers import (
    Features,
    Records,
    are_plain,
    as_native_floats,
    take_rows,
    with_sound_types,
)
from .profiles import EMPTY, NUMBERS, OPTIONAL, Profile
from .table import as_objects
from .values import ABSENT

# Python takes a block sooner than pandas does up to so many records or, of a frame, so
# many cells and so many more for each column that is no plain number.
_FEW_RECORDS, _FEW_CELLS, _CELLS_PER_COLUMN = 1024, 128, 96

_TEXT_TYPES = frozenset((str, type(None)))


class Source:
    """Rows whose columns have been matched with those of ``schema``.

    Each column is taken apart once, for both its profile and its values.
    """

    def __init__(self, X: Features, schema: Any) -> None:
        self.X, self.schema = X, schema
        self._cells: dict[int, Cells] = {}
        self.dtypes = X.dtypes.values if isinstance(X, pd.DataFrame) else None

    def __len__(self) -> int:
        return len(self.X)

    @cached_property
    def plain(self) -> list[bool]:
        """Whether each column holds NumPy's numbers."""
        if self.dtypes is not None:
            return are_plain(self.dtypes)
        return [isinstance(self.X, np.ndarray)] * len(self.schema.kinds)

    def floats(self, columns: list[int] | None = None) -> np.ndarray:
        """Give all the columns, or some, in one step. They must be plain."""
        X, dtypes = self.X, self.dtypes
        if columns is not None and columns != [*range(X.shape[1])]:
            X = X.take(columns, axis=1)
            dtypes = None if dtypes is None else dtypes[columns]
        return as_native_floats(X, dtypes)

    @cached_property
    def rows(self) -> list[list] | None:
        """Each row's Python values, if there are few."""
        X = self.X
        if isinstance(X, Records):
            labels, are_few = self.schema.labels, len(X) <= _FEW_RECORDS
            return [[*map(row.get, labels)] for row in X.rows] if are_few else None
        if not 0 < X.size <= _FEW_CELLS + _CELLS_PER_COLUMN * self.plain.count(False):
            return None
        if self.dtypes is None:
            return X.tolist()
        return with_sound_types(X).to_numpy(object).tolist()

    def cells(self, j: int) -> Cells:
        if j not in self._cells:
            self._cells[j] = self._take_apart(j)
        return self._cells[j]

    def _take_apart(self, j: int) -> Cells:
        X = self.X
        if self.rows is not None:
            declared = self.dtypes is not None and is_declared(self.dtypes[j])
            return LooseCells(None, [row[j] for row in self.rows], declared)
        if isinstance(X, np.ndarray):
            return cells_of(pd.Series(as_native_floats(X[:, j])))
        if not isinstance(X, Records):
            return cells_of(X.iloc[:, j])
        label = self.schema.labels[j]
        values = as_objects([row.get(label) for row in X.rows])
        return cells_of(pd.Series(values, dtype=object))

    def by_column(self, j: int, function: Callable, *arguments: Any) -> Any:
        """Call ``function(cells, *arguments)``, and name the column in any error."""
        try:
            return function(self.cells(j), *arguments)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.schema.label(j)}: {error}.") from None

    def add_to(self, profiles: tuple) -> tuple:
        """Add these rows' evidence to ``profiles``. They stay if it is nothing new."""
        if profiles.count(EMPTY) == len(profiles) > 0 and self._starts_full():
            return (NUMBERS,) * len(profiles)
        found = [*self._profiles(profiles), *self._absences(profiles)]
        merged = None
        for j, profile in found:
            old = (merged or profiles)[j]
            if (new := old.merge(profile)) is not old:
                merged = merged or [*profiles]
                merged[j] = new
        return profiles if merged is None else tuple(merged)

    def _starts_full(self) -> bool:
        """Tell whether the first row alone shows that all columns hold numbers."""
        if not (len(self) and all(self.plain)):
            return False
        first = as_native_floats(take_rows(self.X, slice(1)), self.dtypes)
        return not np.isnan(first).any()

    def _profiles(self, profiles: tuple) -> list[tuple[int, Profile]]:
        is_plain = self.plain
        if all(is_plain) and profiles.count(NUMBERS) == len(profiles):
            return []
        unsettled = self.schema.unsettled if len(self) else []
        found = [
            (j, self.by_column(j, _profile))
            for j in unsettled
            if not is_plain[j] and not self._is_familiar(j, profiles[j])
        ]
        if plain := [j for j in unsettled if is_plain[j] and profiles[j] != NUMBERS]:
            floats = self.floats(plain)
            is_empty = np.isnan(floats[0])
            is_empty[is_empty] = np.isnan(floats[:, is_empty]).all(axis=0)
            found += zip(
                plain, [EMPTY if e else NUMBERS for e in is_empty], strict=True
            )
        return found

    def _is_familiar(self, j: int, profile: Profile) -> bool:
        """Tell, cheaply, that a few rows hold only words which are no news."""
        if self.rows is None or (
            self.dtypes is not None and is_declared(self.dtypes[j])
        ):
            return False
        values = [row[j] for row in self.rows]
        if not _TEXT_TYPES.issuperset(map(type, values)):
            return False
        return all(map(profile.has_no_use_for, set(values)))

    def _absences(self, profiles: tuple) -> list[tuple[int, Profile]]:
        if not isinstance(self.X, Records):
            return []
        labels = self.schema.labels
        short = [row for row in self.X.rows if len(row) < len(labels)]
        return [
            (j, OPTIONAL)
            for j, profile in enumerate(profiles if short else ())
            if profile is not None
            and not profile.forms & ABSENT
            and any(labels[j] not in row for row in short)
        ]


def _profile(cells: Cells) -> Profile:
    return cells.profile()
