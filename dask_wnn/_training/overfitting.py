"""Raise the weight decay when a network starts to learn its rows by heart."""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

_TOLERANCE = 0.22  # The share of the training gain that may fail to carry over.
_STEP, _LIMIT = 0.25, 30.0


class Watch(NamedTuple):
    """For how many passes how many rows are held out, and a constant's loss."""

    n_passes: int
    n_rows: float
    baseline: float

    def factor(self, losses: Sequence[float], held_losses: Sequence[float]) -> float:
        """Give the factor on the weight decay after the passes so far.

        It climbs while the held-out loss, less a standard error or so, trails the
        training loss by more than the tolerance, and sinks back to one otherwise.
        Most noise is learned late, when the rate is low and no rows are held out any
        more. Then the best held-out loss stands in, since it shows the noise.
        """
        factor, trust = 1.0, 1 - 1 / math.sqrt(self.n_rows)
        standards = chain(held_losses[2:], repeat(min(held_losses, default=0.0)))
        for loss, held in zip(losses[2:], standards, strict=False):
            gap = (held * trust - loss) / max(self.baseline - loss, 1e-3)
            factor *= math.exp(_STEP * min(max(gap / _TOLERANCE - 1, -0.5), 1))
            factor = min(max(factor, 1.0), _LIMIT)
        return factor
