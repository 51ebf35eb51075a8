"""Tallies of predictions against the truth. They merge, and have a fixed size."""

from collections.abc import Sequence
from math import ceil, nan
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import as_floats
from .._data.labels import require_columns, unite_labels
from .._data.moments import Moments, weighted_sum

# Scores are binned by their logit, up to ±16: finely near even odds, where an
# unsure model puts all its rows, and still usefully for a confident one.
N_BINS = 512
_EDGES = expit(np.sinh(np.linspace(-3.5, 3.5, N_BINS - 1)))
_EPSILON = float(np.finfo(float).eps)


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else nan


class ClassTally(NamedTuple):
    """Counts for each class against the rest or, if multilabel, for each label.

    ``outcomes`` is (classes, truth, prediction) and ``bins`` is (classes, truth,
    score). Without scores the bins stay empty; without probabilities the summed
    log loss is NaN. A row counts as often as its weight.
    """

    classes: np.ndarray
    multilabel: bool
    n_rows: float
    n_right: float
    loss: float
    outcomes: np.ndarray
    bins: np.ndarray
    pos_label: Any = None

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        multilabel: bool,
        truth: np.ndarray,
        predicted: np.ndarray,
        scores: np.ndarray | None,
        are_probabilities: bool,
        weights: np.ndarray | None = None,
        pos_label: Any = None,
    ) -> ClassTally:
        """Count (classes, rows) truth and predictions, and scores from 0 to 1."""
        if pos_label is not None and isinstance(pos_label, str) != (
            classes.dtype.kind in "OUS"
        ):
            raise ValueError(
                f"pos_label={pos_label!r} is not of the type of {classes[:9].tolist()}."
            )
        n_classes, n_rows = truth.shape
        cells = truth + np.arange(0, 2 * n_classes, 2)[:, None]
        each = None if weights is None else np.tile(weights, n_classes)
        outcomes = np.bincount((2 * cells + predicted).ravel(), each, 4 * n_classes)
        loss, size = nan, 2 * n_classes * N_BINS
        if scores is None:
            bins = np.zeros(size, int)
        else:
            places = _EDGES.searchsorted(scores) + cells * N_BINS
            bins = np.bincount(places.ravel(), each, size)
        if scores is not None and are_probabilities:
            given = np.where(truth, scores, 1 - scores) if multilabel else scores[truth]
            logs = np.log(np.maximum(given, _EPSILON))
            if each is not None:
                logs = logs.ravel() * (each if multilabel else each[truth.ravel()])
            loss = -float(logs.sum())
        n_right = sum(outcomes[3::4].tolist())
        if multilabel:
            n_right = float(weighted_sum((truth == predicted).all(axis=0), weights))
        weight = n_rows if weights is None else float(weights.sum())
        return cls(
            classes,
            multilabel,
            weight,
            n_right,
            loss,
            outcomes.reshape(-1, 2, 2),
            bins.reshape(-1, 2, N_BINS),
            pos_label,
        )

    def over(self, classes: np.ndarray) -> ClassTally:
        """Restate this for more classes, which were neither true nor predicted."""
        places, tables = classes.searchsorted(self.classes), []
        for table in (self.outcomes, self.bins):
            tables.append(np.zeros((len(classes), *table.shape[1:]), table.dtype))
            tables[-1][:, 0, 0] = table[0].sum()
            tables[-1][places] = table
        return self._replace(classes=classes, outcomes=tables[0], bins=tables[1])

    def merge(self, other: ClassTally) -> ClassTally:
        if self.classes.tolist() != other.classes.tolist():
            classes = unite_labels(self.classes, other.classes)
            return self.over(classes).merge(other.over(classes))
        sums = map(add, self[2:-1], other[2:-1], strict=True)
        return ClassTally._make((self.classes, self.multilabel, *sums, other.pos_label))

    @property
    def judged(self) -> slice:
        """The classes that are averaged: ``pos_label``, the second of two, or all."""
        if self.pos_label is not None:
            labels = [*self.classes.tolist(), self.pos_label]  # It may be yet to come.
            return slice(place := labels.index(self.pos_label), place + 1)
        is_binary = len(self.classes) == 2 and not self.multilabel
        return slice(int(is_binary), None)

    def values(self, auc: float | None = None) -> tuple[float, ...]:
        """Give ``CLASS_METRICS``. The AUC comes from the bins, unless it is given."""
        judged, hits, passes, areas = self.judged, [], [], []
        for i, (no, yes) in enumerate(self.outcomes[judged].tolist(), judged.start):
            n_no, n_yes = sum(no), sum(yes)
            hits += [yes[1] / n_yes] if n_yes else []
            passes += [no[0] / n_no] if n_no else []
            if auc is None and n_no and n_yes:
                areas.append(self._count_wins(i) / n_no / n_yes)
        auc = _mean(areas) if auc is None else auc
        weight = self.n_rows or nan
        accuracy, loss = self.n_right / weight, self.loss / weight
        return accuracy, _mean(hits), _mean(passes), auc, loss

    def _count_wins(self, i: int) -> float:
        """Count the pairs that class i's bins put in order; ties count half."""
        no, yes = self.bins[i, 0], self.bins[i, 1].astype(float)
        below = no.cumsum()
        return float(yes.dot(below) - 0.5 * yes.dot(no)) if below[-1] else nan


