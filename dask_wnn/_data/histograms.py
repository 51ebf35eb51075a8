"""A mergeable histogram of numbers, whose bins suit any offset and any outliers."""

from typing import NamedTuple

import numpy as np

# For normal values a bin then spans a few percent of its distance from zero.
MAX_BINS = 1024


class Histogram(NamedTuple):
    """Each bin's weighted mean, in rising order, and its weight.

    A bin holds the floats that agree in all but their ``dropped`` lowest bits. So a
    few distinct values are kept exactly, and no order of merging changes the bins.
    """

    values: np.ndarray
    weights: np.ndarray
    dropped: int

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None = None, dropped: int = 0
    ) -> Histogram:
        """Summarise finite float64 values with positive weights."""
        if weights is None or not len(values):
            values, weights = np.sort(values), np.ones(len(values))
        else:
            order = values.argsort(kind="stable")
            values, weights = values[order], weights[order]
        bits = (values + 0.0).view(np.uint64)  # Adding turns -0.0 into 0.0.
        gaps = bits[1:] ^ bits[:-1]
        if (
            len(gaps) >= MAX_BINS
        ):  # Neighbours join once their highest differing bit goes.
            widest = np.partition(gaps, -MAX_BINS)[-MAX_BINS]
            dropped = max(dropped, int(widest).bit_length())
        starts = np.flatnonzero(np.append(True, gaps >> np.uint64(dropped)))
        starts = starts[: len(values)]
        ends = np.append(starts[1:], len(values))[: len(values)] - 1
        totals = np.add.reduceat(weights, starts)
        means = np.add.reduceat(values * weights, starts) / totals
        return cls(means.clip(values[starts], values[ends]), totals, dropped)

    def merge(self, other: Histogram) -> Histogram:
        return Histogram.of(
            np.append(self.values, other.values),
            np.append(self.weights, other.weights),
            max(self.dropped, other.dropped),
        )

    def quantiles(self, levels: np.ndarray | float) -> np.ndarray:
        """Give the least values that have the given shares of weight up to them."""
        totals = self.weights.cumsum()
        return self.values[totals.searchsorted(levels * totals[-1])]

    def mean(self, values: np.ndarray) -> float:
        """Average a number for each bin."""
        return float(np.average(values, weights=self.weights))
