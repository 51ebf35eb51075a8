"""Notice an abrupt drift, after which the rows in the window would mislead."""

from typing import NamedTuple

_MEMORY, _WARM_UP = 24, 16  # Batches.
_MIN_ROWS = 16  # The error on fewer says too little.
_DEVIATIONS, _FACTOR = 4.0, 2.0


class UsualError(NamedTuple):
    """The running mean and variance of the batches' errors."""

    n_batches: int = 0
    mean: float = 0.0
    variance: float = 0.0

    def after(self, error: float) -> "UsualError":
        share, gap = 1 / min(self.n_batches + 1, _MEMORY), error - self.mean
        variance = (1 - share) * (self.variance + share * gap * gap)
        return UsualError(self.n_batches + 1, self.mean + share * gap, variance)

    def is_alarmed_by(self, error: float, n_rows: int, least: float) -> bool:
        """Tell whether a batch's error is far out of line, and above ``least``."""
        unusual = self.mean + _DEVIATIONS * self.variance**0.5
        return (
            self.n_batches >= _WARM_UP
            and n_rows >= _MIN_ROWS
            and error > max(unusual, _FACTOR * self.mean, least)
        )
