"""Predict a batch, and tally the predictions against its targets."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import as_floats
from .._data.dataset import Block
from .._data.labels import are_integers, distinct_labels, require_columns, unite_labels
from .._estimators.online import answer, encoder_of, is_native
from .._model.metrics import ClassTally, RegressionTally, Tally, exact_auc
from .._online.drift import Chunk, cut_errors


class Answers(NamedTuple):
    """A model's predictions and, from a classifier, what goes with them.

    ``scores`` run from 0 to 1, and have a column for each of ``classes``. They are
    the probabilities, if the model gives those.
    """

    predictions: Any = None
    probabilities: Any = None
    classes: np.ndarray | None = None
    scores: np.ndarray | None = None


class Scores(NamedTuple):
    """A batch's tally, its metrics, and its errors for the drift detector."""

    tally: Tally | None = None
    values: tuple[float, ...] | None = None
    errors: list[Chunk] = []  # noqa: RUF012


class Scorer(NamedTuple):
    """How a learner's batches are scored. ``levels`` are those of its quantiles."""

    classifies: bool
    pos_label: Any = None
    levels: tuple[float, ...] = ()

    def predict(self, estimator: Any, X: Any) -> Answers:
        """Answer for rows that ``read_features`` gave."""
        if not is_native(estimator):
            return _ask_external(estimator, X, self.classifies)
        if not self.classifies:
            return Answers(answer(estimator, X, "predictions"))
        chances = answer(estimator, X, "probabilities")  # One pass serves for all.
        target: Any = encoder_of(estimator).target
        if target.seen.multilabel:
            predictions = (chances > 0.5).astype(int)
        else:
            predictions = target.classes[chances.argmax(axis=1)]
        return Answers(predictions, chances, target.classes.copy(), chances)

    def score(self, answers: Answers, block: Block) -> Scores:
        """Compare answers with the targets of their rows."""
        tally: Tally
        if self.classifies:
            tally, auc, errors = self._tally_classes(answers, block)
            values = tally.values(auc)
        else:
            y, predictions = as_floats(block.y, "y"), answers.predictions
            tally = RegressionTally.of(y, predictions, block.weights, self.levels)
            values = tally.values()
            errors = np.abs(predictions.reshape(len(y), -1) - y.reshape(len(y), -1))
            errors = errors.mean(axis=1) if errors.shape[1] > 1 else errors[:, 0]
        if block.weights is not None:
            errors = errors[block.weights > 0]
        return Scores(tally, values, cut_errors(errors))

    def _tally_classes(
        self, answers: Answers, block: Block
    ) -> tuple[ClassTally, float | None, np.ndarray]:
        predictions, probabilities, classes, scores = answers
        assert classes is not None
        scores = None if scores is None else np.asarray(scores.T, float, order="C")
        multilabel = predictions.ndim == 2
        require_columns(block.y, predictions.shape[1] if multilabel else 1)
        if multilabel:
            truth, predicted = as_floats(block.y, "y").T > 0, predictions.T > 0
            errors = (truth != predicted).mean(axis=0)
        else:
            y, known = block.y.ravel(), classes
            truth = _mark(y, classes)
            if np.count_nonzero(truth) < len(y):  # New classes were given no chance.
                classes = unite_labels(known, distinct_labels(y)[1])
                truth = _mark(y, classes)
                if scores is not None:
                    given, scores = scores, np.zeros(truth.shape)
                    scores[classes.searchsorted(known)] = given[: len(known)]
            predicted = _mark(predictions, classes)
            errors = (truth > predicted).any(axis=0)
        tally = ClassTally.of(
            classes,
            multilabel,
            truth,
            predicted,
            scores,
            probabilities is not None,
            block.weights,
            self.pos_label,
        )
        if scores is None:
            return tally, None, errors
        judged = tally.judged
        return tally, exact_auc(truth[judged], scores[judged], block.weights), errors


def _ask_external(estimator: Any, X: Any, classifies: bool) -> Answers:
    predictions = np.asarray(estimator.predict(X))
    if not classifies:
        return Answers(predictions)
    is_multilabel = predictions.ndim == 2
    classes = np.array(
        range(predictions.shape[1]) if is_multilabel else estimator.classes_
    )
    if hasattr(estimator, "predict_proba"):
        chances = estimator.predict_proba(X)
        if isinstance(chances, list):  # One (rows, 2) array for each label.
            chances = np.column_stack([label[:, -1] for label in chances])
        return Answers(predictions, chances, classes, chances)
    if not hasattr(estimator, "decision_function"):
        return Answers(predictions, None, classes)
    margins = estimator.decision_function(X)
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    scores = expit(np.arcsinh(margins))  # Keeps huge ones in order.
    return Answers(predictions, None, classes, scores)


def _mark(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give the (classes, rows) that say which class each label is."""
    if are_integers(labels, classes):
        return classes[:, None] == labels
    index = {label: i for i, label in enumerate(classes.tolist())}
    codes = [index.get(label, -1) for label in labels.tolist()]
    return np.arange(len(classes))[:, None] == np.array(codes)
