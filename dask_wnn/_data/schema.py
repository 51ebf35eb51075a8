"""What kind each column is, and where its values go in a table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .containers import (
    Features,
    Records,
    SparseRows,
    is_plain,
    is_sparse_frame,
)
from .names import as_text, read_labels
from .profiles import EMPTY, NUMBERS, OPTIONAL, Profile, decide
from .reading import Reader
from .sources import Source
from .table import Keys, Table
from .values import ABSENT, DECLARED, FORMS_OF_KIND
from .words import N_WORD_COLUMNS
from .zones import LOCAL

PIECE = 2**18  # Cells handled at a time, which bounds temporary memory.
# A column that is read on its own costs as much to start as so many rows do to read.
_ROWS_PER_START = 4096
MAX_OPTIONAL = 1000  # Each new key of a stream slows every later batch.

Profiles = tuple[Profile | None, ...]


class UnclearColumnsError(ValueError):
    """Some columns could be read in more than one way."""


@dataclass(frozen=True)
class Schema:
    """The user's columns, and the columns of a ``Table`` that each is read into.

    A schema grows with new evidence, but only by adding to the ends of its lists.
    So a table of an earlier form is one of a later form with some columns missing.

    Attributes
    ----------
    columns
        The labels, if X had any.
    kinds
        For each column: "number", "date", "duration", "time", "category", "text" or,
        until it has a value, "undecided". A sparse X has ``n_sparse`` instead.
    profiles
        The evidence for each kind, or None where a stored model has none.
    numeric, categorical, worded
        The column behind each of a table's numbers, keys and ranges of words. A
        column may be in several. An undecided one is among the numbers; if it turns
        out to hold categories, that place stays missing. A sparse X's numbers are its
        nearly full columns.
    zones
        The time zone, or None, of each of a table's numbers.
    n_rows, n_missing
        How many rows were summarised, and in how many each column had no value.
    """

    columns: tuple | None
    kinds: tuple[str, ...]
    profiles: Profiles
    numeric: list[int] = field(default_factory=list)
    categorical: list[int] = field(default_factory=list)
    worded: list[int] = field(default_factory=list)
    zones: tuple[str | None, ...] = ()
    n_sparse: int = 0
    n_rows: int = field(default=0, compare=False, repr=False)
    n_missing: np.ndarray = field(
        default_factory=lambda: np.empty(0), compare=False, repr=False
    )

    def __hash__(self) -> int:
        return hash(self.kinds)

    def __reduce__(self) -> tuple:
        return Schema, tuple(getattr(self, name) for name in self.__match_args__)

    @classmethod
    def blank(cls, X: Features) -> Schema:
        """Give X's columns, with nothing known of them. X may have no rows."""
        labels, width = read_labels(X), X.shape[1]
        if not width:
            raise ValueError("X's records have no keys; give at least one feature.")
        if isinstance(X, SparseRows) or (
            isinstance(X, pd.DataFrame) and is_sparse_frame(X)
        ):
            return cls(labels, (), (), n_sparse=width)
        return cls(labels, ("undecided",) * width, (EMPTY,) * width)

    @property
    def n_columns(self) -> int:
        return len(self.kinds) + self.n_sparse

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The labels if they are text, as scikit-learn's feature names are."""
        is_text = self.columns and all(type(name) is str for name in self.columns)
        return self.columns if is_text else None

    @property
    def labels(self) -> Any:
        """A label for each column: its own, or else its position."""
        return self.columns or range(self.n_columns)

    @cached_property
    def numeric_kinds(self) -> tuple[str, ...]:
        """The kind of each of a table's numbers."""
        kinds = (self.kinds[j] if self.kinds else "number" for j in self.numeric)
        return tuple(kind if kind in FORMS_OF_KIND else "number" for kind in kinds)

    @property
    def full_columns(self) -> list[int]:
        """The columns of a sparse X that are read as numbers."""
        return self.numeric if self.n_sparse else []

    @property
    def bag_width(self) -> int:
        return self.n_sparse or N_WORD_COLUMNS * len(self.worded)

    @cached_property
    def widths(self) -> tuple[int, int, int]:
        return len(self.numeric), len(self.categorical), self.bag_width

    @cached_property
    def layout(self) -> tuple:
        """All that decides what a table's columns mean."""
        local = [zone == LOCAL for zone in self.zones]
        return self.numeric, self.numeric_kinds, local, self.categorical, self.worded

    @cached_property
    def unsettled(self) -> list[int]:
        """The columns whose kind more data could change: no type has fixed it."""
        return [
            j
            for j, profile in enumerate(self.profiles)
            if profile is not None and not (profile.typed or profile.forms & DECLARED)
        ]

    @cached_property
    def optional(self) -> list:
        """The labels of the columns that some records have lacked."""
        pairs = zip(self.labels, self.profiles, strict=False)
        return [label for label, profile in pairs if profile and profile.forms & ABSENT]

    def completed(self, X: Features) -> Features:
        """Give a frame that lacks only optional columns with gaps in their place."""
        if not (isinstance(X, pd.DataFrame) and self.optional):
            return X
        lacking = set(self.labels).symmetric_difference(X.columns)
        is_short = lacking and lacking.issubset(self.optional)
        return X.reindex(columns=self.labels) if is_short else X

    @cached_property
    def _has_new_keys(self) -> bool:
        """Whether the last column has yet to be given a place in a table."""
        last = len(self.kinds) - 1
        return last >= 0 and last not in self.numeric and last not in self.categorical

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self)

    def bag_sources(self, columns: np.ndarray) -> np.ndarray:
        """Give the user's column behind each of some columns of the bag."""
        if self.n_sparse:
            return columns
        return np.array(self.worded, int)[columns // N_WORD_COLUMNS]

    def label(self, position: int) -> str:
        """Name a column in a message."""
        return f"Column {self.labels[position]!r}"

    def refuse_infinity(self, infinite: np.ndarray) -> None:
        """Raise if the mask marks any of a table's numbers."""
        if infinite.any():
            raise ValueError(
                f"{self.label(self.numeric[infinite.argmax()])} of X holds infinity; "
                "replace it with NaN or a number."
            )

    def pieces(self, X: Features, n_outputs: int = 1) -> list[slice]:
        """Cut the rows into stretches that are worth reading at once."""
        if (n_rows := len(X)) <= 128:
            return [slice(0, 128)] if n_rows else []
        cells, width = PIECE, len(self.kinds)
        if isinstance(X, pd.DataFrame):
            n_apart = sum(not is_plain(dtype) for dtype in X.dtypes.values)
            cells = 4 * PIECE + _ROWS_PER_START * n_apart
        elif isinstance(X, SparseRows) and self.n_sparse:
            cells, width = 4 * PIECE, X.matrix.nnz // n_rows
        elif self.n_sparse and not isinstance(X, Table):
            width = self.n_sparse
        size = max(128, cells // max(8, width, n_outputs) // 128 * 128)
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def source(self, X: Features, rows: slice | None = None) -> Source:
        """Match X's columns with these, by name if both have names, or refuse X."""
        return self._reader.source(X, rows)

    def profile(self, X: Features) -> Profiles:
        """Give this schema's evidence together with that of X."""
        profiles = self.profiles
        for rows in self.pieces(X):
            profiles = self.source(X, rows).add_to(profiles)
        return profiles

    def read(
        self, X: Features | Source, rows: slice | None = None, *, grow: bool = False
    ) -> Table:
        """Read rows. Dates and times become seconds, and missing numbers NaN.

        With ``grow``, the rows first count as evidence, and new keys of records become
        columns. The table's ``schema`` is the result: this one, if nothing was new.
        """
        if (
            type(X) is np.ndarray
            and not (rows or (grow and self.unsettled))
            and self._reader.takes_as_is(X)
        ):
            return Table(X, Keys.without_columns(len(X)), None, self)
        if isinstance(X, Table):
            X = X[rows] if rows and (rows.start or rows.stop < len(X)) else X
            schema = self.following(X) if grow else self
            return X if X.schema is schema else X.resized(schema.widths, schema)
        schema = self.following(X) if grow else self
        source = X if isinstance(X, Source) else schema.source(X, rows)
        if grow:
            profiles = source.add_to(schema.profiles)
            if profiles is not schema.profiles or schema is not self:
                schema = schema.with_profiles(profiles)
        return schema._reader.read(source)

    def following(self, X: Features) -> Schema:
        """Add the new keys of records, or take on a table's later schema."""
        if isinstance(X, Table):
            other = X.schema
            if other is self or other is None or other.widths < self.widths:
                return self
            return replace(other, n_rows=self.n_rows, n_missing=self.n_missing)
        if not isinstance(X, Records) or not self.columns or self.n_sparse:
            return self
        if not (fresh := self._reader.unknown_keys(X)):
            return self
        if self.n_rows and len(self.optional) + len(fresh) > MAX_OPTIONAL:
            raise ValueError(
                f"Records have new keys, such as {fresh[0]!r}, beyond the limit of "
                f"{MAX_OPTIONAL:,} optional columns. If the keys are data, such as "
                "tags, send them as the text of one column."
            )
        return replace(
            self,
            columns=(*self.columns, *(map(as_text, fresh) if self.names else fresh)),
            kinds=self.kinds + ("undecided",) * len(fresh),
            profiles=self.profiles + (OPTIONAL,) * len(fresh),
        )

    def with_profiles(self, profiles: Profiles) -> Schema:
        """Give the schema that has all this evidence, which includes its own."""
        width = len(self.kinds)
        if any(self.widths) and profiles == self.profiles and not self._has_new_keys:
            return self
        if not any(self.widths) and profiles.count(NUMBERS) == width:
            numeric, zones = [*range(width)], (None,) * width
            kinds = ("number",) * width
            return Schema(self.columns, kinds, profiles, numeric, zones=zones)
        growth = _Growth(self)
        problems = [
            f"{self.label(j)} {problem}."
            for j in self.unsettled
            if (problem := growth.place(j, profiles[j]))
        ]
        if problems:
            raise UnclearColumnsError(
                "\n".join(problems) + "\nThat can be read in more than one way. "
                "Convert numbers and dates with pandas.to_numeric, to_datetime or "
                "tz_localize or, if the values are labels, use astype('category')."
            )
        return replace(
            self,
            kinds=tuple(growth.kinds),
            profiles=profiles,
            numeric=growth.numeric,
            categorical=growth.categorical,
            worded=growth.worded,
            zones=tuple(growth.zones),
        )

    def with_full_columns(self, columns: list[int]) -> Schema:
        """Read these sorted columns of a sparse X as numbers."""
        return replace(self, numeric=columns, zones=(None,) * len(columns))

    def with_counts(self, n_rows: int, n_missing: np.ndarray) -> Schema:
        """Count more rows. A column was missing in all rows before it appeared."""
        earlier = np.full(len(self.kinds), float(self.n_rows))
        earlier[: len(self.n_missing)] = self.n_missing
        return replace(self, n_rows=self.n_rows + n_rows, n_missing=earlier + n_missing)


class _Growth:
    """A schema's lists, while they are added to."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.kinds, self.zones = [*schema.kinds], [*schema.zones]
        self.numeric, self.categorical = [*schema.numeric], [*schema.categorical]
        self.worded = [*schema.worded]
        self._had_numbers, self._had_keys = set(self.numeric), set(self.categorical)

    def place(self, j: int, profile: Any) -> str | None:
        """Give a column the places that its profile calls for, or say what is wrong."""
        old, has_number = self.kinds[j], j in self._had_numbers
        if profile is self.schema.profiles[j] and (has_number or j in self._had_keys):
            return None
        kind, is_categorical, problem = decide(
            profile, self.schema.profiles[j] or EMPTY
        )
        if problem:
            return problem
        if old in (*FORMS_OF_KIND, "text") and kind != old:
            # What has been learned stays in use, and other values become categories.
            is_alike = FORMS_OF_KIND.get(kind) == FORMS_OF_KIND.get(old)
            kind, is_categorical = old, is_categorical or not is_alike
        if not has_number and kind in (*FORMS_OF_KIND, "undecided"):
            self.numeric.append(j)
            self.zones.append(None)
        if kind == "date" and old != "date":
            self.zones[self.numeric.index(j)] = profile.calendar_zone
        if is_categorical and j not in self._had_keys:
            self.categorical.append(j)
        if kind == "text" and old != "text":
            self.worded.append(j)
        self.kinds[j] = kind
        return None
