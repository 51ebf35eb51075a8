"""The one mergeable mean and variance."""

from typing import Any, NamedTuple

import numpy as np


class Moments(NamedTuple):
    """The summed weight of rows, and their mean and summed squared deviation.

    The last two are numbers for a vector, and have an entry for each column of a table.
    """

    weight: float
    mean: Any
    scatter: Any

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> Moments:
        """Summarise finite values, along their first axis."""
        weight = float(len(values) if weights is None else weights.sum())
        if weight == 0:
            return cls(0.0, *np.zeros((2, *values.shape[1:])))
        # Measured from one of its values, a constant column is exactly constant.
        origin = values[0 if weights is None else weights.argmax()]
        offsets = values - origin
        shift = weighted_sum(offsets, weights) / weight
        offsets -= shift
        return cls(weight, origin + shift, weighted_sum(offsets * offsets, weights))

    def merge(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        share, gap = other.weight / (weight + (weight == 0)), other.mean - self.mean
        scatter = self.scatter + other.scatter + gap * (gap * (self.weight * share))
        return Moments(weight, self.mean + gap * share, scatter)

    @property
    def deviation(self) -> Any:
        return np.sqrt(self.scatter / self.weight)


def weighted_sum(values: np.ndarray, weights: np.ndarray | None) -> Any:
    """Sum along the first axis. Unlike BLAS, this is the same on any threads."""
    return np.add.reduce(values if weights is None else (values.T * weights).T)
