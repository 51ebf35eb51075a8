"""Check and prepare what the network's kernels read, since they trust its shape."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._kernels.layout import Architecture, Layout
from .rows import Rows

NO_FLOATS, _NO_INTEGERS = np.empty(0, np.float32), np.empty(0, np.int32)
_NO_BAG = _NO_INTEGERS, _NO_INTEGERS, NO_FLOATS
NO_SLOTS = _NO_INTEGERS, _NO_INTEGERS, _NO_INTEGERS, NO_FLOATS


def packed(array: np.ndarray, dtype: type) -> np.ndarray:
    """Repair an array that is strided, or came over the network at an odd address."""
    flags = array.flags
    if flags.aligned and flags.c_contiguous and array.dtype == dtype:
        return array
    return array.astype(dtype, "C", "same_kind")


def require(holds: bool, what: str, found: Any) -> None:
    """Refuse ``what`` unless a condition on its shape holds."""
    if not holds:
        raise ValueError(f"The network cannot use {what} of shape {found}.")


def require_in_range(sound: bool) -> None:
    """Raise if a kernel met an index that it could not use."""
    if not sound:
        raise IndexError("A row, a category or a sparse entry is out of range.")


def scratch(layout: Layout) -> np.ndarray:
    return np.empty(layout.scratch, np.float32)


def bag_arrays(shape: Architecture, bag: csr_array | None, n_rows: int) -> tuple:
    """Give the bag's row starts, indices and amounts."""
    n_entries, width = shape.bag
    if not width:
        return _NO_BAG
    if bag is None or bag.format != "csr":
        raise ValueError("The network needs a bag of entries, as a CSR matrix.")
    starts, indices, amounts = bag.indptr, bag.indices, bag.data
    require(
        bag.shape == (n_rows, n_entries)
        and len(starts) == n_rows + 1
        and len(indices) == len(amounts) < 2**31,
        "a bag",
        bag.shape,
    )
    starts, indices = packed(starts, np.int32), packed(indices, np.int32)
    return starts, indices, packed(amounts, np.float32)


def row_arrays(shape: Architecture, rows: Rows, labelled: bool = True) -> tuple:
    """Give the dense rows, which need targets if ``labelled``, and then the bag."""
    dense, full = rows.dense, shape.n_features + shape.n_targets
    least = full if labelled else shape.n_features
    fits = dense.ndim == 2 and least <= dense.shape[1] <= full + 1
    require(fits and len(dense) < 2**31, "rows", dense.shape)
    return packed(dense, np.float32), *bag_arrays(shape, rows.bag, len(dense))


def positions(rows: Rows, subset: np.ndarray | None) -> np.ndarray:
    """Give the int32 positions of the rows to visit."""
    if subset is None:
        return np.arange(len(rows), dtype=np.int32)
    require(subset.ndim == 1 and subset.dtype.kind in "iu", "positions", subset.shape)
    if subset.dtype != np.int32:
        require_in_range(bool(((subset >= 0) & (subset < len(rows))).all()))
    return packed(subset, np.int32)


def slots(layout: Layout, batch_size: int, bag_starts: np.ndarray) -> tuple:
    """Make room for the gradient of as many entries as one batch can touch."""
    if not layout.widest_table:
        return NO_SLOTS
    per_row = len(layout.tables)
    if len(bag_starts):
        per_row += int(np.diff(bag_starts).max(initial=0))
    count = min(layout.n_entries, batch_size * per_row)
    sizes = layout.n_entries, len(layout.tables), count
    sums = np.zeros(count * layout.widest_table, np.float32)
    return *(np.zeros(size, np.int32) for size in sizes), sums
