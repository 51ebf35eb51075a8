"""Classes and labels: their summary, and their way into and out of a network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from ..._data.containers import Values, as_floats
from ..._data.labels import are_integers, distinct_labels, require_columns, unite_labels


def _indicators(y: Values) -> np.ndarray:
    values = as_floats(y, "y")
    if ((values != 0) & (values != 1)).any():
        raise ValueError(
            "A y with several columns must hold only 0 and 1 (multilabel); "
            "multiclass-multioutput targets are not supported."
        )
    return values


class ClassCounts(NamedTuple):
    """The rows and weight of each class or, if multilabel, of each label."""

    classes: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    weight: float
    multilabel: bool

    @classmethod
    def of(cls, y: Values, weights: np.ndarray | None) -> ClassCounts:
        weights = np.ones(len(y)) if weights is None else weights
        if y.ndim == 2 and y.shape[1] > 1:
            marks = _indicators(y)
            sums = (
                marks[weights > 0].sum(axis=0),
                (marks * weights[:, None]).sum(axis=0),
            )
            return cls(np.arange(y.shape[1]), *sums, weights.sum(), True)
        codes, classes = distinct_labels(y)
        sums = np.bincount(codes, weights > 0), np.bincount(codes, weights)
        return cls(unite_labels(classes), *sums, weights.sum(), False)

    def over(self, classes: np.ndarray) -> ClassCounts:
        """Restate this summary over more classes."""
        sums = np.zeros((2, len(classes)))
        sums[:, classes.searchsorted(self.classes)] = self.counts, self.weights
        return ClassCounts(classes, sums[0], sums[1], self.weight, self.multilabel)

    def merge(self, other: ClassCounts) -> ClassCounts:
        classes = unite_labels(self.classes, other.classes)
        left, right = self.over(classes), other.over(classes)
        sums = left.counts + right.counts, left.weights + right.weights
        return ClassCounts(classes, *sums, self.weight + other.weight, self.multilabel)


class UnknownLabelError(ValueError):
    """y holds a class that the model does not have."""


@dataclass(frozen=True)
class ClassObjective:
    """Classes as a network's targets: one logit for two, otherwise one each."""

    seen: ClassCounts
    class_weights: np.ndarray | None
    names: tuple | None = None

    loss_parameters = ()
    needs_calibration = False

    @classmethod
    def fit(
        cls, seen: ClassCounts, class_weight: Any, names: tuple | None = None
    ) -> ClassObjective:
        """Resolve ``class_weight`` from the counts over all the data."""
        if class_weight is None:
            return cls(seen, None, names)
        if seen.multilabel:
            raise ValueError("class_weight does not apply to multilabel targets.")
        if class_weight == "balanced":
            present = seen.weights > 0
            sizes = np.where(present, seen.weights, np.inf)
            return cls(seen, np.maximum(seen.weight / present.sum() / sizes, ~present))
        weights = [class_weight.get(label, 1.0) for label in seen.classes.tolist()]
        return cls(seen, np.array(weights, float))

    @property
    def classes(self) -> np.ndarray:
        return self.seen.classes

    @property
    def loss(self) -> str:
        few = self.seen.multilabel or len(self.classes) <= 2
        return "logistic" if few else "softmax"

    @cached_property
    def n_outputs(self) -> int:
        return len(self.classes) if self.seen.multilabel or len(self.classes) > 2 else 1

    @property
    def n_columns(self) -> int:
        return len(self.classes) if self.seen.multilabel else 1

    @property
    def weight(self) -> float:
        """The summed weight of the rows seen, class weights included."""
        if self.class_weights is None:
            return self.seen.weight
        return float(self.seen.weights @ self.class_weights)

    def baseline(self) -> tuple[np.ndarray, float]:
        """Give the best constant outputs, and their loss."""
        weights = self.seen.weights
        weights = (
            weights if self.class_weights is None else weights * self.class_weights
        )
        shares = weights / (self.weight or 1.0)
        smooth = (shares * (n_rows := self.seen.counts.sum()) + 0.5) / (n_rows + 1)
        if self.loss == "softmax":
            return np.log(smooth) - np.log(smooth).mean(), -shares @ np.log(smooth)
        if not self.seen.multilabel:
            shares, smooth = (np.append(part, 0.5)[1:2] for part in (shares, smooth))
        loss = -shares @ np.log(smooth) - (1 - shares) @ np.log1p(-smooth)
        return np.log(smooth / (1 - smooth)), loss

    @cached_property
    def _index(self) -> dict:
        return {label: i for i, label in enumerate(self.classes.tolist())}

    def codes(self, y: Values) -> np.ndarray:
        """Give each label's place in ``classes``, or -1 if it has none."""
        if are_integers(y, self.classes):
            y = y.ravel()
            places = self.classes[:-1].searchsorted(y)
            return np.where(self.classes[places] == y, places, -1)
        codes, labels = distinct_labels(y)
        return np.array([self._index.get(x, -1) for x in labels.tolist()], int)[codes]

    def encode(self, y: Values) -> tuple[np.ndarray, np.ndarray | None]:
        """Give the (rows, columns) targets, and each row's class weight."""
        require_columns(y, self.n_columns)
        if self.seen.multilabel:
            return _indicators(y), None
        codes = self.codes(y)
        if codes.min() < 0:
            (label,) = y.ravel()[[codes.argmin()]].tolist()
            raise UnknownLabelError(
                f"The label {label!r} is not among the training classes."
            )
        weights = None if self.class_weights is None else self.class_weights[codes]
        return codes[:, None], weights

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Give each row's log loss, as the kernel measures it."""
        if self.loss == "logistic":
            return (np.logaddexp(0, logits) - targets * logits).sum(axis=1)
        true = np.take_along_axis(logits, targets.astype(np.intp), axis=1)
        return logsumexp(logits, axis=1) - true[:, 0]

    def calibrated(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
    ) -> Self:
        """Give this objective, since the log loss needs no calibration."""
        return self

    @property
    def output_names(self) -> Any:
        """The names of the columns of a two-dimensional answer."""
        return self.classes if self.names is None else list(self.names)

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """Give the (rows, outputs) that explanations add up to."""
        return logits

    def decision(self, logits: np.ndarray) -> np.ndarray:
        return logits[:, 0] if self.n_outputs == 1 else logits

    def _per_class(self, logits: np.ndarray) -> np.ndarray:
        if self.n_outputs > 1:
            return logits
        if len(self.classes) == 1:
            return np.full_like(logits, np.inf)
        return logits * [-1.0, 1.0]

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        if self.loss == "logistic":
            return expit(self._per_class(logits))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        if self.loss == "logistic":
            return log_expit(self._per_class(logits))
        shifted = logits - logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        if self.seen.multilabel:
            return (logits > 0).astype(int)
        if self.n_outputs == 1:
            return self.classes.take((logits[:, 0] > 0).view(np.int8), mode="clip")
        return self.classes[logits.argmax(axis=1)]


class Classification(NamedTuple):
    """What a classifier's parameters ask for, and the names of any label columns."""

    class_weight: Any = None
    names: tuple | None = None

    def summarise(self, y: Values, weights: np.ndarray | None) -> ClassCounts:
        return ClassCounts.of(y, weights)

    def objective(self, seen: Any) -> ClassObjective:
        names = self.names if seen.multilabel else None
        return ClassObjective.fit(seen, self.class_weight, names)
