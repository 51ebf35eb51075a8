"""Each numeric column's centre and scale, chosen so that outliers cannot set them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._data.summaries import NumericSketch, sample_size
from .._kernels.layout import whole_vectors
from .._kernels.preprocessing import INPUT, standardise

_IGNORE = 1e-300  # A gain that turns numbers to zero, yet lets infinity show.
_KNEE, _REACH = 4.0, 0.5  # In scales: where values start to bend, and how gently.
_LONG_TAIL = 4.0  # The 98th percentile of a column's distances, over their median.
_TAIL_ROWS, _TAIL_COLUMNS = 100, 256  # The fewest and the most for which tails count.


@dataclass(frozen=True)
class Scaling:
    """How numeric columns become a network's inputs.

    There is one input for each column. Then a logarithmic one for each row of
    ``tails`` (column, origin, unit, gain, shift), which spreads out the bulk of a
    long-tailed column: gain sign(d) log(1 + |d| / unit) - shift, at distance d from
    the origin. Then a 0/1 input for each column in ``flagged``, which says that its
    value is missing. A scale of zero marks a column that has never varied, and a
    centre of NaN one that never had a value.
    """

    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray
    active: bool
    tails: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))

    @classmethod
    def fit(cls, numbers: NumericSketch, active: bool) -> "Scaling":
        """Take the mean and deviation of the sample, with outliers pulled in."""
        flagged, n_columns = np.flatnonzero(numbers.missing), len(numbers.low)
        if not active:
            return cls(np.zeros(n_columns), np.ones(n_columns), flagged, False)
        sample = _sorted_sample(numbers)
        present = sample.shape[1] - np.isnan(sample).sum(axis=1)
        fallback = np.where(numbers.low <= numbers.high, numbers.low, np.nan)
        median = np.where(present > 0, _quantile(sample, 0, present, 0.5), fallback)

        offsets = sample - median[:, None]
        (typical,) = _distances(offsets, present, 0.9)
        extent = np.where(numbers.low < numbers.high, numbers.high - numbers.low, 0.0)
        typical = np.where(typical > 0, typical, extent)
        offsets /= np.where(typical > 0, typical, 1.0)[:, None]
        mean, deviation = _moments(offsets.clip(-3, 3, out=offsets), present)
        fields = median + mean * typical, np.maximum(deviation, 1 / 3) * typical
        if sample.shape[1] < _TAIL_ROWS or n_columns > _TAIL_COLUMNS:
            return cls(*fields, flagged, True)
        return cls(*fields, flagged, True, _find_tails(sample, present, median))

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
        n, n_tails = len(self.centre), len(self.tails)
        inputs = np.zeros(n + n_tails + len(self.flagged), INPUT)
        plain, logs, flags = inputs[:n], inputs[n : n + n_tails], inputs[n + n_tails :]
        inputs["gain"], inputs["reach"] = _IGNORE, _REACH
        inputs["knee"] = _KNEE if self.active else 1e30
        plain["source"] = np.arange(n)
        plain["centre"] = np.where(np.isnan(self.centre), 0.0, self.centre)
        np.divide(1.0, self.scale, out=plain["gain"], where=self.scale > _IGNORE)
        logs["source"], logs["centre"], unit, gain, shift = self.tails.T
        logs["gain"], logs["knee"], logs["reach"] = gain / unit, 0.0, gain
        logs["fill"] = logs["shift"] = shift
        flags["source"], flags["fill"] = self.flagged, 1.0
        return inputs


def _sorted_sample(numbers: NumericSketch) -> np.ndarray:
    """Give (columns, rows), each row as often as it occurs, and NaN sorted last."""
    total = int(numbers.counts.sum())
    size = min(total, sample_size(len(numbers.low)))
    marks = (np.arange(size) + 0.5) * (total / size)
    sample = numbers.rows[numbers.counts.cumsum().searchsorted(marks)].T.copy()
    sample.sort()
    return sample


def _quantile(
    ordered: np.ndarray, start: np.ndarray | int, stop: np.ndarray, share: float
) -> np.ndarray:
    """Pick a quantile of ``ordered[j, start[j] : stop[j]]`` for every j."""
    rank = start + (share * (stop - start - 1)).astype(int)
    return ordered[np.arange(len(ordered)), rank.clip(0, ordered.shape[1] - 1)]


def _distances(offsets: np.ndarray, present: np.ndarray, *shares: float) -> list:
    """Give quantiles of the offsets' sizes, or zero where all are zero.

    Zeros do not count, so a mostly constant column is measured by its rare values.
    """
    sizes = np.abs(offsets)
    sizes.sort()
    zeros = (sizes == 0).sum(axis=1)
    return [
        np.where(present > zeros, _quantile(sizes, zeros, present, share), 0.0)
        for share in shares
    ]


def _moments(values: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each column's mean and deviation. Missing values are overwritten."""
    values[np.isnan(values)] = 0.0
    count = np.maximum(present, 1)
    mean = values.sum(axis=1) / count
    square = np.einsum("ij,ij->i", values, values) / count
    return mean, np.sqrt(np.maximum(square - mean * mean, 0.0))


def _find_tails(
    sample: np.ndarray, present: np.ndarray, median: np.ndarray
) -> np.ndarray:
    """Describe the long-tailed columns. A single tail starts at the other end."""
    least, low, high, most = (
        _quantile(sample, 0, present, share) for share in (0.002, 0.02, 0.98, 0.998)
    )
    below, above = median - low, high - median
    origin = np.where(above <= 0.3 * below, most, median)
    origin = np.where(below <= 0.3 * above, least, origin)
    offsets = sample - origin[:, None]
    middle, far = _distances(offsets, present, 0.5, 0.98)
    (long,) = np.nonzero((far > _LONG_TAIL * middle) & (middle > _IGNORE))
    offsets, unit = offsets[long], 0.3 * middle[long]
    logs = np.sign(offsets) * np.log1p(np.abs(offsets) / unit[:, None])
    mean, deviation = _moments(logs, present[long])
    gain = 1 / np.maximum(deviation, 1.0)
    return np.column_stack([long, origin[long], unit, gain, gain * mean])
