"""Move each numeric column's centre and scale towards those of a new batch."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.summaries import NumericSketch
from .._model.scaling import Scaling, rounding_error
from .._model.sentinels import (
    MAX_SENTINELS,
    find_sentinels,
    is_sentinel,
    keep_outermost,
)

FAR = 8.0  # Scales; a batch further off than this may be a spike or a new regime.
_MANY = 1024  # Rows that are believed however far off they lie.
_ENOUGH = 16  # Rows whose spread can be compared with that of the earlier ones.
_JUMP, _JUMP_IN_OWN_SCALES = 6.0, 4.0  # How far a batch lies once the regime is over.
_TRIMMED = 8  # Values from which the least and the greatest can be spared.
_WIDER = 3.0  # A batch with this many times the old spread is far off too.
_QUIET = 300.0  # A network cannot make out a spread so many times below its scale.


class BlendWeights(NamedTuple):
    """A batch's share in the new scaling, its rows, and those behind the old one."""

    share: float
    n_rows: int
    remembered: int
    is_settled: bool  # The old scaling rests on more rows than it remembers.

    @property
    def rivals(self) -> bool:
        """Whether the batch has rows enough to overrule the old ones."""
        return 4 * self.n_rows >= self.remembered and not self.is_settled


def follow_scaling(
    old: Scaling, numbers: NumericSketch, blend: BlendWeights
) -> tuple[Scaling, np.ndarray]:
    """Give the new scaling, and mark the columns that lie far from the old one."""
    fresh = [j for j in np.flatnonzero(numbers.missing) if j not in old.flagged]
    flagged = np.append(old.flagged, fresh).astype(int)
    if not old.active:
        return replace(old, flagged=flagged), np.zeros(len(old.centre), bool)
    batch = Scaling.fit(numbers, True, partial(_follow_sentinels, old, blend))
    sentinels = batch.sentinels
    extremes, misled = old.extremes.copy(), np.zeros(len(old.centre), bool)
    outermost = np.hstack([old.outermost, batch.outermost])
    for j in sentinels[len(old.sentinels) :, 0].astype(int):
        fake = is_sentinel(extremes[:, j], j, sentinels)
        extremes[fake, j], misled[j] = batch.extremes[fake, j], fake.any()
        outermost[j, is_sentinel(outermost[j], j, sentinels)] = np.nan
    outermost = keep_outermost(np.sort(outermost))
    np.minimum(extremes[0], batch.extremes[0], out=extremes[0])
    np.maximum(extremes[1], batch.extremes[1], out=extremes[1])

    gap = batch.centre - old.centre
    gap[~(np.abs(gap) > rounding_error(old.centre, extremes))] = 0
    far = (old.scale > 0) & (np.hypot(gap / FAR, batch.scale / _WIDER) > old.scale)
    centre, scale = _blend(old, batch, gap, far, blend)
    # Where many rows agree on another regime, the old one is no guide.
    jumped = np.abs(gap) > np.maximum(
        _JUMP * old.scale, _JUMP_IN_OWN_SCALES * batch.scale
    )
    # A batch is often narrow by nature, as in time, so it must rival the old rows.
    rivals = misled | blend.rivals
    narrowed = rivals & (batch.scale < old.scale / np.where(misled, FAR, FAR**2))
    n_real = _count_real(numbers, sentinels) * (blend.n_rows / numbers.counts.sum())
    anew = (n_real >= _ENOUGH) & (batch.scale > 0) & (jumped | narrowed)
    anew |= np.isnan(old.centre)
    centre[anew], scale[anew] = batch.centre[anew], batch.scale[anew]
    # What a sentinel or a wild first value did must not last, even in tiny batches.
    low, high = _bulk(outermost, extremes)
    stale = (low < high) & (scale > high - low)
    stale |= misled & (low < high) & ((centre < low) | (centre > high))
    centre[stale] = low[stale] / 2 + high[stale] / 2
    scale[stale] = high[stale] / 2 - low[stale] / 2

    moved = anew & (old.scale > 0) & (np.abs(gap) > _JUMP * old.scale)
    # A logarithmic input stays as it is, unless it has to move with its column.
    tails = old.tails.copy()
    for tail in tails:
        if moved[j := int(tail[0])]:
            ratio = scale[j] / old.scale[j]
            tail[1:3] = centre[j] + (tail[1] - old.centre[j]) * ratio, tail[2] * ratio
    # A column may be back from a loud spell, or at rest. With a logarithmic input for
    # the narrow range it can be learned in both.
    quiet = (batch.scale > 0) & (batch.scale < scale / _QUIET) & (n_real > 2)
    quiet[tails[:, 0].astype(int)] = False
    for j in np.flatnonzero(quiet):
        tails = np.vstack([tails, np.r_[j, batch.centre[j], batch.scale[j], 1, 0]])
    strayed = np.where(far & ~anew, old.strayed + blend.n_rows, 0)
    new = Scaling(centre, scale, flagged, True, extremes, outermost, tails, sentinels)
    return replace(new, bend=old.bend, strayed=strayed), moved | far | stale


