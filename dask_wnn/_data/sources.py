"""A block's columns, in a schema's order, from any container."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells, LooseCells, cells_of
from .containers import Features, Records, is_plain, plain_numbers
from .profiles import EMPTY, NUMBERS, OPTIONAL, Profile
from .table import as_objects
from .values import ABSENT

FEW_ROWS = 64  # For so few records, plain Python beats pandas' overhead.


class Source:
    """Rows whose columns have been matched with those of ``schema``.

    Each column is taken apart once, for both its profile and its values.
    """

    def __init__(self, X: Features, schema: Any) -> None:
        self.X, self.schema = X, schema
        self._cells: dict[int, Cells] = {}

    def __len__(self) -> int:
        return len(self.X)

    @cached_property
    def floats(self) -> np.ndarray | None:
        """All the columns, if they are all plain numbers."""
        return None if isinstance(self.X, Records) else plain_numbers(self.X)

    @cached_property
    def plain(self) -> list[bool]:
        """Whether each column holds NumPy's numbers."""
        if isinstance(self.X, pd.DataFrame):
            return [*map(is_plain, self.X.dtypes.values)]
        return [isinstance(self.X, np.ndarray)] * len(self.schema.kinds)

    @property
    def is_taken_apart(self) -> bool:
        return bool(self._cells)

    def plain_columns(self, columns: list[int]) -> Any:
        """Give some plain columns as floats, in one step."""
        return plain_numbers(self.X.take(columns, axis=1))

    def cells(self, j: int) -> Cells:
        if j not in self._cells:
            self._cells[j] = self._take_apart(j)
        return self._cells[j]

    def _take_apart(self, j: int) -> Cells:
        X = self.X
        if isinstance(X, np.ndarray):
            return cells_of(pd.Series(plain_numbers(X[:, j])))
        if not isinstance(X, Records):
            return cells_of(X.iloc[:, j])
        label = self.schema.labels[j]
        values = [row.get(label) for row in X.rows]
        if len(values) <= FEW_ROWS:
            return LooseCells(np.arange(len(values), dtype=np.int32), values)
        return cells_of(pd.Series(as_objects(values), dtype=object))

    def by_column(self, j: int, function: Callable, *arguments: Any) -> Any:
        """Call ``function(cells, *arguments)``, and name the column in any error."""
        try:
            return function(self.cells(j), *arguments)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.schema.label(j)}: {error}.") from None

    def add_to(self, profiles: tuple) -> tuple:
        """Add these rows' evidence to ``profiles``. They stay if it is nothing new."""
        found = [*self._profiles(profiles), *self._absences(profiles)]
        merged = None
        for j, profile in found:
            old = (merged or profiles)[j]
            if (new := old.merge(profile)) is not old:
                merged = merged or [*profiles]
                merged[j] = new
        return profiles if merged is None else tuple(merged)

    def _profiles(self, profiles: tuple) -> list[tuple[int, Profile]]:
        unsettled = self.schema.unsettled
        if not unsettled or not len(self):
            return []
        is_plain = self.plain
        if all(is_plain) and profiles.count(NUMBERS) == len(profiles):
            return []
        found = [
            (j, self.by_column(j, lambda cells: cells.profile()))
            for j in unsettled
            if not is_plain[j]
        ]
        if plain := [j for j in unsettled if is_plain[j] and profiles[j] != NUMBERS]:
            is_all = len(plain) == len(profiles)
            floats: Any = self.floats if is_all else self.plain_columns(plain)
            is_empty = np.isnan(floats[0])
            is_empty[is_empty] = np.isnan(floats[:, is_empty]).all(axis=0)
            found += zip(
                plain, [EMPTY if e else NUMBERS for e in is_empty], strict=True
            )
        return found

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
