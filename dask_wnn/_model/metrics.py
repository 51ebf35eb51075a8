"""Tallies of predictions against the truth. They merge, and have a fixed size."""

from math import nan
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import as_floats
from .._data.labels import unite_labels

# Scores are binned by their logit, up to ±16: finely near even odds, where an
# unsure model puts all its rows, and still usefully for a confident one.
N_BINS = 512
_EDGES = expit(np.sinh(np.linspace(-3.5, 3.5, N_BINS - 1)))
_EPSILON = float(np.finfo(float).eps)


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else nan


class ClassTally(NamedTuple):
    """Counts for each class against the rest or, if multilabel, for each label.

    ``outcomes`` is (classes, truth, prediction) and ``bins`` is (classes, truth,
    score). Without scores the bins stay empty; without probabilities the summed
    log loss is NaN.
    """

    classes: np.ndarray
    multilabel: bool
    n_rows: int
    n_right: int
    loss: float
    outcomes: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        multilabel: bool,
        truth: np.ndarray,
        predicted: np.ndarray,
        scores: np.ndarray | None,
        are_probabilities: bool,
    ) -> "ClassTally":
        """Count (classes, rows) truth and predictions, and scores from 0 to 1."""
        n_classes, n_rows = truth.shape
        cells = truth + np.arange(0, 2 * n_classes, 2)[:, None]
        outcomes = np.bincount((2 * cells + predicted).ravel(), None, 4 * n_classes)
        loss, places = nan, cells[:0]
        if scores is not None:
            places = _EDGES.searchsorted(scores) + cells * N_BINS
        if scores is not None and are_probabilities:
            given = np.where(truth, scores, 1 - scores) if multilabel else scores[truth]
            loss = -float(np.log(np.maximum(given, _EPSILON)).sum())
        bins = np.bincount(places.ravel(), None, 2 * n_classes * N_BINS)
        right = (truth == predicted).all(axis=0) if multilabel else truth & predicted
        return cls(
            *(classes, multilabel, n_rows, int(np.count_nonzero(right)), loss),
            *(outcomes.reshape(-1, 2, 2), bins.reshape(-1, 2, N_BINS)),
        )

    def over(self, classes: np.ndarray) -> "ClassTally":
        """Restate this for more classes, which were neither true nor predicted."""
        places, tables = classes.searchsorted(self.classes), []
        for table in (self.outcomes, self.bins):
            tables.append(np.zeros((len(classes), *table.shape[1:]), int))
            tables[-1][:, 0, 0] = table[0].sum()
            tables[-1][places] = table
        return self._replace(classes=classes, outcomes=tables[0], bins=tables[1])

    def merge(self, other: "ClassTally") -> "ClassTally":
        if self.classes.tolist() != other.classes.tolist():
            classes = unite_labels(self.classes, other.classes)
            return self.over(classes).merge(other.over(classes))
        return ClassTally(self.classes, self.multilabel, *map(add, self[2:], other[2:]))

    @property
    def judged(self) -> slice:
        """The classes that are averaged. Of two, the second is the positive one."""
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
        accuracy, loss = self.n_right / self.n_rows, self.loss / self.n_rows
        return accuracy, _mean(hits), _mean(passes), auc, loss

    def _count_wins(self, i: int) -> float:
        """Count the pairs that class i's bins put in order; ties count half."""
        no, yes = self.bins[i, 0], self.bins[i, 1].astype(float)
        below = no.cumsum()
        return float(yes.dot(below) - 0.5 * yes.dot(no)) if below[-1] else nan


def exact_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Average the AUC over the classes that have rows both in and out of them."""
    areas = []
    for i in range(len(truth)):
        yes = scores[i][truth[i]]
        if 0 < len(yes) < truth.shape[1]:
            no = scores[i][~truth[i]]
            no.sort()
            twice = (no.searchsorted(yes) + no.searchsorted(yes, "right")).sum()
            areas.append(int(twice) / (2 * len(yes) * len(no)))
    return _mean(areas)


class ErrorTally(NamedTuple):
    """For each output: its summed squared and absolute errors, mean and scatter."""

    n_rows: int
    outputs: list[tuple[float, float, float, float]]

    @classmethod
    def of(cls, y: Any, predicted: np.ndarray) -> "ErrorTally":
        """Compare targets with predictions of the same width."""
        n_rows, outputs = len(y), []
        y, predicted = (
            as_floats(y, "y").reshape(n_rows, -1),
            predicted.reshape(n_rows, -1),
        )
        for j in range(y.shape[1]):
            truth = y[:, j]
            errors = np.abs(predicted[:, j] - truth)
            origin = float(truth[0])  # So that a constant has exactly no scatter.
            offsets = truth - origin
            shift = float(offsets.sum()) / n_rows
            scatter = float(offsets.dot(offsets)) - n_rows * shift * shift
            sums = float(errors.dot(errors)), float(errors.sum())
            outputs.append((*sums, origin + shift, scatter))
        return cls(n_rows, outputs)

    def merge(self, other: "ErrorTally") -> "ErrorTally":
        n_rows, outputs = self.n_rows + other.n_rows, []
        for ours, theirs in zip(self.outputs, other.outputs, strict=True):
            gap = theirs[2] - ours[2]
            move = gap * other.n_rows / n_rows
            sums = ours[0] + theirs[0], ours[1] + theirs[1]
            scatter = ours[3] + theirs[3] + gap * move * self.n_rows
            outputs.append((*sums, ours[2] + move, scatter))
        return ErrorTally(n_rows, outputs)

    def values(self) -> tuple[float, ...]:
        """Give ``ERROR_METRICS``, each as the mean over the outputs."""
        squares = distances = 0.0
        explained = []
        for square, distance, _, scatter in self.outputs:
            squares, distances = squares + square, distances + distance
            explained += [1 - square / scatter] if scatter > 0 else []
        count = self.n_rows * len(self.outputs)
        return squares / count, distances / count, _mean(explained)


CLASS_METRICS = "accuracy", "sensitivity", "specificity", "auc", "log_loss"
ERROR_METRICS = "mse", "mae", "r2"


def merge_tallies(left: Any, right: Any) -> Any:
    """Merge two tallies, either of which may be None."""
    if left is None or right is None:
        return right if left is None else left
    return left.merge(right)
