"""Keep a wild target or weight out of a stream, and still believe a lasting change.

An online model trusts the range of the targets that it has seen, and clips the rest.
Each batch with a new row beyond the range may double it, and several rows that
agree may set it.
So one spike counts as little more than the largest honest value, however often it is
replayed, while a new regime is believed within a few rows.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import Values, as_floats
from .._data.labels import require_columns
from .._model.objectives import (
    Objective,
    Regression,
    RegressionObjective,
    TargetSummary,
    Task,
)

_WITNESSES = 4  # Rows that must reach a value for it to be believed at once.
_MARGIN = 2.0  # Honest extremes lie within so many times the range of the other rows.
_HEAVIEST = 1000.0  # Times the other rows' weight; more would drown them for long.
ENOUGH = 16  # Rows whose spread can be compared with that of the earlier ones.
MUCH_WIDER = 64.0  # A factor between spreads that chance does not explain.


class ScreenedTask(NamedTuple):
    """A regression whose summaries clip outliers. ``known`` has any earlier targets."""

    task: Regression
    known: TargetSummary | None

    def summarise(self, y: Values, weights: np.ndarray | None) -> TargetSummary:
        values = as_floats(y, "y").reshape(len(y), -1)
        if self.known is not None:
            require_columns(y, len(self.known.low))
        used = values if weights is None else values[weights > 0]
        self.task.require_domain(used.min(axis=0, initial=np.inf))
        values = values.clip(*self._limits(used)).reshape(y.shape)
        return self.task.summarise(values, weights)._replace(clips=True)

    def _limits(self, values: np.ndarray) -> tuple[Any, Any]:
        n_rows, known = len(values), self.known
        low, high = (np.inf, -np.inf) if known is None else (known.low, known.high)
        if (rank := min(_WITNESSES, (n_rows + 1) // 2)) > 1:
            least, most = np.sort(values, axis=0)[[rank - 1, -rank]]
            margin = _MARGIN * (most - least)
            least, most = least - margin, most + margin
            # An outlier among the very first rows has set the known range.
            is_false = (n_rows >= ENOUGH) & (margin > 0)
            is_false &= high - low > MUCH_WIDER * (most - least)
            low = np.where(is_false, least, np.minimum(low, least))
            high = np.where(is_false, most, np.maximum(high, most))
        # A target that has never varied gives no unit to measure an outlier in.
        return np.where(low < high, low, -np.inf), np.where(low < high, high, np.inf)


def screened(task: Task, known: Objective | None) -> Any:
    """Give the task by which to summarise the targets of an online update."""
    if not isinstance(task, Regression):
        return task
    return ScreenedTask(
        task, known.seen if isinstance(known, RegressionObjective) else None
    )


def bound_weights(weights: np.ndarray, usual: float | None) -> np.ndarray:
    """Give the weights, or a copy in which none dwarfs the others and ``usual``."""
    positive = weights[weights > 0]
    if (rank := min(_WITNESSES, (len(positive) + 1) // 2)) > 1:
        usual = max(usual or 0.0, np.partition(positive, -rank)[-rank])
    limit = _HEAVIEST * usual if usual else np.inf
    return weights.clip(max=limit) if positive.max(initial=0) > limit else weights


def widen_range(target: RegressionObjective, values: np.ndarray) -> RegressionObjective:
    """Stretch the trusted range towards those (rows, columns) values beyond it."""
    seen = target.seen
    below, above = values < seen.low, values > seen.high
    if not (np.count_nonzero(below) or np.count_nonzero(above)):
        return target if seen.clips else replace(target, seen=seen._replace(clips=True))
    target.require_domain(values, target.loss_parameters)
    width = np.where(seen.low < seen.high, seen.high - seen.low, np.inf)
    low = np.maximum(values.min(axis=0), seen.low - width)
    high = np.minimum(values.max(axis=0), seen.high + width)
    seen = seen._replace(
        low=np.minimum(low, seen.low), high=np.maximum(high, seen.high), clips=True
    )
    return replace(target, seen=seen, floor=seen.floor)
