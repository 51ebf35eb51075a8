"""Read a block into a table, as a schema says."""

from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from .cells import Cells
from .containers import Features, Records, SparseRows, is_sparse_frame, take_rows
from .names import as_text, given_labels, match_labels
from .sources import Source
from .table import Keys, Table, as_objects
from .values import (
    DATE,
    FORMS_OF_KIND,
    NUMBER,
    PLACEHOLDER,
    UNCLEAR,
    ZONED_DATE,
    parse,
    spell,
)
from .words import N_WORD_COLUMNS, count_columns, count_words, word_columns
from .zones import LOCAL, offset_of

# A short text, such as a title, is a category as well as words. All longer ones are
# one category, which spares a model from storing them. Both are in the stored format.
_MAX_TITLE, _LONG_TEXT = 80, "(long text)"
_PLAIN_TYPES = frozenset((float, int, bool, np.float64))


class _NumberRule(NamedTuple):
    """How one of a table's numbers is read.

    Values of the ``wanted`` forms give it, and the ``ignored`` leave it missing.
    """

    column: int
    kind: str
    wanted: int
    ignored: int
    is_local: bool

    def require_known(self, form: int, value: Any) -> None:
        """Refuse a value that is of neither."""
        if not form or form & self.ignored:
            return
        if self.kind == "date" and form & (DATE | ZONED_DATE):
            had, has = ("with", "none") if form & DATE else ("without", "one")
            raise ValueError(
                f"it was first seen {had} a time zone, but {str(value)!r} has {has}; "
                "use tz_localize"
            )
        raise ValueError(
            f"it was first seen with {self.kind}s, but now holds {spell(value)!r}"
        )

    def read(self, cells: Cells) -> np.ndarray:
        numbers, others = cells.numbers(self.wanted)
        for form, value in others.items():
            self.require_known(form, value)
        return numbers + cells.offsets() if self.is_local else numbers

    def read_one(self, value: Any) -> float:
        form, number = parse(value)
        if form & self.wanted:
            return number + offset_of(value) if self.is_local else number
        self.require_known(form, value)
        return nan


def _number_rules(schema: Any) -> list[_NumberRule]:
    rules, categorical = [], set(schema.categorical)
    described = zip(schema.numeric, schema.numeric_kinds, schema.zones, strict=True)
    for j, read_as, zone in described:
        kind, profile = schema.kinds[j], schema.profiles[j]
        wanted, ignored = FORMS_OF_KIND[read_as], PLACEHOLDER
        if kind == "undecided":
            ignored = -1
        elif kind != read_as:  # The place that the column had while it was undecided.
            wanted, ignored = 0, -1
        elif profile is not None:
            if j in categorical:
                ignored = ~(wanted | UNCLEAR) | profile.forms & UNCLEAR
            if kind == "date":
                wanted &= profile.forms
        rules.append(_NumberRule(j, kind, wanted, ignored, zone == LOCAL))
    return rules


def _as_category(text: str) -> str:
    return text if len(text) <= _MAX_TITLE else _LONG_TEXT


