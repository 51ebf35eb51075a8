"""Move a centre and a scale towards those of a new batch."""

from typing import Any, NamedTuple

import numpy as np

FAR = 8.0  # Scales; a batch further off than this may be a spike or a new regime.
_MANY = 1024  # Rows that are believed however far off they lie.


class BlendWeights(NamedTuple):
    """A batch's share in the new scaling, its rows, and those behind the old one."""

    share: float
    n_rows: int
    remembered: int
    is_settled: bool  # The old scaling rests on more rows than it remembers.


def blend_moments(
    old: Any, batch: Any, say: BlendWeights, spiked: float = np.inf
) -> tuple[np.ndarray, ...]:
    """Move each ``centre`` and ``scale`` towards the batch's.

    Also marks the columns that have entered another regime, and so start again.
    An old scale that is ``spiked`` times the batch's is put down to an outlier.
    """
    share, gap = say.share, batch.centre - old.centre
    gap[np.isnan(gap)] = 0
    outweighs = say.n_rows >= max(say.remembered, _MANY)
    limit = np.where((old.scale > 0) & (not outweighs), FAR * old.scale, np.inf)
    step, spread = gap.clip(-limit, limit), np.minimum(batch.scale, limit)
    centre = old.centre + share * step
    scale = np.hypot(old.scale, step * share**0.5) * (1 - share) ** 0.5
    scale = np.hypot(scale, spread * share**0.5)
    # A column that is at rest says little about how far it will move again.
    at_rest = np.maximum(scale, old.scale * (1 - share / 16))
    scale = np.where(batch.scale > 0, scale, at_rest)

    # Where many rows agree on another regime, the old one is no guide.
    jumped = np.abs(gap) > np.maximum(6 * old.scale, 4 * batch.scale)
    # A batch is often narrow by nature, as in time, so it must rival the old rows.
    rivals = 4 * say.n_rows >= say.remembered and not say.is_settled
    narrowed = batch.scale < old.scale / (FAR**2 if rivals else spiked)
    moved = (say.n_rows >= 16) & (batch.scale > 0) & (jumped | narrowed)
    anew = moved | np.isnan(old.centre)
    return (
        np.where(anew, batch.centre, centre),
        np.where(anew, batch.scale, scale),
        anew,
    )
