"""Turn blocks into the float32 rows that a network reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.containers import Table
from .._data.dataset import Block
from .._data.schema import Schema
from .._data.summaries import Summary
from .._kernels.layout import Architecture, cache_friendly
from .._kernels.preprocessing import copy_columns, standardise
from .objectives import Objective
from .rows import Inputs, Rows
from .scaling import Scaling
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Encoder:
    """Everything between users' rows and a network's.

    ``n_rows`` is the number of rows behind the target's summary.
    """

    schema: Schema
    scaling: Scaling
    levels: tuple[Vocabulary, ...]
    target: Objective
    n_rows: int

    @classmethod
    def fit(cls, summary: Summary, target: Objective, scale: bool) -> "Encoder":
        if not target.weight > 0:
            raise ValueError("class_weight gives every class in y a weight of zero.")
        levels = tuple(map(Vocabulary.fit, summary.categories))
        return cls(
            summary.schema,
            Scaling.fit(summary.numbers, scale),
            levels,
            target,
            summary.n_rows,
        )

    @cached_property
    def n_numbers(self) -> int:
        return len(self.scaling.inputs)

    @cached_property
    def n_features(self) -> int:
        return self.n_numbers + len(self.levels)

    def fits(self, architecture: Architecture) -> bool:
        """Tell whether a network of this shape can read these rows."""
        return (
            architecture.n_numbers == self.n_numbers
            and [n for n, _ in architecture.embeddings] == [*map(len, self.levels)]
            and architecture.n_outputs == self.target.n_outputs
            and architecture.loss == self.target.loss
        )

    def width(self, weighted: bool) -> int:
        """Count the columns of an encoded row."""
        weighted = weighted or self.target.class_weights is not None
        return self.n_features + self.target.n_columns + weighted

    def inputs(self, table: Table, spare: Inputs | None = None) -> Inputs:
        """Give the features as a network predicts from them.

        An earlier result may be given as ``spare``, to be overwritten. Fresh memory
        costs more than the encoding on Dask's workers, which free it eagerly.
        """
        columns, size = spare and spare.columns, cache_friendly(len(table))
        if columns is None or columns.shape[1] < size:
            columns = np.empty((self.n_features, size), np.float32)
        if standardise(table.numbers, self.scaling.inputs, columns):
            self.schema.refuse_infinity(np.isinf(table.numbers).any(axis=0))
        for i, levels in enumerate(self.levels):
            columns[self.n_numbers + i, : len(table)] = levels.find(table.keys[:, i])
        return Inputs(columns, None, len(table))

    def rows(self, block: Block) -> Rows:
        """Give a new array of features, targets and, if they differ, weights.

        Weights average one over the data. Rows of zero weight are left out.
        """
        weighted, n_features = block.weights is not None, self.n_features
        rows = np.empty((len(block.X), self.width(weighted)), np.float32)
        filled, inputs = 0, None
        for piece in self.schema.pieces(block.X):
            table, y = self.schema.read(block.X, piece), block.y[piece]
            weights = None if block.weights is None else block.weights[piece]
            if weights is not None and not weights.all():
                used = weights > 0
                table, y, weights = table[used], y[used], weights[used]
                if not len(table):
                    continue
            targets, class_weights = self.target.encode(y)
            if class_weights is not None:
                weights = class_weights if weights is None else class_weights * weights
            part = rows[filled : filled + len(table)]
            inputs = self.inputs(table, inputs)
            copy_columns(inputs.columns, part)
            part[:, n_features : n_features + targets.shape[1]] = targets
            if weights is not None:
                part[:, -1] = weights * (self.n_rows / self.target.weight)
            filled += len(table)
        return Rows(rows[:filled])
