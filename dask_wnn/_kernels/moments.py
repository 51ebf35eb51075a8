"""Sums for the mean and variance of every column in every class, in one pass."""

import numpy as np
from numba import float32, float64, int64

from .compile import inlined, kernel, reads, writes

_REST = reads(int64), reads(int64), writes(float64, 3)


def no_sums(n_classes: int, n_columns: int) -> np.ndarray:
    """Give the (classes, 4, columns) sums of no rows.

    The four are the count of values, the first of them, and the sums of their
    offsets from it and of the offsets' squares. Measured from one of its own
    values, a constant column is exactly constant, and a variance loses at most a
    factor of the count to cancellation.
    """
    return np.zeros((n_classes, 4, n_columns))


def add_rows(values: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """Add each row of floats to the sums of its class, skipping NaN."""
    order = np.argsort(codes.astype(np.min_scalar_type(len(sums))), kind="stable")
    add = _add_packed if values.flags.c_contiguous else _add_strided
    add(values, order, codes[order], sums)


@inlined
def _plus(sums: tuple, raw: float) -> tuple:
    count, origin, total, square = sums
    value = np.float64(raw)
    present = value == value
    origin = value if present & (count == 0) else origin
    offset = value - origin if present else 0.0
    return count + present, origin, total + offset, square + offset * offset


@inlined
def _add(
    values: np.ndarray, order: np.ndarray, codes: np.ndarray, sums: np.ndarray, n: int
) -> None:
    """Add rows ``order``, of ascending classes ``codes``, ``n`` columns at a time."""
    for start in range(0, values.shape[1], n):
        # Unsigned indices cannot wrap around, which lets the loops vectorise.
        first, last = np.uint64(start), np.uint64(min(start + n, values.shape[1]))
        i = 0
        while i < len(order):
            own = sums[codes[i]]
            # Storing the sums is the bottleneck, so four rows share one store.
            if i + 3 < len(order) and codes[i + 3] == codes[i]:
                a, b, c, d = order[i], order[i + 1], order[i + 2], order[i + 3]
                for j in range(first, last):
                    now = own[0, j], own[1, j], own[2, j], own[3, j]
                    now = _plus(_plus(now, values[a, j]), values[b, j])
                    now = _plus(_plus(now, values[c, j]), values[d, j])
                    own[0, j], own[1, j], own[2, j], own[3, j] = now
                i += 4
            else:
                for j in range(first, last):
                    now = own[0, j], own[1, j], own[2, j], own[3, j]
                    now = _plus(now, values[order[i], j])
                    own[0, j], own[1, j], own[2, j], own[3, j] = now
                i += 1


@kernel(*((reads(dtype, 2), *_REST) for dtype in (float32, float64)))
def _add_packed(
    values: np.ndarray, order: np.ndarray, codes: np.ndarray, sums: np.ndarray
) -> None:
    _add(values, order, codes, sums, 4096)


@kernel(*((reads(dtype, 2, "A"), *_REST) for dtype in (float32, float64)))
def _add_strided(
    values: np.ndarray, order: np.ndarray, codes: np.ndarray, sums: np.ndarray
) -> None:
    _add(values, order, codes, sums, 16)  # As many as the prefetcher can follow.
