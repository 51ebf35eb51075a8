"""Place ramps on the numeric columns that take many values.

Smooth units need many steps to learn a sharp threshold, such as a tax band or a
street on a map. Ramps between a column's quantiles let one weight make it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.summaries import NumericSketch
from .._kernels.layout import Ramp
from .encoder import Encoder

_MIN_DISTINCT = 32  # In the sample.
_MIN_ROWS, _MAX_RAMPS, _MIN_SHARE = 5000, 64, 4  # For "auto".


def choose_ramps(
    count: Any,
    fade: bool,
    encoder: Encoder,
    numbers: NumericSketch,
    hidden: tuple[int, ...],
) -> tuple[Ramp, ...]:
    """Resolve ``n_ramps``, and place them by the sample in ``numbers``."""
    # They would multiply the work of a single layer, and fade only if dilations learn.
    pay = fade and len(hidden) > 1 and encoder.n_rows >= _MIN_ROWS
    if count == 0 or (count == "auto" and not pay):
        return ()
    scaled, columns = encoder.scaling.apply(numbers.rows), {}
    for j, raw in enumerate(numbers.rows.T):
        values, counts = np.unique(scaled[j, ~np.isnan(raw)], return_counts=True)
        if len(values) >= _MIN_DISTINCT:
            columns[j] = values, counts
        if count == "auto" and len(columns) * _MIN_SHARE > _MAX_RAMPS:
            return ()  # Too many to share among, whatever the other columns hold.
    if count == "auto":
        count = _count([counts for _, counts in columns.values()], hidden[1])
    return tuple(r for j in columns if count for r in _place(j, *columns[j], count))


def _count(tallies: Sequence[np.ndarray], width: int) -> int:
    """Share out as many ramps as add about half to the work, if that gives enough.

    Values that repeat, such as prices, counts and dates, often act through
    thresholds. Measurements that never do are mostly smooth, and get none.
    """
    n_repeating = sum(len(counts) < 0.95 * counts.sum() for counts in tallies)
    if 2 * n_repeating <= len(tallies):
        return 0
    share = min(width, _MAX_RAMPS) // len(tallies)
    return min(share, 16) if share >= _MIN_SHARE else 0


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
