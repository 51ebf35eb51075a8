"""Place ramps on the numeric columns that take many values.

Smooth units need many steps to learn a sharp threshold, such as a tax band or a
street on a map. Ramps between a column's quantiles let one weight make it.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._data.summaries import NumericSketch
from .._kernels.layout import Ramp
from .encoder import Encoder

_MIN_DISTINCT = 12  # In the sample. Units can tell fewer values apart unaided.


class RampPlacer:
    """Places ramps by a sample of a table's rows."""

    def __init__(self, encoder: Encoder, numbers: NumericSketch) -> None:
        self._scaling, self._rows = encoder.scaling, numbers.rows
        self._placed: dict[int, tuple[Ramp, ...]] = {0: ()}

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled (columns, rows) with gaps last, and the columns of many values."""
        scaled = self._scaling.apply(self._rows)[: self._rows.shape[1]]
        values = np.sort(np.where(np.isnan(self._rows.T), np.nan, scaled))
        n_distinct = 1 + (values[:, 1:] > values[:, :-1]).sum(axis=1)
        return values, np.flatnonzero(n_distinct >= _MIN_DISTINCT)

    def affordable(self, count: int, total: int) -> int:
        """Lower the ramps of a column until all columns together have ``total``."""
        count = count and min(count, total // max(len(self._sorted[1]), 1))
        return count if count > 1 else 0  # One ramp is the column itself.

    def place(self, count: int) -> tuple[Ramp, ...]:
        """Give ``count`` ramps to each column of many values."""
        if count not in self._placed:
            values, columns = self._sorted
            ramps: list[Ramp] = []
            for j in columns.tolist():
                present = values[j][~np.isnan(values[j])]
                ramps += _place(j, *np.unique(present, return_counts=True), count)
            self._placed[count] = tuple(ramps)
        return self._placed[count]


def _place(
    source: int, values: np.ndarray, counts: np.ndarray, count: int
) -> list[Ramp]:
    """Cover the sorted values with ``count`` ramps, end to end."""
    # A mostly constant column would otherwise spend all its ramps on one value.
    weights = np.minimum(counts, np.sort(counts)[-2])
    ranks = weights.cumsum() - weights / 2
    knots = np.interp(np.linspace(ranks[0], ranks[-1], count + 1), ranks, values)
    centres, gains = (knots[1:] + knots[:-1]) / 2, 2 / np.diff(knots)
    heights = ((values[:, None] - centres) * gains).clip(-1, 1)
    means = np.average(heights, axis=0, weights=counts)
    return [Ramp(source, *row) for row in np.c_[centres, gains, means].tolist()]


def move_ramps(
    ramps: Sequence[Ramp], offset: np.ndarray, ratio: np.ndarray
) -> tuple[Ramp, ...]:
    """Restate ramps on inputs z for the inputs (z - offset) / ratio."""
    return tuple(
        Ramp(j, float((centre - offset[j]) / ratio[j]), float(gain * ratio[j]), shift)
        for j, centre, gain, shift in ramps
    )
