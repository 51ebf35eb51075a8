"""Predict a batch, and tally the predictions against its targets."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import as_floats
from .._data.dataset import Block, Dataset, executor_for
from .._data.labels import are_integers, distinct_labels, unite_labels
from .._model.metrics import ClassTally, ErrorTally, exact_auc, merge_tallies
from .._model.objectives import require_columns
from .window import Rows, join, read_rows, reads_tables


class Scored(NamedTuple):
    """A batch's tally and metrics, and the answers that they came from."""

    tally: Any = None
    values: tuple[float, ...] | None = None
    predictions: Any = None
    probabilities: Any = None
    classes: np.ndarray | None = None


def score(estimator: Any, classifies: bool, rows: Rows) -> Scored:
    """Score rows in memory."""
    if classifies:
        return _score_classes(estimator, rows)
    predictions = np.asarray(estimator.predict(rows.X))
    require_columns(rows.y, predictions.size // len(predictions))
    tally = ErrorTally.of(rows.y, predictions)
    return Scored(tally, tally.values(), predictions)


def _answer(estimator: Any, X: Any) -> tuple[np.ndarray, Any, Any]:
    """Give the predictions, the probabilities, and scores from 0 to 1, or None."""
    if reads_tables(estimator):  # One forward pass serves for all.
        chances = estimator.predict_proba(X)
        target = estimator._model.encoder.target
        if target.seen.multilabel:
            return (chances > 0.5).astype(int), chances, chances
        return target.classes[chances.argmax(axis=1)], chances, chances
    predictions = np.asarray(estimator.predict(X))
    if hasattr(estimator, "predict_proba"):
        chances = estimator.predict_proba(X)
        if isinstance(chances, list):  # One (rows, 2) array for each label.
            chances = np.column_stack([label[:, -1] for label in chances])
        return predictions, chances, chances
    if not hasattr(estimator, "decision_function"):
        return predictions, None, None
    margins = estimator.decision_function(X)
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return predictions, None, expit(np.arcsinh(margins))  # Keeps huge ones in order.


def _score_classes(estimator: Any, rows: Rows) -> Scored:
    predictions, probabilities, scores = _answer(estimator, rows.X)
    scores = None if scores is None else np.asarray(scores.T, float, order="C")
    multilabel = predictions.ndim == 2
    require_columns(rows.y, predictions.shape[1] if multilabel else 1)
    if multilabel:
        known = classes = np.arange(predictions.shape[1])
        truth, predicted = as_floats(rows.y, "y").T > 0, predictions.T > 0
    else:
        y, known = rows.y.ravel(), np.array(estimator.classes_)
        classes = known
        truth = _mark(y, classes)
        if np.count_nonzero(truth) < len(y):  # The model gave new classes no chance.
            classes = unite_labels(known, distinct_labels(y)[1])
            truth = _mark(y, classes)
            if scores is not None:
                given, scores = scores, np.zeros(truth.shape)
                scores[classes.searchsorted(known)] = given[: len(known)]
        predicted = _mark(predictions, classes)
    tally = ClassTally.of(
        classes, multilabel, truth, predicted, scores, probabilities is not None
    )
    judged = tally.judged
    auc = None if scores is None else exact_auc(truth[judged], scores[judged])
    return Scored(tally, tally.values(auc), predictions, probabilities, known)


def _mark(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give the (classes, rows) that say which class each label is."""
    if are_integers(labels, classes):
        return classes[:, None] == labels
    index = {label: i for i, label in enumerate(classes.tolist())}
    codes = [index.get(label, -1) for label in labels.tolist()]
    return np.arange(len(classes))[:, None] == np.array(codes)


class Survey(NamedTuple):
    """What one pass over a lazy batch finds: its size, tally and last rows."""

    n_rows: int
    tally: Any
    latest: Rows | None
    limit: float


def _survey_block(block: Block, model: Any, classifies: bool, limit: float) -> Survey:
    if not len(block.X):
        return Survey(0, None, None, limit)
    rows, tally = Rows(block.X, np.asarray(block.y)), None
    if model is not None:
        rows = read_rows(model, rows)
        tally = score(model, classifies, rows).tally
    places = np.arange(len(rows.y) - min(limit, len(rows.y)), len(rows.y))
    return Survey(len(rows.y), tally, rows.take(places) if limit else None, limit)


def _merge_surveys(*surveys: Survey) -> Survey:
    sizes, tallies, ends, (limit, *_) = zip(*surveys, strict=True)
    parts = [rows for rows in ends if rows is not None]
    latest = join(*parts).tail(limit) if parts else None
    return Survey(sum(sizes), reduce(merge_tallies, tallies), latest, limit)


def score_lazily(
    model: Any, classifies: bool, X: Any, y: Any, limit: float
) -> tuple[Scored, Survey]:
    """Score a Dask batch where it lies, and fetch up to ``limit`` of its last rows.

    ``model`` is None before the first training.
    """
    predictions = None if model is None else model.predict(X)  # Checks the columns.
    with executor_for(X, y, n_jobs=1) as executor:
        survey = Dataset(executor, X, y).reduce(
            _survey_block, _merge_surveys, model, classifies, limit
        )
    if survey.tally is None:
        return Scored(), survey
    extras = (model.predict_proba(X), model.classes_.copy()) if classifies else ()
    return Scored(survey.tally, survey.tally.values(), predictions, *extras), survey
