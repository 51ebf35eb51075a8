"""From a regressor's parameters to its objective."""

from typing import Any, NamedTuple

import numpy as np

from ..._data.containers import Values
from .quantiles import AbsoluteObjective, QuantileObjective
from .regression import RegressionObjective, SquaredObjective, TargetSummary
from .tweedie import TweedieObjective

OBJECTIVES: dict[str, type[RegressionObjective]] = {
    "squared_error": SquaredObjective,
    "absolute_error": AbsoluteObjective,
    "poisson": TweedieObjective,
    "gamma": TweedieObjective,
    "tweedie": TweedieObjective,
    "quantile": QuantileObjective,
}
_FIXED = {
    "squared_error": (),
    "absolute_error": (0.5,),
    "poisson": (1.0,),
    "gamma": (2.0,),
}


class Regression(NamedTuple):
    """What a regressor's parameters ask for, and the names of any target columns."""

    loss: str = "squared_error"
    quantile: float | tuple[float, ...] = 0.5
    power: float = 1.5
    names: tuple | None = None

    @property
    def parameters(self) -> tuple[float, ...]:
        """The quantile levels or the power, as the kernel takes them."""
        if self.loss in _FIXED:
            return _FIXED[self.loss]
        given = self.power if self.loss == "tweedie" else self.quantile
        return given if isinstance(given, tuple) else (float(given),)

    def summarise(self, y: Values, weights: np.ndarray | None) -> TargetSummary:
        seen = TargetSummary.of(y, weights, OBJECTIVES[self.loss].needs_histograms)
        self.require_domain(seen.low)
        if self.loss != "quantile" or not isinstance(self.quantile, tuple):
            return seen
        if len(seen.low) > 1:
            raise ValueError(
                f"A list of quantiles needs one target, but y has {len(seen.low)} "
                "columns; fit a model for each, or give a single quantile."
            )
        return seen._replace(flat=False)

    def objective(self, seen: Any) -> RegressionObjective:
        return OBJECTIVES[self.loss].fit(seen, self.parameters, self.names)

    def require_domain(self, low: np.ndarray) -> None:
        """Refuse targets, as small as ``low``, for which the loss is not defined."""
        OBJECTIVES[self.loss].require_domain(low, self.parameters)

    def require_same_loss(self, known: RegressionObjective) -> None:
        """Refuse to carry on training a model that has another loss."""
        same_kind = type(known) is OBJECTIVES[self.loss]
        if not same_kind or known.loss_parameters != self.parameters:
            raise ValueError(
                "loss, quantile and power cannot change once a model is trained; "
                "call fit, with warm_start=False, to start afresh."
            )
