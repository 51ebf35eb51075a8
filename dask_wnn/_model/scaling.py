"""Each numeric column's centre and scale, chosen so that outliers cannot set them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data.summaries import NumericSketch, sample_size
from .._kernels.layout import whole_vectors
from .._kernels.preprocessing import INPUT, MARK, mark_values, standardise
from .sentinels import find_sentinels, is_sentinel, keep_outermost

_IGNORE = 1e-300  # A gain that turns numbers to zero, yet lets infinity show.
_LINEAR = 1e30  # A knee that no value reaches.
_LONG_TAIL = 4.0  # The 98th percentile of a column's distances, over their median.
_FINEST = 1e-12  # Of that median: the least unit of a logarithmic input.
_TAIL_ROWS, _TAIL_COLUMNS = 100, 256  # The fewest and the most for which tails count.
_SINGLE_ERROR, _DOUBLE_ERROR = 2.0**-21, 2.0**-43  # What a few operations leave.


class Bend(NamedTuple):
    """In scales: where values start to bend, how gently, and where they stop."""

    knee: float = 4.0
    reach: float = 0.5
    limit: float = 8.0

    def undo(self, inputs: np.ndarray) -> np.ndarray:
        """Give the values, in scales, behind inputs; infinite ones at the limit."""
        sizes = np.abs(inputs, dtype=np.float64)
        beyond = np.expm1((sizes - self.knee).clip(min=0) / self.reach) * self.reach
        sizes = np.where(sizes < self.limit, sizes.clip(max=self.knee) + beyond, np.inf)
        return np.copysign(sizes, inputs)


class Recipe(NamedTuple):
    """Inputs made from numeric columns, as the kernels take them."""

    inputs: np.ndarray
    marks: np.ndarray

    def write(self, numbers: np.ndarray, columns: np.ndarray) -> bool:
        """Fill the first rows of ``columns``, and tell whether a number was vast."""
        vast = standardise(numbers, self.inputs, columns)
        if len(self.marks):
            mark_values(numbers, self.marks, columns)
        return vast


def zero_sentinels(sources: np.ndarray, sentinels: np.ndarray) -> np.ndarray:
    """Give the marks by which sentinels zero the inputs from their columns."""
    marks = [
        (int(column), i, low, high, 0.0)
        for column, low, high in sentinels.tolist()
        for i in np.flatnonzero(sources == column)
    ]
    return np.array(marks, MARK)


@dataclass(frozen=True)
class Scaling:
    """How numeric columns become a network's inputs.

    There is one input for each column. Then a logarithmic one for each row of
    ``tails`` (column, origin, unit, gain, shift), which spreads out the bulk of a
    long-tailed column: gain sign(d) log(1 + |d| / unit) - shift, at distance d from
    the origin. Then a 0/1 input for each column in ``flagged``, which says that its
    value is missing, and one for each row of ``sentinels`` (column, low, high), which
    says that it has that value. In both cases the column's other inputs are zero.

    A scale of zero marks a column that has never varied, and a centre of NaN one that
    never had a value. ``extremes`` has the least and the greatest real values, and
    ``outermost`` a few more of them for each column, by which a stream of small batches
    tells what lies far off. There, ``strayed`` counts the latest rows on end that did.
    """

    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray
    active: bool
    extremes: np.ndarray
    outermost: np.ndarray
    tails: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))
    sentinels: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    bend: Bend = field(default_factory=Bend)
    strayed: np.ndarray | int = 0

    @classmethod
    def fit(
        cls,
        numbers: NumericSketch,
        active: bool,
        find: Callable[[np.ndarray, np.ndarray], np.ndarray] = find_sentinels,
    ) -> Scaling:
        """Take the mean and deviation of the sample, with outliers pulled in.

        ``find`` gives the sentinels, from the sorted sample and the extremes.
        """
        flagged, n_columns = np.flatnonzero(numbers.missing), len(numbers.low)
        extremes = np.array([numbers.low, numbers.high])
        if not active:
            centre, scale = np.zeros(n_columns), np.ones(n_columns)
            outermost = np.empty((n_columns, 0))
            return cls(centre, scale, flagged, False, extremes, outermost)
        size = min(int(numbers.counts.sum()), sample_size(n_columns))
        sample = _draw(numbers.rows, numbers.counts, size).T.copy()
        sample.sort()
        sentinels = find(sample, extremes)
        _remove_sentinels(numbers, sentinels, sample, extremes)
        low, high = extremes
        present = sample.shape[1] - np.isnan(sample).sum(axis=1)
        fallback = np.where(low <= high, low, np.nan)
        median = np.where(present > 0, _quantile(sample, 0, present, 0.5), fallback)

        offsets, noise = sample - median[:, None], rounding_error(median, extremes)
        offsets[np.abs(offsets) <= noise[:, None]] = 0.0
        tails = np.empty((0, 5))
        if sample.shape[1] >= _TAIL_ROWS and n_columns <= _TAIL_COLUMNS:
            tails = _find_tails(offsets, present, median)
        (typical,) = _distances(offsets, present, 0.9)
        extent = np.where(high - low > 2 * noise, high - low, 0.0)
        typical = np.where(typical > 0, typical, extent)
        offsets /= np.where(typical > 0, typical, 1.0)[:, None]
        mean, deviation = _moments(offsets.clip(-3, 3, out=offsets), present)
        centre, scale = median + mean * typical, np.maximum(deviation, 1 / 3) * typical
        outermost = keep_outermost(sample)
        return cls(centre, scale, flagged, True, extremes, outermost, tails, sentinels)

    def widen(self, n_columns: int) -> Scaling:
        """Append columns that have had no value yet."""
        if not (added := n_columns - len(self.centre)):
            return self
        centre, scale = (np.nan, 0.0) if self.active else (0.0, 1.0)
        return replace(
            self,
            centre=np.append(self.centre, [centre] * added),
            scale=np.append(self.scale, [scale] * added),
            strayed=0,
            extremes=np.hstack([self.extremes, [[np.inf] * added, [-np.inf] * added]]),
            outermost=np.pad(
                self.outermost, ((0, added), (0, 0)), constant_values=np.nan
            ),
        )

    @cached_property
    def idle(self) -> np.ndarray:
        """The columns that have never varied."""
        return np.flatnonzero(self.scale == 0)

    @cached_property
    def roles(self) -> list[tuple[int, str, float]]:
        """Each input's column, its role, and a number that tells sentinels apart."""
        return [
            *((j, "value", 0) for j in range(len(self.centre))),
            *((int(j), "log", 0) for j in self.tails[:, 0]),
            *((j, "missing", 0) for j in self.flagged.tolist()),
            *((int(j), "sentinel", low) for j, low, _ in self.sentinels.tolist()),
        ]

    def real(self, values: np.ndarray, column: int) -> np.ndarray:
        """Give values of one column, with NaN for its sentinels."""
        return np.where(is_sentinel(values, column, self.sentinels), np.nan, values)

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        """Give the (inputs, rows) for a few finite rows."""
        if numbers.shape[1:] != self.centre.shape:
            raise ValueError(f"Expected {len(self.centre)} numbers in each row.")
        columns = np.empty((len(self.inputs), whole_vectors(len(numbers))), np.float32)
        self.recipe.write(numbers, columns)
        return columns[:, : len(numbers)]

    @cached_property
    def recipe(self) -> Recipe:
        first = len(self.inputs) - len(self.sentinels)
        rows = enumerate(self.sentinels.tolist(), first)
        flags = np.array(
            [(int(j), i, low, high, 1) for i, (j, low, high) in rows], MARK
        )
        zeros = zero_sentinels(self.inputs["source"][:first], self.sentinels)
        return Recipe(self.inputs, np.concatenate([zeros, flags]))

    @cached_property
    def inputs(self) -> np.ndarray:
        """The inputs, as the kernel takes them."""
        counts = [*map(len, (self.centre, self.tails, self.flagged, self.sentinels))]
        inputs = np.zeros(sum(counts), INPUT)
        inputs["gain"], inputs["knee"], inputs["reach"] = _IGNORE, _LINEAR, 1.0
        inputs["low"], inputs["high"] = -np.inf, np.inf
        plain, logs, flags, marks = np.split(inputs, np.cumsum(counts[:-1]))
        plain["source"] = np.arange(len(plain))
        plain["centre"] = np.where(np.isnan(self.centre), 0.0, self.centre)
        np.divide(1.0, self.scale, out=plain["gain"], where=self.scale > _IGNORE)
        if self.active:
            plain["knee"], plain["reach"], plain["high"] = self.bend
            plain["low"] = -plain["high"]
        logs["source"], logs["centre"], unit, gain, shift = self.tails.T
        logs["gain"], logs["knee"], logs["reach"] = gain / unit, 0.0, gain
        logs["fill"] = logs["shift"] = shift
        logs["low"], logs["high"] = -self.bend.limit, self.bend.limit
        flags["source"], flags["fill"] = self.flagged, 1.0
        marks["source"], marks["low"], marks["high"] = self.sentinels[:, 0], 0.0, 0.0
        return inputs


