"""The pinball loss: medians, and quantiles that are calibrated and never cross."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.containers import Values
from ..._data.histograms import Histogram
from ..metrics import pinball
from .regression import RegressionObjective, TargetSummary

# In typical distances from the median. Normal values never reach it, so they get
# their standard deviation as a scale, while an outlier cannot set the scale.
_WINSORISED = 10.0
# Scales. Only a target's side of a quantile matters, and one further off than this
# would drown the other rows' losses in float32.
_MAX_TARGET = 1000.0


def _robust_scale(bins: Histogram, centre: float) -> float:
    """Give the root mean square distance from the centre, with outliers pulled in."""
    distances = np.abs(bins.values - centre)
    if not (away := distances > 0).any():
        return 0.0
    typical = float(Histogram.of(distances[away], bins.weights[away]).quantiles(0.5))
    return typical * bins.mean(np.minimum(distances / typical, _WINSORISED) ** 2) ** 0.5


class AbsoluteObjective(RegressionObjective):
    """The pinball loss at the levels in ``loss_parameters``.

    At the level 0.5 it is half the absolute error, which gives the median.
    """

    loss = "pinball"

    @classmethod
    def fit(
        cls, seen: TargetSummary, parameters: tuple[float, ...], names: tuple | None
    ) -> Self:
        levels, columns, loss = np.array(parameters), [], 0.0
        for bins in seen.histograms:
            centre = float(bins.quantiles(0.5))
            scale = _robust_scale(bins, centre)
            values = ((bins.values - centre) / (scale or 1.0)).clip(
                -_MAX_TARGET, _MAX_TARGET
            )
            best = bins._replace(values=values).quantiles(levels)
            loss += bins.mean(pinball(values[:, None] - best, levels).sum(axis=1))
            columns.append((centre, scale, best))
        centres, scales, constants = map(np.hstack, zip(*columns, strict=True))
        seen = seen._replace(histograms=())
        return cls(
            seen, centres, scales, seen.floor, constants, loss, parameters, names
        )

    def encode(self, y: Values) -> tuple[np.ndarray, None]:
        return super().encode(y)[0].clip(-_MAX_TARGET, _MAX_TARGET), None

    @cached_property
    def levels(self) -> np.ndarray:
        """The level of each output."""
        return np.tile(self.loss_parameters, self.n_columns)

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return pinball(targets - outputs, self.levels).sum(axis=1)


@dataclass(frozen=True)
class QuantileObjective(AbsoluteObjective):
    """One quantile of each target, or several of one.

    Each output is moved by its entry in ``shifts``, so that the right share of new
    rows falls below it. Sorting the outputs then keeps them from crossing, and cannot
    raise their loss. ``residual`` is the targets' recent mean distance from them.
    """

    shifts: np.ndarray = field(default_factory=lambda: np.zeros(1))
    residual: float = 1.0

    needs_calibration = True

    @property
    def quantiles(self) -> tuple[float, ...]:
        return self.loss_parameters

    @property
    def output_names(self) -> Any:
        if self.n_columns > 1:
            return super().output_names
        return list(self.loss_parameters)

    @cached_property
    def _ranks(self) -> np.ndarray:
        return self.levels.argsort().argsort()

    def calibrated(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Shift each output by that quantile of its residuals which it stands for."""
        weights = np.ones(len(outputs)) if weights is None else weights.astype(float)
        if not (used := weights > 0).any():
            return self
        residuals, weights = (targets - outputs)[used], weights[used]
        shifts = [
            _conformal_quantile(column, weights, level)
            for column, level in zip(residuals.T, self.levels, strict=True)
        ]
        residual = np.average(np.abs(residuals - shifts).mean(axis=1), weights=weights)
        return replace(self, shifts=np.array(shifts), residual=float(residual))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs + self.shifts
        if len(self.loss_parameters) > 1:
            outputs.sort(axis=1)
            outputs = outputs[:, self._ranks]
        return super().decode(outputs)


def _conformal_quantile(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Give the value that a new row falls below with the chance ``level``.

    A new row is as likely to fall in any gap, so the i-th of n values is at i/(n + 1).
    """
    order = values.argsort()
    shares = weights[order] / weights.sum()
    new_row = np.square(shares).sum()  # The share of a typical row.
    places = (shares.cumsum() - (shares - new_row) / 2) / (1 + new_row)
    return float(np.interp(level, places, values[order]))
