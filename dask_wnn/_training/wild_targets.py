"""Keep a few wild targets, such as a 99999999 among prices, from deciding a fit.

Such a value would set the target's mean and scale, and so every prediction.
"""

from typing import NamedTuple

import numpy as np

from .._data.containers import Values, as_floats
from .._data.dataset import Block, Dataset
from .._data.summaries import Summary, summarise_data
from .._model.objectives import Regression, TargetSummary
from . import defaults


class _ClippedTask(NamedTuple):
    """A regression whose targets are held within limits."""

    task: Regression
    low: np.ndarray
    high: np.ndarray

    def summarise(self, y: Values, weights: np.ndarray | None) -> TargetSummary:
        values = as_floats(y, "y").reshape(len(y), -1).clip(self.low, self.high)
        return self.task.summarise(values.reshape(y.shape), weights)._replace(
            clips=True
        )


def without_wild_targets(data: Dataset, task: Regression, summary: Summary) -> Summary:
    """Summarise the data again, with its wild targets clipped, if it has any."""
    seen, n_rows, rank = summary.target, summary.n_rows, defaults.WILD_RANK
    reach = np.maximum(seen.high - seen.moments.mean, seen.moments.mean - seen.low)
    tolerable = seen.moments.deviation * (defaults.WILD_SHARE * n_rows) ** 0.5
    if n_rows < 4 * rank or (reach <= tolerable).all():
        return summary
    low, high = data.reduce(_ends_of_block, _ends)[[rank - 1, -rank]]
    # A target that is nearly constant gives no unit to measure an outlier in.
    margin = np.where(low < high, defaults.WILD_MARGIN * (high - low), np.inf)
    clipped = _ClippedTask(task, low - margin, high + margin)
    if ((clipped.low <= seen.low) & (seen.high <= clipped.high)).all():
        return summary
    again = summarise_data(data, clipped, summary.schema, grow=False)
    return summary._replace(target=again.target)


def _ends_of_block(block: Block) -> np.ndarray:
    values = as_floats(block.y, "y").reshape(len(block.y), *block.y.shape[1:] or [1])
    return _ends(values if block.weights is None else values[block.weights > 0])


def _ends(*parts: np.ndarray) -> np.ndarray:
    """Give the least and the greatest few of each column's values, in order."""
    ordered, rank = np.sort(np.concatenate(parts), axis=0), defaults.WILD_RANK
    return np.delete(ordered, slice(rank, -rank), axis=0)
