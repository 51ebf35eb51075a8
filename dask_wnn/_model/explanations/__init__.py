"""Which columns a model relies on, and what each adds to one row's prediction.

Both compare a column's values with other values of that column. A fit takes those from
a sample of its rows. A model that has learned online has none, so there they are drawn
from what the encoder knows of each column.
"""

import numpy as np

from ..predictor import Model
from ..rows import Rows
from .importances import measure_importances
from .samples import choose_background, draw_inputs, inputs_of
from .shapley import Explainer

__all__ = ["Explainer", "describe_inputs", "draw_background", "draw_importances"]

# Forward passes for each row that one network visited in training. A visit costs
# about four of them, so this adds some 5% to the fit.
_FORWARDS_PER_VISIT = 0.1
_FORWARDS_ON_DEMAND = 2**14


def describe_inputs(
    model: Model, rows: Rows, n_visits: int, seed: int
) -> tuple[tuple[float, ...], np.ndarray]:
    """Give the importances and the background, from a random sample of rows.

    ``n_visits`` is the number of rows, times the passes, that one network trained on.
    """
    rng = np.random.default_rng(seed)
    sample = inputs_of(model.encoder, rows, rng)
    importances = measure_importances(model, sample, _FORWARDS_PER_VISIT * n_visits)
    return tuple(importances.tolist()), choose_background(model.encoder, sample, rng)


def draw_importances(model: Model) -> np.ndarray:
    """Measure the importances on drawn values."""
    sample = draw_inputs(model.encoder, np.random.default_rng(0))
    return measure_importances(model, sample, _FORWARDS_ON_DEMAND)


def draw_background(model: Model) -> np.ndarray:
    """Choose a background among drawn values."""
    rng = np.random.default_rng(0)
    return choose_background(model.encoder, draw_inputs(model.encoder, rng), rng)