def exact_auc(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Average the AUC over the classes that have rows both in and out of them."""
    areas = []
    for inside, given in zip(truth, scores, strict=True):
        yes, no = given[inside], given[~inside]
        if not (len(yes) and len(no)):
            continue
        ordered = np.sort(no)
        ends = ordered.searchsorted(yes), ordered.searchsorted(yes, "right")
        if weights is None:
            twice, n_pairs = int((ends[0] + ends[1]).sum()), len(yes) * len(no)
        else:
            below = np.append(0, weights[~inside][no.argsort()].cumsum())
            twice = weighted_sum(below[ends[0]] + below[ends[1]], weights[inside])
            n_pairs = below[-1] * weights[inside].sum()
        areas += [float(twice / (2 * n_pairs))] if n_pairs else []
    return _mean(areas)


def pinball(residuals: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give the pinball loss of each target less its predicted quantile."""
    return residuals * (levels - (residuals < 0))


class TargetErrors(NamedTuple):
    """One target's moments, and its summed squared and absolute errors."""

    moments: Moments
    squares: float
    distances: float

    @classmethod
    def of(
        cls, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
    ) -> TargetErrors:
        errors = np.abs(predicted - y)
        return cls(
            Moments.of(y, weights),
            float(weighted_sum(errors * errors, weights)),
            float(weighted_sum(errors, weights)),
        )

    def merge(self, other: TargetErrors) -> TargetErrors:
        sums = self.squares + other.squares, self.distances + other.distances
        return TargetErrors(self.moments.merge(other.moments), *sums)

    @property
    def r2(self) -> float:
        """R², which for a constant target is 1 or 0, as in scikit-learn."""
        scatter = float(self.moments.scatter)
        return 1 - self.squares / scatter if scatter > 0 else float(self.squares == 0)


class RegressionTally(NamedTuple):
    """Each target's errors and, for quantiles, the summed pinball loss and coverage.

    Coverage is the share of targets between the outer quantiles, or up to the only
    one. The errors of several quantiles are those of the median that they imply.
    """

    n_rows: int
    targets: list[TargetErrors]
    quantiles: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        y: Any,
        predicted: np.ndarray,
        weights: np.ndarray | None = None,
        levels: tuple[float, ...] = (),
    ) -> RegressionTally:
        """Compare targets with predictions, which are quantiles at any ``levels``."""
        predicted = predicted.reshape(len(y), -1) if predicted.ndim == 1 else predicted
        require_columns(y, predicted.shape[1] // max(len(levels), 1))
        y, quantiles = as_floats(y, "y"), None
        y = y[:, None] if y.ndim == 1 else y
        if levels:
            quantiles = _sum_quantile_scores(y, predicted, weights, levels)
        if len(levels) > 1:
            predicted = _implied_median(predicted, levels)
        targets = [
            TargetErrors.of(y[:, j], predicted[:, j], weights)
            for j in range(y.shape[1])
        ]
        return cls(len(y), targets, quantiles)

    def merge(self, other: RegressionTally) -> RegressionTally:
        ours, theirs = self.quantiles, other.quantiles
        return RegressionTally(
            self.n_rows + other.n_rows,
            [*map(TargetErrors.merge, self.targets, other.targets, strict=True)],
            ours and theirs and (ours[0] + theirs[0], ours[1] + theirs[1]),
        )

    @property
    def weight(self) -> float:
        return self.targets[0].moments.weight

    @property
    def r2(self) -> float:
        """The mean R² of the targets; NaN for fewer than two rows."""
        is_defined = self.n_rows > 1 and self.weight > 0
        return _mean([target.r2 for target in self.targets]) if is_defined else nan

    def values(self) -> tuple[float, ...]:
        """Give ``ERROR_METRICS`` or ``QUANTILE_METRICS``, as means over the targets."""
        weight = self.weight or nan
        _, squares, distances = zip(*self.targets, strict=True)
        errors = _mean(squares) / weight, _mean(distances) / weight, self.r2
        return errors + tuple(total / weight for total in self.quantiles or ())


def _sum_quantile_scores(
    y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, levels: tuple
) -> tuple[float, float]:
    losses = pinball(y - predicted, np.array(levels))
    covered: Any = y <= predicted
    if len(levels) > 1:
        covered = covered.any(axis=1) & (y >= predicted).any(axis=1)
    return (
        float(weighted_sum(losses, weights).mean()),
        float(weighted_sum(covered, weights).mean()),
    )


def _implied_median(predicted: np.ndarray, levels: tuple) -> np.ndarray:
    """Interpolate (rows, levels) quantiles at 0.5, or take the nearest."""
    order = np.argsort(levels)
    place = np.interp(0.5, np.sort(levels), np.arange(len(levels)))
    below, above = predicted[:, order[[int(place), ceil(place)]]].T
    return (below + (above - below) * (place % 1))[:, None]


CLASS_METRICS = "accuracy", "sensitivity", "specificity", "auc", "log_loss"
ERROR_METRICS = "mse", "mae", "r2"
QUANTILE_METRICS = *ERROR_METRICS, "pinball", "coverage"
Tally = ClassTally | RegressionTally


def merge_tallies(left: Any, right: Any) -> Any:
    """Merge two tallies, either of which may be None."""
    if left is None or right is None:
        return right if left is None else left
    return left.merge(right)
