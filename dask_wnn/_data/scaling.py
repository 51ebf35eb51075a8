"""Each numeric column's centre and scale, chosen so that outliers cannot set them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._network.layout import whole_vectors
from .._network.rows import INPUT, standardise
from .summaries import Numbers, sample_size

_IGNORE = 1e-300  # A gain that turns numbers to zero, yet lets infinity show.


@dataclass(frozen=True)
class Scaling:
    """How numeric columns become a network's inputs.

    There is one input for each column, then a 0/1 input for each column in
    ``flagged``, which says that its value is missing. A scale of zero marks a
    column that has never varied, and a centre of NaN one that never had a value.
    """

    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray
    active: bool

    @classmethod
    def fit(cls, numbers: Numbers, active: bool) -> "Scaling":
        """Take the mean and deviation of the sample, with outliers pulled in."""
        flagged = np.flatnonzero(numbers.missing)
        if not active:
            return cls(
                np.zeros(len(numbers.low)), np.ones(len(numbers.low)), flagged, False
            )
        total = int(numbers.counts.sum())
        size = min(total, sample_size(len(numbers.low)))
        picks = numbers.counts.cumsum().searchsorted(
            (np.arange(size) + 0.5) * (total / size)
        )
        sample = np.ascontiguousarray(numbers.rows[picks].T)
        sample.sort()
        present = size - np.isnan(sample).sum(axis=1)
        columns = np.arange(len(sample))
        fallback = np.where(numbers.low <= numbers.high, numbers.low, np.nan)
        median = np.where(present > 0, sample[columns, (present - 1) // 2], fallback)

        # A typical distance from the median, among the values that have any. So
        # a mostly constant column is scaled by the size of its rare values.
        offsets = sample - median[:, None]
        distances = np.sort(np.abs(offsets))
        n_equal = (distances == 0).sum(axis=1)
        rank = n_equal + (0.9 * (present - n_equal - 1)).astype(int)
        extent = np.where(numbers.low < numbers.high, numbers.high - numbers.low, 0.0)
        typical = np.where(
            present > n_equal, distances[columns, rank.clip(0, size - 1)], extent
        )

        unit = np.where(typical > 0, typical, 1.0)[:, None]
        pulled = np.nan_to_num((offsets / unit).clip(-3, 3), copy=False)
        mean = pulled.sum(axis=1) / np.maximum(present, 1)
        square = (pulled * pulled).sum(axis=1) / np.maximum(present, 1)
        spread = np.sqrt(np.maximum(square - mean * mean, 0.33**2))
        return cls(median + mean * typical, spread * typical, flagged, True)

    @cached_property
    def idle(self) -> np.ndarray:
        """The columns that have never varied."""
        return np.flatnonzero(self.scale == 0)

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """Give the (inputs, rows) for a few finite rows."""
        columns = np.empty((len(self.inputs), whole_vectors(len(numbers))), np.float32)
        standardise(numbers, self.inputs, columns)
        return columns[:, : len(numbers)]

    @cached_property
    def inputs(self) -> np.ndarray:
        """The inputs, as the kernel takes them."""
        n = len(self.centre)
        inputs = np.zeros(n + len(self.flagged), INPUT)
        inputs["source"] = np.concatenate([np.arange(n), self.flagged])
        inputs["centre"][:n] = np.where(np.isnan(self.centre), 0.0, self.centre)
        inputs["gain"] = _IGNORE
        np.divide(1.0, self.scale, out=inputs["gain"][:n], where=self.scale > _IGNORE)
        inputs["knee"] = 4.0 if self.active else 1e30
        inputs["reach"] = 0.5
        inputs["fill"][n:] = 1.0
        return inputs