def _draw(values: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """Take ``size`` of the values, each about as often as it occurs."""
    marks = (np.arange(size) + 0.5) * (counts.sum() / size)
    return values[counts.cumsum().searchsorted(marks)]


def _remove_sentinels(
    numbers: NumericSketch,
    sentinels: np.ndarray,
    sample: np.ndarray,
    extremes: np.ndarray,
) -> None:
    """Draw the sorted sample and the extremes anew, from real values only."""
    for j in {*sentinels[:, 0].astype(int).tolist()}:
        values = numbers.rows[:, j]
        real = ~(is_sentinel(values, j, sentinels) | np.isnan(values))
        values, counts = values[real], numbers.counts[real]
        sample[j] = (
            np.sort(_draw(values, counts, sample.shape[1])) if real.any() else np.nan
        )
        within = values.min(initial=np.inf), values.max(initial=-np.inf)
        ends = extremes[:, j]
        ends[:] = np.where(is_sentinel(ends, j, sentinels), within, ends)


def rounding_error(median: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """Give how far from its median rounding alone could put a column's values."""
    values = np.vstack([median, extremes])
    with np.errstate(over="ignore"):
        is_single = (values.astype(np.float32) == values).all(axis=0)
    error = np.where(is_single, _SINGLE_ERROR, _DOUBLE_ERROR) * np.abs(median)
    return np.where((values == np.round(values)).all(axis=0), 0.0, error)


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
    offsets: np.ndarray, present: np.ndarray, median: np.ndarray
) -> np.ndarray:
    """Describe the long-tailed columns. A single tail starts at the other end."""
    least, low, high, most = (
        _quantile(offsets, 0, present, share) for share in (0.002, 0.02, 0.98, 0.998)
    )
    origin = np.where(high <= 0.3 * -low, most, 0.0)
    origin = np.where(-low <= 0.3 * high, least, origin)
    offsets = offsets - origin[:, None]
    near, middle, far = _distances(offsets, present, 0.05, 0.5, 0.98)
    (long,) = np.nonzero((far > _LONG_TAIL * middle) & (middle > _IGNORE))
    # The unit is finer where values crowd the origin by decades, as p-values do.
    unit = np.clip(10 * near, _FINEST * middle, 0.3 * middle)
    offsets, unit = offsets[long], unit[long]
    logs = np.sign(offsets) * np.log1p(np.abs(offsets) / unit[:, None])
    mean, deviation = _moments(logs, present[long])
    gain = 1 / np.maximum(deviation, 1.0)
    return np.column_stack([long, (median + origin)[long], unit, gain, gain * mean])
