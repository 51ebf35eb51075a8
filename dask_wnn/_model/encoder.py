"""Turn blocks into the float32 rows that a network reads."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, vstack

from .._data.containers import Table, take_rows
from .._data.dataset import Block
from .._data.schema import Schema
from .._data.summaries import NumericSketch, Summary
from .._kernels.calendar import read_calendar
from .._kernels.layout import Architecture, cache_friendly
from .._kernels.preprocessing import GRID, LOOK_UP, copy_columns, find_cells, look_up
from .bag import Bag
from .calendar import Calendar
from .extrapolation import Extrapolation, write_trends
from .grids import Grid, choose_grids
from .objectives import Objective
from .rows import Inputs, Rows
from .scaling import Recipe, Scaling
from .sources import Embedding, Source, Statistic
from .vocabulary import Vocabulary, find_levels

MAX_MEANS = 8  # Target statistics for one column, however many classes there are.
_FEW_VALUES = 16  # So few are learned well as vectors, and statistics only add noise.


class Tallied(Protocol):
    @property
    def statistics(self) -> tuple[Statistic, ...]: ...


@dataclass(frozen=True)
class Encoder:
    """Everything between users' rows and a network's.

    The inputs are numbers, from ``scaling``, ``calendars`` and ``statistics`` in turn;
    indices, from ``vocabularies``, ``calendars`` and ``grids``; and the entries of
    ``bag``. The trends of ``extrapolation`` go past the networks, to the outputs.
    ``n_rows`` counts the rows behind the target's summary.
    """

    schema: Schema
    scaling: Scaling
    vocabularies: tuple[Vocabulary, ...]
    target: Objective
    n_rows: int
    bag: Bag
    calendars: tuple[Calendar, ...] = ()
    statistics: tuple[Statistic, ...] = ()
    extrapolation: Extrapolation | None = None
    grids: tuple[Grid, ...] = ()

    @classmethod
    def fit(cls, summary: Summary, target: Objective, scale: bool) -> Encoder:
        """Choose the inputs. Target statistics read as zero until they are tallied."""
        if not target.weight > 0:
            raise ValueError("class_weight gives every class in y a weight of zero.")
        encoder = cls(
            summary.schema,
            Scaling.fit(summary.numbers, scale),
            tuple(map(Vocabulary.fit, summary.categories)),
            target,
            summary.n_rows,
            Bag.fit(summary.schema, summary.bag, summary.n_rows),
        ).with_calendars(summary.numbers, periods=True)
        encoder = replace(encoder, grids=choose_grids(summary, encoder.scaling))
        n_means = target.n_outputs if target.loss == "softmax" else target.n_columns
        statistics = []
        for source, size, _ in encoder.embeddings:
            counted = source.role == "category"
            table = np.zeros((0, min(n_means, MAX_MEANS) + counted), np.float32)
            statistics += [Statistic(source, table, counted)] * (size > _FEW_VALUES)
        return replace(encoder, statistics=tuple(statistics))

    def with_calendars(self, numbers: NumericSketch, periods: bool) -> Encoder:
        """Add the parts of the calendar that vary, once these rows are counted in."""
        known, calendars = {each.column: each for each in self.calendars}, []
        for column, j in self.dates.items():
            zone = self.schema.zones[j]
            calendar = known.get(column) or Calendar.empty(column, zone)
            seconds = self.scaling.real(numbers.rows[:, j], j)
            calendars.append(calendar.follow(seconds, self.n_rows, periods))
        return replace(self, calendars=tuple(calendars))

    def with_statistics(self, tally: Tallied) -> Encoder:
        """Fill the target statistics from all the rows in a tally."""
        return replace(self, statistics=tally.statistics)

    def without_statistics(self) -> Encoder:
        """Leave out the inputs that need a tally, for a stream that has none."""
        calendars = tuple(each.without_periods() for each in self.calendars)
        return replace(self, calendars=calendars, statistics=(), grids=())

    @cached_property
    def numbers(self) -> tuple[Source, ...]:
        """Where each number input comes from."""
        columns, roles = self.schema.numeric, self.scaling.roles
        return (
            *(Source(columns[j], role, "", detail) for j, role, detail in roles),
            *self.derived.values(),
        )

    @cached_property
    def embeddings(self) -> tuple[Embedding, ...]:
        """The inputs that are indices."""
        pairs = zip(self.schema.categorical, self.vocabularies, strict=True)
        return (
            *(Embedding(Source(j, "category"), len(each)) for j, each in pairs),
            *(each for calendar in self.calendars for each in calendar.embeddings),
            *(
                Embedding(Source(self.schema.numeric[g.source], "grid"), g.size, False)
                for g in self.grids
            ),
        )

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """Where each row of ``Inputs.columns`` comes from."""
        trends = self.extrapolation.columns if self.extrapolation else ()
        return (
            *self.numbers,
            *(each.source for each in self.embeddings),
            *(Source(self.schema.numeric[j], "trend") for j in trends),
        )

    @cached_property
    def input_columns(self) -> np.ndarray:
        """The user's column behind each of ``sources``, without listing them."""
        numeric, beyond = np.array(self.schema.numeric, np.intp), self.extrapolation
        parts = (
            numeric[self.scaling.inputs["source"]],
            [source.column for source in self.derived.values()],
            [each.source.column for each in self.embeddings],
            numeric[beyond.columns if beyond else []],
        )
        return np.concatenate([np.asarray(part, np.intp) for part in parts])

    @cached_property
    def positions(self) -> dict[Source, int]:
        """The place of each of ``sources``."""
        return {source: i for i, source in enumerate(self.sources)}

    @cached_property
    def dates(self) -> dict[int, int]:
        """The input that holds each date column's plain value, by the column."""
        columns, kinds = enumerate(self.schema.numeric), self.schema.numeric_kinds
        return {j: i for i, j in columns if kinds[i] == "date"}

    @cached_property
    def bag_columns(self) -> np.ndarray:
        """The user's column behind each entry of the bag."""
        return self.schema.bag_sources(self.bag.entries.columns)

    @property
    def n_bag_entries(self) -> int:
        return len(self.bag.entries)

    @cached_property
    def n_numbers(self) -> int:
        """The length of ``numbers``, which on a wide table takes a while to list."""
        return len(self.scaling.inputs) + len(self.derived)

    @cached_property
    def n_features(self) -> int:
        return self.n_numbers + len(self.embeddings)

    @cached_property
    def layout_digest(self) -> bytes:
        """A hash of what the inputs are, but not of their scales, which CPUs round."""
        columns = self.schema.names, self.schema.kinds, self.schema.zones
        facts = columns, self.sources, self.embeddings, self.scaling.active
        return _digest(repr(facts).encode(), self.bag.entries.columns)

    @cached_property
    def digest(self) -> Hashable:
        """A key that encoders share only if they give the same inputs."""
        calendars = (array for each in self.calendars for array in each.plan)
        arrays = (
            *self._recipe,
            *calendars,
            *self._look_ups,
            *self._trends,
            self.bag.entries.gains,
            self._grids,
        )
        return _digest(self.layout_digest, *arrays), self.vocabularies

    def fits(self, architecture: Architecture) -> bool:
        """Tell whether a network of this shape can read these rows."""
        return (
            architecture.n_numbers == self.n_numbers
            and [n for n, _ in architecture.embeddings]
            == [each.size for each in self.embeddings]
            and architecture.bag[0] == self.n_bag_entries
            and architecture.loss_parameters == self.target.loss_parameters
            and architecture.n_outputs == self.target.n_outputs
            and architecture.loss == self.target.loss
        )

    def width(self, weighted: bool) -> int:
        """Count the columns of an encoded row."""
        weighted = weighted or self.target.class_weights is not None
        return self.n_features + self.target.n_columns + weighted

    @cached_property
    def derived(self) -> dict[int, Source]:
        """The number inputs from calendars and statistics, by their places."""
        parts: list[Calendar | Statistic] = [*self.calendars, *self.statistics]
        sources = (source for each in parts for source in each.sources)
        return dict(enumerate(sources, len(self.scaling.inputs)))

    @cached_property
    def n_sources(self) -> int:
        beyond = self.extrapolation
        return self.n_features + (len(beyond.trends) if beyond else 0)

    @cached_property
    def _grids(self) -> np.ndarray:
        return np.array([(g.source, g.size, g.low, g.step) for g in self.grids], GRID)

    @cached_property
    def _recipe(self) -> Recipe:
        beyond = self.extrapolation
        return beyond.bound(self.scaling) if beyond else self.scaling.recipe

    @cached_property
    def _trends(self) -> tuple[np.ndarray, ...]:
        return self.extrapolation.plan(self.scaling) if self.extrapolation else ()

    @cached_property
    def _look_ups(self) -> tuple[np.ndarray, np.ndarray]:
        """The statistics as the kernel takes them."""
        plans, tables, start = [], [np.empty(0, np.float32)], 0
        for each in self.statistics:
            places = self.positions[each.index], self.positions[each.sources[0]]
            plans.append((*places, start, *each.table.shape))
            tables.append(each.table.ravel())
            start += each.table.size
        return np.array(plans, LOOK_UP), np.concatenate(tables)

    def inputs(self, table: Table, spare: Inputs | None = None) -> Inputs:
        """Give the features as a network predicts from them.

        An earlier result may be given as ``spare``, to be overwritten. Fresh memory
        costs more than the encoding on Dask's workers, which free it eagerly.
        """
        numbers, keys, n_rows = table.numbers, table.keys, len(table)
        expected = (n_rows, len(self.scaling.centre)), (n_rows, len(self.vocabularies))
        if (numbers.shape, keys.shape) != expected:
            raise ValueError(
                f"X has {numbers.shape[-1]} numeric and {keys.shape[-1]} categorical "
                f"columns, but the model has {expected[0][1]} and {expected[1][1]}."
            )
        columns, size = spare and spare.columns, cache_friendly(n_rows)
        if columns is None or len(columns) != self.n_sources or columns.shape[1] < size:
            columns = np.empty((self.n_sources, size), np.float32)
        if self._recipe.write(numbers, columns):
            self.schema.refuse_infinity(np.isinf(numbers).any(axis=0))
        number, index = len(self.scaling.inputs), self.n_numbers + keys.shape[1]
        if self.vocabularies:
            columns[self.n_numbers : index, :n_rows] = find_levels(
                self.vocabularies, keys
            )
        for calendar in self.calendars:
            seconds = numbers[:, self.dates[calendar.column]].astype(np.float64)
            read_calendar(seconds, *calendar.plan, columns[number:], columns[index:])
            number += 2 * len(calendar.waves)
            index += len(calendar.fields)
        if self.grids:
            find_cells(numbers, self._grids, columns[index:])
            index += len(self.grids)
        if self.statistics:
            look_up(*self._look_ups, n_rows, columns)
        if len(columns) > index:
            trends, marks = self._trends
            write_trends(numbers, trends, marks, columns[index:])
        bag = self.bag.read(table) if self.n_bag_entries else None
        return Inputs(columns, bag, n_rows)

    def targets(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Give the encoded (rows, columns) targets, and the float64 weights."""
        tail, n_columns = rows.dense[:, self.n_features :], self.target.n_columns
        if tail.shape[1] == n_columns:
            return tail, np.ones(len(tail))
        return tail[:, :n_columns], tail[:, -1].astype(np.float64)

    def rows(self, block: Block, out: np.ndarray | None = None) -> Rows:
        """Give the features, the targets and, if they differ, the weights.

        Weights average one over the data. Rows of zero weight are left out. The dense
        part is written to ``out``, if that is given.
        """
        weighted, n_features = block.weights is not None, self.n_features
        shape = len(block.X), self.width(weighted)
        rows = np.empty(shape, np.float32) if out is None else out
        if rows.shape != shape:
            raise ValueError(f"Rows of shape {shape} do not fit in {rows.shape}.")
        filled, inputs, bags = 0, None, []
        for piece in self.schema.pieces(block.X):
            table, y = self.schema.read(block.X, piece), block.y[piece]
            weights = None if block.weights is None else block.weights[piece]
            if weights is not None and not weights.all():
                used = weights > 0
                table, y, weights = take_rows(table, used), y[used], weights[used]
                if not len(table):
                    continue
            targets, class_weights = self.target.encode(y)
            if class_weights is not None:
                weights = class_weights if weights is None else class_weights * weights
            part = rows[filled : filled + len(table)]
            inputs = self.inputs(table, inputs)
            copy_columns(inputs.columns[:n_features], part)
            part[:, n_features : n_features + targets.shape[1]] = targets
            if weights is not None:
                part[:, -1] = weights * (self.n_rows / self.target.weight)
            bags.append(inputs.bag)
            filled += len(table)
        if not self.n_bag_entries:
            return Rows(rows[:filled])
        bags = bags or [csr_array((0, self.n_bag_entries), dtype=np.float32)]
        return Rows(rows[:filled], vstack(bags, "csr") if len(bags) > 1 else bags[0])


def _digest(start: bytes, *arrays: np.ndarray) -> bytes:
    return hashlib.sha256(b"".join([start, *(a.tobytes() for a in arrays)])).digest()
