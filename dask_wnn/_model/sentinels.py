"""Find the values, such as -999, that stand for "none" far from the real ones."""

import numpy as np

from .._kernels.sentinels import MAX_PER_SIDE, isolate

MAX_SENTINELS = 2 * MAX_PER_SIDE  # In one column.
_ISOLATION = 5.0  # The least gap to the real values, in widths of their bulk.
_MIN_SHARE, _MIN_COUNT = 0.002, 3  # Of the sample. Anything rarer is an outlier.
_OUTERMOST = _MIN_COUNT * (MAX_PER_SIDE + 1)  # On each side; one value is then real.
_TOLERANCE = 2e-7  # A sentinel is still itself after a trip through float32.


def find_sentinels(sample: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """Give a row (column, low, high) for each repeated value that lies far off.

    ``sample`` is (columns, rows), sorted. It is drawn from the distinct rows, so it can
    lack a row however often that occurs; hence the (2, columns) ``extremes`` count too.
    """
    room, found = sample.shape[1] + 2, np.empty((MAX_SENTINELS * len(sample), 3))
    count = isolate(
        sample,
        extremes,
        _ISOLATION,
        _MIN_SHARE,
        _MIN_COUNT,
        np.empty(room),
        np.empty(room, np.int64),
        found,
    )
    columns, values, gaps = found[:count].T
    slack = np.minimum(_TOLERANCE * np.abs(values), gaps / 10)
    with np.errstate(over="ignore"):
        return np.column_stack([columns, values - slack, values + slack])


def keep_outermost(sample: np.ndarray) -> np.ndarray:
    """Keep the ends of a sorted (columns, rows) sample, with NaN after them.

    A value stays only as often as it takes to be a sentinel, so it hides no others.
    """
    is_kept = sample == sample
    is_kept[:, _MIN_COUNT:] &= sample[:, _MIN_COUNT:] != sample[:, :-_MIN_COUNT]
    rank = is_kept.cumsum(axis=1, dtype=np.int16)
    is_kept &= (rank <= _OUTERMOST) | (rank > rank[:, -1:] - _OUTERMOST)
    ends = np.full((len(sample), 2 * _OUTERMOST), np.nan)
    ends[np.arange(ends.shape[1]) < is_kept.sum(axis=1)[:, None]] = sample[is_kept]
    return ends


def is_sentinel(values: np.ndarray, column: int, sentinels: np.ndarray) -> np.ndarray:
    """Mark the sentinels among values of one column."""
    _, low, high = sentinels[sentinels[:, 0] == column].T
    return ((values[:, None] >= low) & (values[:, None] <= high)).any(axis=1)
