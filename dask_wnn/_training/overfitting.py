"""Raise the weight decay when a network starts to learn its rows by heart."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

# A few outliers or heavy weights would make any fit look overfitted, so the held-out
# loss is a median over groups of rows.
N_GROUPS = 5
_STEP, _LIMIT = 0.25, 30.0


class WeightDecayController(NamedTuple):
    """For how many passes how many rows are held out, and a constant's loss.

    ``tolerance`` is the share of the training gain that may fail to carry over.
    ``power`` is applied to the factor.
    """

    n_passes: int
    n_rows: float
    baseline: float
    tolerance: float = 0.22
    power: float = 1.0

    def factor(self, losses: Sequence[float], held_losses: Sequence[float]) -> float:
        """Give the factor on the weight decay after the passes so far.

        It climbs while the best held-out loss, less a standard error or so, trails the
        training loss by more than the tolerance, and sinks back to one otherwise.
        That goes on after the held-out rows have joined the others: most noise is
        learned late, when the rate is low.
        """
        if not held_losses:
            return 1.0
        factor, trust = 1.0, 1 - 1 / math.sqrt(self.n_rows)
        if held_losses[0] > losses[0]:  # These rows were harder from the start.
            trust *= losses[0] / held_losses[0]
        gain, best = 1e-3, math.inf
        for loss, held in zip_longest(losses, held_losses, fillvalue=math.inf):
            # Too much decay worsens both losses, and must not then call for more.
            gain, best = max(gain, self.baseline - loss), min(best, held)
            gap = (best * trust - loss) / gain
            if gain < 0.02 * self.baseline:  # Nothing is learned yet.
                continue
            factor *= math.exp(_STEP * min(max(gap / self.tolerance - 1, -0.5), 1))
            factor = min(max(factor, 1.0), _LIMIT)
        return factor**self.power
