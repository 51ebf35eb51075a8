"""Give an index to each value of the numeric columns whose values recur.

Such a column may be a code, or mark a shop or a person, so that one value has an
effect which its neighbours lack. No smooth unit can learn that, but a target
statistic shows it.
"""

from typing import NamedTuple

import numpy as np

from .._data.summaries import Summary
from .scaling import Scaling

_MAX_GRIDS, _MAX_COLUMNS = 8, 256  # Wider tables are measurements.
_MIN_ROWS, _MIN_VALUES = 1000, 32  # Networks can tell fewer values apart themselves.
_RECURRING = 0.5  # The share of the values that should occur twice in all the rows.
_CELLS_PER_ROW, _MAX_CELLS = 2, 2**16


class Grid(NamedTuple):
    """Number ``source`` as an index: round((x - low) / step) + 1, if below ``size``."""

    source: int
    low: float
    step: float
    size: int


def choose_grids(summary: Summary, scaling: Scaling) -> tuple[Grid, ...]:
    """Lay grids over the numeric columns that have the most recurring values."""
    schema, numbers, n_rows = summary.schema, summary.numbers, summary.n_rows
    if n_rows < _MIN_ROWS or len(schema.numeric) > _MAX_COLUMNS or not scaling.active:
        return ()
    columns = [
        i
        for i, j in enumerate(schema.numeric)
        if schema.numeric_kinds[i] != "date" and j not in schema.categorical
    ]
    ordered = numbers.rows[:, columns].T.copy()
    ordered.sort()
    gaps = np.diff(ordered)
    n_values = np.count_nonzero(gaps > 0, axis=1) + 1
    n_recurring = np.count_nonzero((gaps[:, :-1] > 0) & (gaps[:, 1:] == 0), axis=1)
    # A value that occurs twice in all the rows seldom does so in a sample of them.
    expected = (
        n_values * min(_RECURRING * numbers.counts.sum() / n_rows, _RECURRING) / 2
    )
    usable = (n_values >= _MIN_VALUES) & (
        n_recurring >= np.maximum(expected, _MIN_VALUES / 2)
    )
    ranked = [i for i in np.argsort(-n_recurring, kind="stable") if usable[i]]
    grids, most = [], min(_CELLS_PER_ROW * n_rows, _MAX_CELLS)
    for i in sorted(ranked[:_MAX_GRIDS]):
        values = scaling.real(ordered[i], columns[i])
        values = np.unique(values[~np.isnan(values)])
        low, high = scaling.extremes[:, columns[i]].tolist()
        step = float(np.diff(values).min())
        if high - low > step * most:  # Outliers must not make the cells wide.
            outer = len(values) // 100
            low, high = values[[outer, -1 - outer]].tolist()
        if (least := (high - low) / most) > step:  # Keep a whole number of gaps.
            step += least - least % step
        grids.append(Grid(columns[i], low, step, round((high - low) / step) + 2))
    return tuple(grids)
