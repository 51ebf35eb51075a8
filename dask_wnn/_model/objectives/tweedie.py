"""The Poisson, gamma and Tweedie deviances, with a logarithmic link."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import xlogy

from ..._data.moments import Moments
from ..._kernels.losses import LOG_LIMIT
from .regression import RegressionObjective, TargetSummary

_CHANCE = 3.0  # Standard errors.
_MAX_FACTOR = 1.5  # More than a blend falls short by; beyond it, outliers have spoken.


def _half_deviance(logs: np.ndarray, y: np.ndarray, power: float) -> np.ndarray:
    logs, a, b = logs.clip(-LOG_LIMIT, LOG_LIMIT), 1 - power, 2 - power
    observed, expected = y * np.exp(a * logs), np.exp(b * logs)
    if power == 1:
        return xlogy(y, y) - y * logs + expected - observed
    if power == 2:
        return logs - np.log(y) + observed - expected
    return (y**b - observed) / a - (y**b - expected) / b


class TweedieObjective(RegressionObjective):
    """Half the deviance of targets over their mean. An output is a mean's logarithm.

    The one parameter is the power: 1 for Poisson, and 2 for gamma.
    """

    loss = "tweedie"

    @classmethod
    def fit(
        cls, seen: TargetSummary, parameters: tuple[float, ...], names: tuple | None
    ) -> Self:
        means, zeros = seen.moments.mean, np.zeros(len(seen.low))
        loss = sum(
            bins.mean(_half_deviance(zeros[:1], bins.values / mean, *parameters))
            for bins, mean in zip(seen.histograms, means, strict=True)
            if mean > 0
        )
        seen = seen._replace(histograms=())
        return cls(seen, zeros, means, zeros, zeros, float(loss), parameters, names)

    @classmethod
    def require_domain(cls, low: np.ndarray, parameters: tuple[float, ...]) -> None:
        least, (power,) = low.min(), parameters
        if least > 0 or (least == 0 and power < 2):
            return
        name = {1: "Poisson", 2: "gamma"}.get(power, f"Tweedie (power={power:g})")  # type: ignore[call-overload]
        need = "at least 0" if power < 2 else "above 0"
        remedy = "squared_error" if least < 0 else "tweedie"
        raise ValueError(
            f"The {name} loss needs every y to be {need}, but y holds {least:g}; drop "
            f"those rows, or use loss={remedy!r}{' with power=1.5' * (not least)}."
        )

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        targets = targets.astype(float)
        return _half_deviance(outputs, targets, *self.loss_parameters).sum(axis=1)

    def calibrated(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Scale the predictions so that they add up to the targets.

        A mean of logarithms falls short. The mean to reach is that of these rows, or
        the one of all training rows, which is 1; each counts by its precision.
        """
        weights = np.ones(len(outputs)) if weights is None else weights.astype(float)
        if not weights.any():
            return self
        means = np.exp(outputs.clip(-LOG_LIMIT, LOG_LIMIT))
        ours, errors = Moments.of(means, weights), Moments.of(targets - means, weights)
        n_rows = weights.sum() ** 2 / np.square(weights).sum()
        spread, noise = ours.deviation**2 / n_rows, errors.deviation**2 / n_rows
        gap = ours.mean + errors.mean - 1
        # A gap that chance cannot explain says that these rows are of another kind.
        spread += np.maximum(gap**2 - _CHANCE**2 * (spread + noise), 0)
        trust = spread / np.maximum(spread + noise, np.finfo(float).tiny)
        factor = ((1 + trust * gap) / ours.mean).clip(1 / _MAX_FACTOR, _MAX_FACTOR)
        return replace(self, scale=self.scale * factor, constant=-np.log(factor))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(outputs.clip(-LOG_LIMIT, LOG_LIMIT)) * self.scale

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(self.decode(outputs), np.finfo(float).tiny))
