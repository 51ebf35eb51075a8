"""Declare a graph's inputs, and read them as a schema does."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._data.names import as_text
from ..._data.schema import Schema
from ..._data.values import FORMS_OF_KIND
from .graph import STRING, Graph, Tensor, side_by_side
from .texts import Texts

ROWS = "rows"
_NAT = np.iinfo(np.int64).min
_NUMBERS = np.float64, "A number, or NaN if missing."
_INPUTS = {
    "number": _NUMBERS,
    "undecided": _NUMBERS,
    "date": (np.int64, f"Seconds since 1970, or {_NAT} if missing."),
    "duration": (np.float64, "Seconds, or NaN if missing."),
    "time": (np.float64, "Seconds since midnight, or NaN if missing."),
    "category": (STRING, "Text, which is empty if missing."),
}


def is_numeric(schema: Schema) -> bool:
    """Tell whether one matrix of numbers can hold all the columns."""
    return not schema.categorical and set(schema.kinds) <= {"number", "undecided"}


class Columns:
    """The user's columns: a vector for each or, if all are numbers, one matrix."""

    def __init__(self, schema: Schema, given: Tensor | Sequence[Tensor]) -> None:
        self.schema, self._given = schema, given
        self._texts: dict[int, Texts] = {}

    @classmethod
    def declare(cls, graph: Graph, schema: Schema) -> Columns:
        """Give each column an input. Numbers that have no names share the input X."""
        if schema.columns is None and is_numeric(schema):
            shape = ROWS, schema.n_columns
            return cls(schema, graph.input("X", np.float64, shape, _NUMBERS[1]))
        kinds, vectors = [*schema.kinds] or ["number"] * schema.n_sparse, []
        for j in schema.categorical:
            kinds[j] = "category"
        for name, kind in zip(map(as_text, schema.labels), kinds, strict=True):
            if not name:
                raise ValueError("ONNX cannot have the column name ''; rename it.")
            dtype, doc = _INPUTS[kind]
            vectors.append(graph.input(name, dtype, [ROWS], doc))
        return cls(schema, vectors)

    def _vector(self, j: int) -> Tensor:
        given = self._given
        return given.take(j) if isinstance(given, Tensor) else given[j]

    def texts(self, j: int) -> Texts:
        """Give a column as strings."""
        if j not in self._texts:
            self._texts[j] = Texts(self._vector(j), self.schema.label(j))
        return self._texts[j]

    def _quantities(self, j: int) -> Tensor:
        vector, schema = self._vector(j), self.schema
        kind = schema.kinds[j] if schema.kinds else "number"
        if kind not in (*FORMS_OF_KIND, "undecided"):
            # The place that the column had while it was undecided stays missing.
            rows = vector.apply("Shape", dtype=np.int64)
            return vector.graph.constant(np.nan).apply("Expand", rows)
        if vector.dtype == STRING:
            if kind not in ("number", "undecided"):
                raise ValueError(f"{schema.label(j)} must come as seconds, not text.")
            return self.texts(j).numbers
        numbers = vector.astype(np.float64)
        if kind == "date" and vector.dtype == np.int64:
            return numbers.replace(vector.equals(_NAT), np.nan)
        return numbers

    @cached_property
    def numbers(self) -> Tensor:
        """The float64 matrix of a table's numbers."""
        return self.matrix(np.array(self.schema.numeric))

    def matrix(self, places: np.ndarray) -> Tensor:
        """Give some columns as a float64 matrix, which refuses infinity."""
        schema, given = self.schema, self._given
        if not isinstance(given, Tensor):
            numbers = side_by_side([*map(self._quantities, places.tolist())])
        elif np.array_equal(places, np.arange(schema.n_columns)):
            numbers = given.astype(np.float64)
        else:
            numbers = given.astype(np.float64).take(places)
        faults = numbers.apply("IsInf", dtype=bool).astype(np.int64) * (places + 1)
        message = "Column idx, counted from 1, holds infinity; replace it with NaN."
        return numbers + faults.refuse(message).astype(np.float64)
