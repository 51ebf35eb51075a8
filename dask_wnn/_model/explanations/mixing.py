"""Make rows that take some columns from one row, and the rest from another."""

import numpy as np
from scipy.sparse import csr_array

MAX_CELLS = 2**20  # Of the mixed rows that are made at once.


def mix_columns(own: np.ndarray, others: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Give (inputs, variants × rows), one variant of all the rows after another.

    ``own`` is (inputs, rows), and (inputs, variants) ``kept`` says where it is used.
    ``others`` broadcasts to (inputs, variants, rows).
    """
    mixed = np.where(kept[:, :, None], own[:, None, :], others)
    shape = len(own), kept.shape[1] * own.shape[1]
    return np.ascontiguousarray(mixed.reshape(shape))


def mix_bag(bag: csr_array, kept: np.ndarray) -> csr_array:
    """Give the bag of each variant in turn, from (variants, entries) ``kept``."""
    n_variants, (places,) = len(kept), kept.ravel().nonzero()
    starts = np.add.outer(np.arange(n_variants) * bag.nnz, bag.indptr[:-1])
    indptr = np.append(places.searchsorted(starts.ravel()), len(places))
    places %= max(bag.nnz, 1)
    return csr_array(
        (bag.data[places], bag.indices[places], indptr.astype(np.int32)),
        shape=(n_variants * bag.shape[0], bag.shape[1]),
    )


def stretches(count: int, cells_each: float) -> list[slice]:
    """Cut a range into slices that take about ``MAX_CELLS``."""
    size = max(int(MAX_CELLS // max(cells_each, 1)), 1)
    return [slice(start, start + size) for start in range(0, count, size)]
