"""Find the values, such as -999, that stand for "none" far from the real ones."""

from itertools import product

import numpy as np

from .._data.summaries import NumericSketch

MAX_PER_SIDE = 3
_ISOLATION = 5.0  # The least gap to the real values, in widths of their bulk.
_MIN_SHARE, _MIN_COUNT = 0.002, 3  # Of the sample. Anything rarer is an outlier.
_TOLERANCE = 2e-7  # A sentinel is still itself after a trip through float32.


def find_sentinels(numbers: NumericSketch) -> np.ndarray:
    """Give a row (column, low, high) for each repeated value that lies far off."""
    sample = np.ascontiguousarray(numbers.rows.T)
    ordered = np.sort(sample)
    with np.errstate(over="ignore"):
        gaps = np.diff(ordered, prepend=numbers.low[:, None])
        top = np.fmax.reduce(ordered, axis=1)
        widest = np.fmax(np.fmax.reduce(gaps, axis=1), numbers.high - top)
        finest = np.where(gaps > 0, gaps, np.inf).min(axis=1)
        extent = numbers.high - numbers.low
        # What follows is necessary for a sentinel, and rules out most columns at once.
        bulk = finest * np.maximum(np.count_nonzero(gaps > 0, axis=1) / 3 - 1, 1)
        repeats = (gaps[:, 1:] == 0).any(axis=1) | (numbers.counts.max() >= _MIN_COUNT)
        repeats |= (gaps[:, 0] > 0) | (top < numbers.high)
        suspect = repeats & (widest >= extent / 8) & (widest / _ISOLATION > bulk)
        found = [
            (j, *bounds)
            for j in np.flatnonzero(suspect)
            for bounds in _isolate(
                sample[j], numbers.counts, numbers.low[j], numbers.high[j]
            )
        ]
    return np.array(found).reshape(-1, 3)


def _isolate(
    sample: np.ndarray, counts: np.ndarray, low: float, high: float
) -> list[tuple[float, float]]:
    """Set aside as many values at the ends as lie far from all that remain."""
    present = ~np.isnan(sample)
    values, codes = np.unique(np.r_[sample[present], low, high], return_inverse=True)
    counts = np.bincount(codes[:-2], counts[present], len(values))
    repeated = counts >= max(_MIN_COUNT, _MIN_SHARE * counts.sum())
    # The sample is of distinct rows, so it can miss a row however often it occurs.
    unsampled = counts == 0
    trims = sorted(product(range(MAX_PER_SIDE + 1), repeat=2), key=sum, reverse=True)
    for start, n_above in trims:
        stop = len(values) - n_above
        if stop - start < max(2, start + n_above):
            continue
        real, outer = values[start:stop], (stop - start) // 20
        extent = real[-1] - real[0]
        far = max(_ISOLATION * (real[-1 - outer] - real[outer]), extent / 2)
        ends = np.r_[:start, stop : len(values)]
        gaps = np.maximum(real[0] - values[ends], values[ends] - real[-1])
        if (gaps > far).all():
            chosen = repeated[ends] | (unsampled[ends] & (gaps > _ISOLATION * far))
            return [*zip(*around(values[ends][chosen], gaps[chosen]), strict=True)]
    return []


def around(values: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the bounds within which values, ``gaps`` from the real ones, are matched."""
    slack = np.minimum(_TOLERANCE * np.abs(values), gaps / 10)
    return values - slack, values + slack


def is_sentinel(values: np.ndarray, column: int, sentinels: np.ndarray) -> np.ndarray:
    """Mark the sentinels among values of one column."""
    _, low, high = sentinels[sentinels[:, 0] == column].T
    return ((values[:, None] >= low) & (values[:, None] <= high)).any(axis=1)
