"""How a model's outputs go on beyond the range that it was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.preprocessing import TREND, add_products, mark_values, measure_excess
from .kernel_arguments import packed, require
from .scaling import Recipe, Scaling, zero_sentinels


@dataclass(frozen=True)
class Extrapolation:
    """Networks see the numeric columns in ``bounded`` as held within their extremes.

    Each row of ``trends`` (column, down, up, horizon, outlier) gives one more input,
    which adds a row of ``slopes`` times itself to the outputs. It is the distance d
    beyond an extreme, at most ``horizon``, times ``-down`` below and ``up`` above.
    From the distance ``outlier`` on, the value is taken for a mistake, and it is zero.
    """

    bounded: np.ndarray
    trends: np.ndarray
    slopes: np.ndarray

    @cached_property
    def columns(self) -> list[int]:
        """The numeric columns that have a trend."""
        return self.trends[:, 0].astype(int).tolist()

    def bound(self, scaling: Scaling) -> Recipe:
        """Give the scaling's recipe, with the inputs of ``bounded`` held in range."""
        inputs = scaling.inputs.copy()
        held = np.isin(inputs["source"], self.bounded)
        held[len(scaling.centre) + len(scaling.tails) :] = False
        # The inputs of other columns may overflow, and are not used.
        low, high = scaling.apply(scaling.extremes)[held].T
        inputs["low"][held], inputs["high"][held] = low, high
        return scaling.recipe._replace(inputs=inputs)

    def plan(self, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        """Give the trends and their sentinels, as ``write_trends`` takes them."""
        rows = zip(self.columns, self.trends[:, 1:].tolist(), strict=True)
        trends = [(j, *scaling.extremes[:, j], *rest) for j, rest in rows]
        marks = zero_sentinels(np.array(self.columns), scaling.sentinels)
        return np.array(trends, TREND), marks

    def add_trends(self, excess: np.ndarray, outputs: np.ndarray) -> None:
        """Add the lines to (rows, outputs), from the trends' (inputs, rows)."""
        fits = self.slopes.shape == (len(excess), outputs.shape[1])
        require(fits and len(outputs) <= excess.shape[1], "trends", excess.shape)
        slopes = packed(self.slopes, np.float64)
        add_products(packed(excess, np.float32), slopes, outputs)


def write_trends(
    numbers: np.ndarray, trends: np.ndarray, marks: np.ndarray, columns: np.ndarray
) -> None:
    """Fill a row of ``columns`` for each trend."""
    measure_excess(numbers, trends, columns)
    if len(marks):
        mark_values(numbers, marks, columns)
