"""Place ramps on the numeric columns that take more than two values.

Smooth units need many steps to learn a sharp threshold, such as a tax band or a
street on a map. Ramps between a column's quantiles let one weight make it.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._data.summaries import NumericSketch
from .._kernels.layout import Ramp
from .encoder import Encoder

_COMMON = 0.2  # A value in this share of the rows, as zero often is, may mean "none".
_STEEPEST = 1e3  # In scales. A steeper ramp would magnify rounding errors.


class RampPlacer:
    """Places ramps by a sample of a table's rows."""

    def __init__(self, encoder: Encoder, numbers: NumericSketch) -> None:
        self._scaling, self._rows = encoder.scaling, numbers.rows
        self._counts = numbers.counts
        self._placed: dict[int, tuple[Ramp, ...]] = {0: ()}

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The scaled (columns, rows), and the ramps that each has room for."""
        scaled = self._scaling.apply(self._rows)[: self._rows.shape[1]]
        values = np.where(np.isnan(self._rows.T), np.nan, scaled)
        n_steps = (np.diff(np.sort(values)) > 0).sum(axis=1)
        return values, np.where(n_steps > 1, n_steps, 0)  # One is the column itself.

    def affordable(self, count: int, total: int) -> int:
        """Lower the ramps of a column until all columns together have ``total``."""
        while count > 1 and np.minimum(self._columns[1], count).sum() > total:
            count -= 1
        return count if count > 1 else 0

    def place(self, count: int) -> tuple[Ramp, ...]:
        """Give each column about ``count`` ramps, or one for each step if fewer."""
        if count not in self._placed:
            values, room = self._columns
            ramps: list[Ramp] = []
            for j in np.flatnonzero(room).tolist():
                present = ~np.isnan(values[j])
                distinct, places = np.unique(values[j, present], return_inverse=True)
                counts = np.bincount(places, self._counts[present])
                ramps += _place(j, distinct, counts, count)
            self._placed[count] = tuple(ramps)
        return self._placed[count]


def _choose_knots(counts: np.ndarray, count: int) -> np.ndarray:
    """Give the places, among sorted values with these counts, where ramps meet."""
    if len(counts) <= count + 1:
        return np.arange(len(counts))
    # A mostly constant column would otherwise spend all its ramps on one value.
    weights = np.minimum(counts, np.sort(counts)[-2])
    ranks = weights.cumsum() - weights / 2
    wanted = np.linspace(ranks[0], ranks[-1], count + 1)
    places = np.interp(wanted, ranks, np.arange(len(ranks))).round().astype(int)
    if counts.max() > _COMMON * counts.sum():
        places = np.append(places, counts.argmax() + np.arange(-1, 2))
    return np.unique(places.clip(0, len(counts) - 1))


def _place(
    source: int, values: np.ndarray, counts: np.ndarray, count: int
) -> list[Ramp]:
    """Cover the sorted values with ramps, end to end."""
    knots = values[_choose_knots(counts, count)].astype(np.float64)
    centres = (knots[1:] + knots[:-1]) / 2
    gains = np.minimum(2 / np.diff(knots), _STEEPEST)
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
