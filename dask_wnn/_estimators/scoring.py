"""Accuracy and R², summed block by block."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._data.containers import as_floats
from .._data.dataset import Block, Dataset, executor_for
from .._data.labels import (
    are_integers,
    distinct_labels,
    order_targets,
    require_columns,
    unite_labels,
)
from .._data.schema import Schema
from .._model.metrics import RegressionTally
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


def _measure_errors(
    block: Block, predict: Callable, n_jobs: int | None, levels: tuple[float, ...]
) -> RegressionTally:
    predicted = predict(block.X, n_jobs=n_jobs)
    predicted = predicted[:, None] if predicted.ndim == 1 else predicted
    return RegressionTally.of(block.y, predicted, block.weights, levels)


def _merge_errors(*parts: RegressionTally) -> RegressionTally:
    return reduce(RegressionTally.merge, parts)


def _reduce(
    estimator: Any,
    schema: Schema,
    predict: Callable,
    data: tuple,
    measure: Callable,
    merge: Callable,
    *arguments: Any,
) -> Any:
    X, y, weights = data
    data = X, order_targets(y, estimator._model.encoder.target.names), weights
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
    steps = _measure_errors, _merge_errors, estimator._model.encoder.target.quantiles
    tally = _reduce(estimator, schema, predict, data, *steps)
    _require_weight(tally.weight)
    return tally.r2
