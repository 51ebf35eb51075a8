"""Accuracy and R², summed block by block."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._data.containers import as_floats
from .._data.dataset import Block, Dataset, executor_for
from .._data.labels import are_integers, distinct_labels, unite_labels
from .._data.schema import Schema
from .._data.summaries import Moments
from .._model.objectives import require_columns
from .columns import check_columns


def _count_hits(
    block: Block, predict: Callable, n_jobs: int | None, classes: np.ndarray
) -> np.ndarray:
    if not len(block.X):
        return np.zeros(2)
    predicted = predict(block.X, n_jobs=n_jobs)
    require_columns(block.y, predicted.shape[1] if predicted.ndim == 2 else 1)
    if predicted.ndim == 2:
        hits = (predicted == as_floats(block.y, "y")).all(axis=1)
    elif are_integers(block.y, classes):
        hits = predicted == block.y.ravel()
    else:
        codes, labels = distinct_labels(block.y)
        unite_labels(labels, classes)  # Refuses labels that could never match.
        hits = predicted == labels[codes]
    if block.weights is None:
        return np.array([np.count_nonzero(hits), len(hits)], float)
    return np.array([block.weights[hits].sum(), block.weights.sum()])


def _add(*parts: np.ndarray) -> np.ndarray:
    return reduce(np.add, parts)


def _measure_errors(block: Block, predict: Callable, n_jobs: int | None) -> tuple:
    predicted = predict(block.X, n_jobs=n_jobs)
    n_outputs = predicted.shape[1] if predicted.ndim == 2 else 1
    require_columns(block.y, n_outputs)
    y = as_floats(block.y, "y").reshape(-1, n_outputs)
    squares = (predicted.reshape(y.shape) - y) ** 2
    if block.weights is not None:
        squares *= block.weights[:, None]
    return squares.sum(axis=0), Moments.of(y, block.weights)


def _merge_errors(*parts: tuple) -> tuple:
    squares, moments = zip(*parts, strict=True)
    return sum(squares), reduce(Moments.merge, moments)


def _reduce(
    estimator: Any,
    schema: Schema,
    predict: Callable,
    data: tuple,
    measure: Callable,
    merge: Callable,
    *arguments: Any,
) -> Any:
    with executor_for(*data, n_jobs=estimator.n_jobs) as executor:
        dataset = Dataset(executor, *data, once=True)
        check_columns(estimator, schema, dataset.sample)
        n_jobs = 1 if dataset.block is None else estimator.n_jobs
        return dataset.reduce(measure, merge, predict, n_jobs, *arguments)


def _require_weight(weight: float) -> None:
    if not weight:
        raise ValueError("There are no rows to score, or every sample_weight is zero.")


def accuracy(estimator: Any, schema: Schema, predict: Callable, *data: Any) -> float:
    """Give the weighted share of rows of (X, y, weights) predicted exactly."""
    steps = _count_hits, _add, estimator.classes_
    hits, weight = _reduce(estimator, schema, predict, data, *steps)
    _require_weight(weight)
    return float(hits / weight)


def r2(estimator: Any, schema: Schema, predict: Callable, *data: Any) -> float:
    """Give R² on (X, y, weights), as the plain mean over the outputs."""
    steps = _measure_errors, _merge_errors
    squares, moments = _reduce(estimator, schema, predict, data, *steps)
    _require_weight(moments.weight[0])
    varies = moments.scatter > 0
    explained = 1 - squares / np.where(varies, moments.scatter, 1.0)
    return float(np.where(varies, explained, squares == 0).mean())
