"""The kernel that finds values far apart from the rest of their column."""

import numpy as np
from numba import float64, int64

from .compile import inlined, kernel, reads, writes

MAX_PER_SIDE = 3


@inlined
def _distinct(
    ordered: np.ndarray, low: float, high: float, values: np.ndarray, counts: np.ndarray
) -> int:
    """List the distinct values and the extremes, and give their number."""
    last, values[0], counts[0] = 0, low, 0
    for value in ordered:
        if value > values[last]:
            last += 1
            values[last], counts[last] = value, 0
        counts[last] += value == value
    if high > values[last]:
        last += 1
        values[last], counts[last] = high, 0
    return last + 1


@kernel(
    (
        reads(float64, 2),
        reads(float64, 2),
        float64,
        float64,
        int64,
        writes(float64),
        writes(int64),
        writes(float64, 2),
    )
)
def isolate(
    sample: np.ndarray,
    extremes: np.ndarray,
    isolation: float,
    share: float,
    least: int,
    values: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
) -> int:
    """Fill rows of ``found`` with (column, value, gap), and give their number.

    ``sample`` is (columns, rows), sorted with NaN last, and ``values`` and ``counts``
    have room for two more. As many distinct values are set aside at the ends as leave
    no fewer, if each is further from those left than half their range, and than
    ``isolation`` times their middle 90%. One is reported if it occurs ``least`` times
    and in ``share`` of the rows, or is unsampled and ``isolation`` times further.
    """
    n_found = 0
    for j in range(len(sample)):
        n = _distinct(sample[j], extremes[0, j], extremes[1, j], values, counts)
        start, stop, limit = 0, n, 0.0
        for first in range(MAX_PER_SIDE + 1):
            for end in range(n - MAX_PER_SIDE, n + 1):
                size = end - first
                if size < max(2, n - size) or size >= stop - start:
                    continue
                low, high, outer = values[first], values[end - 1], size // 20
                bulk = values[end - 1 - outer] - values[first + outer]
                far = max(isolation * bulk, (high - low) / 2)
                below = first == 0 or low - values[first - 1] > far
                if below and (end == n or values[end] - high > far):
                    start, stop, limit = first, end, far
        if stop - start == n:
            continue
        enough = max(least, share * counts[:n].sum())
        for i in range(n):
            gap = max(values[start] - values[i], values[i] - values[stop - 1])
            unsampled = counts[i] == 0 and gap > isolation * limit
            if gap > 0 and (counts[i] >= enough or unsampled):
                found[n_found, 0] = j
                found[n_found, 1] = values[i]
                found[n_found, 2] = gap
                n_found += 1
    return n_found