class Reader:
    """What a schema works out once, in order to read many blocks."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self.labels = None if schema.columns is None else list(schema.columns)
        self.keys = frozenset(self.labels or ())
        self.is_all_numbers = (
            schema.numeric == [*range(len(schema.kinds))]
            and set(schema.kinds) <= {"number", "undecided"}
            and not (schema.categorical or schema.n_sparse)
        )
        self._row_shape = (schema.n_columns,)
        self._rules: list[_NumberRule] | None = None
        self.worded = frozenset(schema.worded)

    @property
    def rules(self) -> list[_NumberRule]:
        if self._rules is None:  # Arrays of many columns never need them.
            self._rules = _number_rules(self.schema)
        return self._rules

    def takes_as_is(self, X: np.ndarray) -> bool:
        """Tell whether an array already is a table's numbers."""
        is_native = X.dtype.char in "fd" and X.dtype.isnative and X.flags.aligned
        return self.is_all_numbers and is_native and X.shape[1:] == self._row_shape

    def unknown_keys(self, X: Records) -> list:
        """Give the keys that are no column's label, not even as text."""
        if all(map(self.keys.issuperset, X.rows)):
            return []
        known = set(map(as_text, self.keys))
        return [key for key in X.columns if as_text(key) not in known]

    def source(self, X: Features, rows: slice | None) -> Source:
        if rows is not None and (rows.start or rows.stop < len(X)):
            X = take_rows(X, rows)
        if isinstance(X, Records):
            return Source(self._match_keys(X), self.schema)
        X = self.schema.completed(X)
        given = None if self.labels is None else given_labels(X)
        is_other = given is not None and given != self.labels
        if is_other and (places := match_labels(self.schema.columns, given or [])):
            is_sparse = isinstance(X, SparseRows)
            X = SparseRows(X.matrix[:, places]) if is_sparse else X.iloc[:, places]
        if X.shape[1] != self.schema.n_columns:
            raise ValueError(
                f"X, or a block of it, has {X.shape[1]} features, but "
                f"{self.schema.n_columns} are expected."
            )
        if isinstance(X, SparseRows) and not self.schema.n_sparse:
            X = X.matrix.toarray()  # The model's own inputs are dense.
        return Source(X, self.schema)

    def _match_keys(self, X: Records) -> Records:
        """Refuse a key that seems misspelled; other unknown ones are not read."""
        if self.keys and all(map(self.keys.issuperset, X.rows)):
            return X
        schema = self.schema
        if schema.columns is None:
            raise ValueError(
                "X has records, but the model was fitted on columns with no names; "
                "give each row as a list of values."
            )
        labels = {as_text(label): label for label in schema.labels}
        rows = [
            {labels.get(as_text(key), key): value for key, value in row.items()}
            if not self.keys <= row.keys()
            else row
            for row in X.rows
        ]
        for row in rows:
            if self.keys <= row.keys() or not (unknown := row.keys() - self.keys):
                continue
            excused = {*row, *schema.optional}
            lacking = [label for label in schema.labels if label not in excused]
            if lacking or self.keys.isdisjoint(row):
                raise ValueError(
                    f"A record has the unknown keys {sorted(unknown, key=str)[:20]} "
                    f"and lacks {(lacking or [*schema.labels])[:20]}. Correct their "
                    "names, or give None for a missing value."
                )
        return Records(rows)

    def read(self, source: Source) -> Table:
        X, schema = source.X, self.schema
        if schema.n_sparse:
            return self._read_sparse(X)
        if self.is_all_numbers and (type(X) is np.ndarray or all(source.plain)):
            return Table(source.floats(), Keys.without_columns(len(X)), None, schema)
        if source.rows is not None:
            return self._read_cell_by_cell(source, source.rows)
        return self._read_by_column(source)

    def _read_by_column(self, source: Source) -> Table:
        numbers, keys = self._numbers(source), self._keys(source)
        return Table(numbers, keys, self._words(source), self.schema)

    def _read_cell_by_cell(self, source: Source, rows: list[list]) -> Table:
        schema, rules, worded = self.schema, self.rules, self.worded
        try:
            numbers = [
                value
                if type(value := row[rule.column]) in _PLAIN_TYPES
                and rule.wanted == NUMBER
                else rule.read_one(value)
                for row in rows
                for rule in rules
            ]
            texts = [
                _as_category(spell(row[j])) if j in worded else spell(row[j])
                for row in rows
                for j in schema.categorical
            ]
        except TypeError, ValueError, OverflowError:
            return self._read_by_column(source)  # It names the column at fault.
        bag = None
        if worded:
            words = [
                [
                    N_WORD_COLUMNS * i + column
                    for i, j in enumerate(schema.worded)
                    for column in word_columns(spell(row[j]))
                ]
                for row in rows
            ]
            bag = count_columns(words, schema.bag_width)
        return Table(
            np.array(numbers, np.float64).reshape(len(rows), len(rules)),
            Keys.of_texts(texts, (len(rows), len(schema.categorical))),
            bag,
            schema,
        )

    def _numbers(self, source: Source) -> np.ndarray:
        rules, is_plain = self.rules, source.plain
        plain = [
            i for i, r in enumerate(rules) if r.wanted == NUMBER and is_plain[r.column]
        ]
        if plain:
            floats = source.floats([rules[i].column for i in plain])
            if len(plain) == len(rules):
                return floats
        numbers = np.empty((len(source), len(rules)), order="F")
        if plain:
            numbers[:, plain] = floats
        for i in sorted(set(range(len(rules))).difference(plain)):
            numbers[:, i] = source.by_column(rules[i].column, rules[i].read)
        return numbers

    def _keys(self, source: Source) -> Keys:
        columns = self.schema.categorical
        codes = np.empty((len(source), len(columns)), np.int32, order="F")
        texts: list[str] = []
        for i, j in enumerate(columns):
            places, found = source.by_column(j, _coded_texts)
            np.add(places, len(texts), out=codes[:, i])
            texts += map(_as_category, found) if j in self.worded else found
        return Keys(codes, as_objects(texts))

    def _words(self, source: Source) -> csr_array | None:
        coded = (source.by_column(j, _coded_texts) for j in self.schema.worded)
        bags = [count_words(texts)[places] for places, texts in coded]
        return hstack(bags, "csr") if len(bags) > 1 else next(iter(bags), None)

    def _read_sparse(self, X: Features) -> Table:
        """Give a sparse model's cells, in which NaN stays, and its full columns."""
        if isinstance(X, Records):
            X = pd.DataFrame(X.rows, columns=self.schema.labels)
        if isinstance(X, pd.DataFrame):
            is_sparse = is_sparse_frame(X)
            X = X.sparse.to_coo() if is_sparse else X.to_numpy(float, na_value=nan)
        matrix = X.matrix if isinstance(X, SparseRows) else X
        if matrix.dtype.kind == "c":
            raise ValueError("Complex data not supported in X.")
        matrix = csr_array(matrix)
        with np.errstate(over="ignore"):
            bag = matrix.astype(np.float32)
        bag.sum_duplicates()
        if (infinite := np.isinf(bag.data)).any():
            raise ValueError(
                f"{self.schema.label(int(bag.indices[infinite.argmax()]))} of X "
                "holds infinity, or a value too large for float32; replace it."
            )
        bag.eliminate_zeros()
        numbers = _take_columns(matrix, self.schema.numeric)
        return Table(numbers, Keys.without_columns(len(numbers)), bag, self.schema)


def _take_columns(matrix: csr_array, columns: list[int]) -> np.ndarray:
    """Make sorted columns dense. SciPy's indexing takes memory for every other too."""
    if not columns:
        return np.empty((matrix.shape[0], 0))
    places = np.searchsorted(columns[:-1], matrix.indices)
    amounts = np.where(np.take(columns, places) == matrix.indices, matrix.data, 0.0)
    layout = amounts.astype(np.float64), places, matrix.indptr
    return csr_array(layout, (matrix.shape[0], len(columns))).toarray()


def _coded_texts(cells: Cells) -> tuple[np.ndarray, list[str]]:
    coded = cells.coded()
    return coded.codes, coded.texts
