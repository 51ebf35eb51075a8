"""The kernel that picks and weighs the entries of sparse rows."""

import math

import numpy as np
from numba import boolean, float32, float64, int32, int64

from .compile import kernel, reads, writes


@kernel(
    (
        reads(int64),
        reads(int64),
        reads(float32),
        int64,
        reads(int32),
        reads(int64),
        reads(int32),
        reads(float64),
        reads(int32),
        boolean,
        float64,
        writes(float64),
        writes(int32),
        writes(int32),
        writes(float32),
    )
)
def select_entries(
    starts: np.ndarray,
    indices: np.ndarray,
    amounts: np.ndarray,
    shift: int,
    buckets: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    gains: np.ndarray,
    groups: np.ndarray,
    as_words: bool,
    limit: float,
    norms: np.ndarray,
    new_starts: np.ndarray,
    new_indices: np.ndarray,
    new_amounts: np.ndarray,
) -> int:
    """Copy the cells of a CSR matrix that lie in the sorted ``columns``.

    A column c is sought from ``buckets[c >> shift]`` up to the next bucket's start,
    and is renumbered by ``entries``. Its amount a becomes gain a, within ±limit, and
    NaN is left out. With ``as_words`` it is gain (1 + log a) instead, and then each
    of a row's ``groups`` is scaled to the length ``limit``; ``norms`` has a zero for
    each group. Gives the number of cells, or -1 if the matrix is not sound.
    """
    count = new_starts[0] = 0
    for row in range(len(starts) - 1):
        first = count
        if not first <= starts[row] <= starts[row + 1] <= len(indices):
            return -1
        for at in range(starts[row], starts[row + 1]):
            column, amount = indices[at], float(amounts[at])
            if not (0 <= column >> shift < len(buckets) - 1 and abs(amount) > 0):
                continue
            low, stop = buckets[column >> shift], buckets[(column >> shift) + 1]
            high = stop
            while low < high:
                middle = (low + high) >> 1
                if columns[middle] < column:
                    low = middle + 1
                else:
                    high = middle
            if low == stop or columns[low] != column:
                continue
            entry = entries[low]
            if as_words:
                amount = gains[entry] * (1 + math.log(amount) if amount > 1 else 1.0)
                norms[groups[entry]] += amount * amount
            else:
                amount = min(max(gains[entry] * amount, -limit), limit)
            new_indices[count], new_amounts[count] = entry, amount
            count += 1
        if as_words:
            for at in range(first, count):
                new_amounts[at] *= limit / math.sqrt(norms[groups[new_indices[at]]])
            for at in range(first, count):
                norms[groups[new_indices[at]]] = 0
        new_starts[row + 1] = count
    return count
