"""What all losses for quantities share, and the squared error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..._data.containers import Values, as_floats
from ..._data.histograms import Histogram
from ..._data.labels import require_columns
from ..._data.moments import Moments, weighted_sum

MAX_QUANTITY = 1e140  # Sums of squares of larger targets would overflow.
# A share of exact zeros that chance, or scaling to [0, 1], does not explain.
MANY_ZEROS = 0.02


class TargetSummary(NamedTuple):
    """Each target's moments, range, weight of zeros and, perhaps, histogram.

    ``flat`` says that y has one dimension. With ``clips``, a target beyond the range is
    taken for an outlier, and is encoded as if it lay on its edge.
    """

    moments: Moments
    low: np.ndarray
    high: np.ndarray
    zeros: np.ndarray
    flat: bool
    histograms: tuple[Histogram, ...] = ()
    clips: bool = False

    @classmethod
    def of(
        cls, y: Values, weights: np.ndarray | None, with_histograms: bool
    ) -> TargetSummary:
        values = as_floats(y, "y").reshape(len(y), -1)
        if np.abs(values).max() > MAX_QUANTITY:
            raise ValueError(f"y holds a value beyond ±{MAX_QUANTITY:g}; rescale it.")
        if weights is not None and not weights.all():
            values, weights = values[weights > 0], weights[weights > 0]
        return cls(
            Moments.of(values, weights),
            values.min(axis=0, initial=np.inf),
            values.max(axis=0, initial=-np.inf),
            weighted_sum(values == 0, weights).astype(float),
            y.ndim == 1,
            tuple(Histogram.of(v, weights) for v in values.T if with_histograms),
        )

    @property
    def weight(self) -> float:
        return self.moments.weight

    def merge(self, other: TargetSummary) -> TargetSummary:
        return TargetSummary(
            self.moments.merge(other.moments),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.zeros + other.zeros,
            self.flat,
            tuple(map(Histogram.merge, self.histograms, other.histograms, strict=True)),
            other.clips,
        )

    @property
    def floor(self) -> np.ndarray:
        """Zero for a target that often is zero and never less; otherwise -inf."""
        is_bounded = (self.low == 0) & (self.zeros > MANY_ZEROS * self.weight)
        return np.where(is_bounded, 0.0, -np.inf)


@dataclass(frozen=True)
class RegressionObjective:
    """Quantities, which a network sees as (y - centre) / scale.

    A scale of zero marks a target that never varied, which is predicted as is. No
    prediction is below ``floor``. ``constant`` has the best constant outputs, and
    ``constant_loss`` their loss.
    """

    seen: TargetSummary
    centre: np.ndarray
    scale: np.ndarray
    floor: np.ndarray
    constant: np.ndarray
    constant_loss: float
    loss_parameters: tuple[float, ...] = ()
    names: tuple | None = None

    loss: ClassVar[str]
    needs_histograms: ClassVar[bool] = True
    needs_calibration: ClassVar[bool] = False
    class_weights: ClassVar[None] = None

    @classmethod
    def fit(
        cls, seen: TargetSummary, parameters: tuple[float, ...], names: tuple | None
    ) -> Self:
        """Learn the encoding and the baseline from a summary."""
        raise NotImplementedError

    @classmethod
    def require_domain(cls, low: np.ndarray, parameters: tuple[float, ...]) -> None:
        """Refuse targets, as small as ``low``, for which the loss is not defined."""

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Give each row's loss, as the kernel measures it."""
        raise NotImplementedError

    @property
    def n_outputs(self) -> int:
        return len(self.constant)

    @property
    def n_columns(self) -> int:
        return len(self.centre)

    @property
    def weight(self) -> float:
        return self.seen.weight

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The levels that are predicted, if the user asked for quantiles."""
        return ()

    @property
    def output_names(self) -> Any:
        """The names of the columns of a two-dimensional answer, or None."""
        return None if self.names is None else list(self.names)

    @cached_property
    def _gain(self) -> np.ndarray:
        return 1 / np.where(self.scale > 0, self.scale, 1.0)

    @cached_property
    def _has_floor(self) -> bool:
        return bool(np.isfinite(self.floor).any())

    def baseline(self) -> tuple[np.ndarray, float]:
        """Give the best constant outputs, and their loss."""
        return self.constant, self.constant_loss

    def encode(self, y: Values) -> tuple[np.ndarray, None]:
        """Give the (rows, columns) targets; there are no class weights."""
        require_columns(y, self.n_columns)
        values = as_floats(y, "y").reshape(len(y), -1)
        self.require_domain(values, self.loss_parameters)
        if self.seen.clips:
            values = np.minimum(np.maximum(values, self.seen.low), self.seen.high)
        return (values - self.centre) * self._gain, None

    def calibrated(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Give the objective whose predictions suit these held-out rows."""
        return self

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Give the (rows, outputs) predictions, in the targets' units."""
        values = outputs * self.scale
        values += self.centre
        return np.maximum(values, self.floor, out=values) if self._has_floor else values

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """Give the (rows, outputs) that explanations add up to."""
        return self.decode(outputs)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        values = self.decode(outputs)
        return values[:, 0] if self.seen.flat else values


class SquaredObjective(RegressionObjective):
    """Half the squared error of standardised targets, which gives their mean."""

    loss = "squared"
    needs_histograms = False

    @classmethod
    def fit(
        cls, seen: TargetSummary, parameters: tuple[float, ...], names: tuple | None
    ) -> Self:
        centre, scale, n = seen.moments.mean, seen.moments.deviation, len(seen.low)
        return cls(seen, centre, scale, seen.floor, np.zeros(n), n / 2, (), names)

    def losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(outputs - targets).sum(axis=1) / 2
