"""Hashes that show whether a partition is the same when it is computed again.

Dask's shuffles and merges may give a partition's rows in another order each time.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._kernels.preprocessing import scan
from .containers import plain_numbers, take_rows, to_external


def hash_groups(groups: Any) -> np.ndarray:
    """Hash each row's group by its text, so that 7, 7.0 and "7" are one group."""
    if groups.ndim == 2 and groups.shape[1] != 1:
        raise ValueError(f"groups must have one value a row, not {groups.shape[1]}.")
    codes, values = pd.factorize(groups[:, 0] if groups.ndim == 2 else groups)
    if (codes < 0).any():
        raise ValueError("groups holds a missing value; give every row a group.")
    texts = [str(value).removesuffix(".0") for value in pd.Index(values).tolist()]
    return pd.util.hash_array(np.array(texts, object), categorize=False)[codes]


def order_mark(part: Any) -> int:
    """Hash a sample of a partition's rows, in order."""
    sample = take_rows(part, slice(None, None, 1 + part.shape[0] // 64))
    hashes = pd.util.hash_pandas_object(_as_frame(sample).iloc[:, :8]).to_numpy()
    return int(hashes @ np.arange(1, len(hashes) + 1, dtype=np.uint64))


class PairingMark(NamedTuple):
    """Hashes, blind to row order, of some of X, of y, and of which go together."""

    features: int
    targets: int
    pairs: int

    @classmethod
    def of(cls, X: Any, y: Any) -> PairingMark:
        features, targets = _hash_rows(X), _hash_rows(y)
        return cls(int(features.sum()), int(targets.sum()), int(features @ targets))

    def require_same(self, later: PairingMark) -> None:
        """Refuse the same values in other pairs. Values drawn afresh may differ."""
        if self[:2] == later[:2] and self.pairs != later.pairs:
            raise ValueError(
                "The rows of X or y came in another order when they were computed "
                "again, as after a shuffle or a merge, so they cannot be paired. "
                "Select both from one Dask DataFrame, or persist their source first."
            )


class IndexMark(NamedTuple):
    """Whether two indexes differ, and an order-blind hash of the difference.

    Marks add up over blocks. The sum is zero if both hold the same labels.
    """

    differs: bool = False
    difference: int = 0

    @classmethod
    def of(cls, X: Any, other: Any) -> IndexMark:
        """Compare the indexes of two parts of a block, if both have one."""
        if not all(isinstance(part, pd.DataFrame | pd.Series) for part in (X, other)):
            return cls()
        if X.index.equals(other.index):
            return cls()
        left, right = (
            int(pd.util.hash_pandas_object(part.index).to_numpy().sum())
            for part in (X, other)
        )
        return cls(True, left - right)

    def plus(self, other: IndexMark) -> IndexMark:
        return IndexMark(
            self.differs or other.differs, self.difference + other.difference
        )

    def require_same_order(self, name: str) -> None:
        """Refuse the same labels in another order. Unrelated labels tell nothing."""
        if self.differs and self.difference % 2**64 == 0:
            raise ValueError(
                f"X and {name} have the same index labels in different orders, as "
                "after a shuffle or the sorting in from_pandas, so their rows may not "
                "match. Select both from one Dask DataFrame, or persist their source "
                f"first. If they do match by position, pass {name} as an array."
            )


def require_unique_index(*parts: Any) -> None:
    """Refuse an index with ties, which Dask's ``set_index`` leaves in any order."""
    indexed = (part for part in parts if isinstance(part, pd.DataFrame | pd.Series))
    if not all(part.index.is_unique for part in indexed):
        raise ValueError(
            "After set_index, rows with equal labels come in another order each time, "
            "so they cannot be paired with values that were computed apart. Select X "
            "and y from one Dask DataFrame, or persist their source first."
        )


def _as_frame(values: Any) -> pd.DataFrame:
    """Give rows as a frame. A sparse row is stood for by one weighted sum."""
    if issparse(values := to_external(values)):
        values = values.tocsr()
        terms = values.data * np.cos(values.indices)
        rows = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
        values = np.bincount(rows, terms, values.shape[0])
    return pd.DataFrame(values, copy=False)


def _hash_rows(values: Any) -> np.ndarray:
    """Hash each row by three columns spread over the width, or else by all."""
    frame = _as_frame(values)
    step = -(-frame.shape[1] // 3)
    hashes = _hash_frame(frame.iloc[:, (step - 1) // 2 :: step])
    return _hash_frame(frame) if (hashes == hashes[:1]).all() else hashes


def _hash_frame(frame: pd.DataFrame) -> np.ndarray:
    if (numbers := plain_numbers(frame)) is not None:  # Several times faster.
        hashes = np.empty(len(frame), np.uint64)
        scan(numbers, np.zeros((frame.shape[1], 3)), hashes)
        return hashes
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