def _blend(
    old: Scaling, batch: Scaling, gap: np.ndarray, far: np.ndarray, blend: BlendWeights
) -> tuple[np.ndarray, np.ndarray]:
    """Pool the moments, in which a spike counts as no more than ``FAR`` off."""
    outweighs = blend.n_rows >= max(blend.remembered, _MANY)
    # Far rows may be a glitch, so they count only by those that came just before.
    doubted = far & (not outweighs)
    share = np.where(
        doubted, old.strayed / (old.strayed + blend.remembered), blend.share
    )
    limit = np.where((old.scale > 0) & (not outweighs), FAR * old.scale, np.inf)
    step, spread = gap.clip(-limit, limit), np.minimum(batch.scale, limit)
    scale = np.hypot(old.scale, step * share**0.5) * (1 - share) ** 0.5
    scale = np.hypot(scale, spread * share**0.5)
    # A column that is at rest says little about how far it will move again.
    at_rest = np.maximum(scale, old.scale * (1 - share / 16))
    return old.centre + share * step, np.where(batch.scale > 0, scale, at_rest)


def _count_real(numbers: NumericSketch, sentinels: np.ndarray) -> np.ndarray:
    """Count each column's sampled values that are neither missing nor sentinels."""
    is_real = numbers.rows == numbers.rows
    for j in {*sentinels[:, 0].astype(int).tolist()}:
        is_real[:, j] &= ~is_sentinel(numbers.rows[:, j], j, sentinels)
    return numbers.counts @ is_real


def _bulk(outermost: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """Give the range of each column's values, without its two extremes if it can."""
    count = np.count_nonzero(outermost == outermost, axis=1)
    inner = np.array([outermost[:, 1], outermost[np.arange(len(count)), count - 2]])
    return np.where((count >= _TRIMMED) & np.isfinite(extremes), inner, extremes)


def _follow_sentinels(
    old: Scaling, blend: BlendWeights, sample: np.ndarray, extremes: np.ndarray
) -> np.ndarray:
    """Add the values that repeat far from all others, in this batch or earlier ones."""
    # Among a few values, chance leaves wide gaps.
    if blend.remembered + blend.n_rows < _ENOUGH:
        return old.sentinels
    sentinels, pooled = old.sentinels, np.sort(np.hstack([old.outermost, sample]))
    least = np.fmin(extremes[0], pooled[:, 0])
    most = np.fmax(extremes[1], np.fmax.reduce(pooled, axis=1))
    for column, low, high in find_sentinels(pooled, np.array([least, most])).tolist():
        j, value = int(column), np.array([low / 2 + high / 2])
        # The outermost values are a sample, but the extremes are those of all rows.
        is_outer = low <= old.extremes[0, j] or high >= old.extremes[1, j]
        has_room = np.count_nonzero(sentinels[:, 0] == j) < MAX_SENTINELS
        if is_outer and has_room and not is_sentinel(value, j, sentinels).any():
            sentinels = np.vstack([sentinels, (j, low, high)])
    return sentinels
