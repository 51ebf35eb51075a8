"""Encoded data: rows to train on, and inputs to predict from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack


class Inputs(NamedTuple):
    """Rows to predict.

    ``columns`` is float32, (numbers then category indices, rows), and is padded on
    the right. ``bag`` is as in ``Rows``.
    """

    columns: np.ndarray
    bag: csr_array | None
    n_rows: int


@dataclass(frozen=True)
class Rows:
    """Rows to train on.

    ``dense`` is float32: the numbers, an index for each categorical column, the
    targets and, if they differ, the weights. ``bag`` has the float32 amounts of words
    and sparse columns, if there are any. ``folds`` says which fold each row is in, as
    uint8, if some are to be held out.
    """

    dense: np.ndarray
    bag: csr_array | None = None
    folds: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | np.ndarray) -> Rows:
        return Rows(
            self.dense[rows] if isinstance(rows, slice) else self.dense.take(rows, 0),
            None if self.bag is None else self.bag[rows],
            None if self.folds is None else self.folds[rows],
        )

    def __sizeof__(self) -> int:
        """Give the bytes held, by which Dask's workers decide what to spill."""
        bag = () if self.bag is None else (self.bag.data, self.bag.indices)
        return sum(a.nbytes for a in (self.dense, self.folds, *bag) if a is not None)

    def copy(self) -> Rows:
        """Give rows that share no memory with these."""
        folds = None if self.folds is None else self.folds.copy()
        return Rows(self.dense.copy(), self.bag, folds)

    @classmethod
    def join(cls, *parts: Rows) -> Rows:
        """Put rows one under another, in new memory."""
        bags, folds = [p.bag for p in parts], [p.folds for p in parts]
        return cls(
            np.concatenate([part.dense for part in parts]),
            None if bags[0] is None else vstack(bags, "csr"),
            None if folds[0] is None else np.concatenate(folds),  # type: ignore[arg-type]
        )
