"""What a stream's learner may ask of this package's estimators."""

import copy
from typing import Any

import numpy as np

from .._data.containers import Features, Table
from .._data.dataset import Block, Dataset
from .._model.encoder import Encoder
from .._online.update import ReplayInfo, update
from .classifier import WNNClassifier
from .columns import check_columns
from .regressor import WNNRegressor
from .table import TableEstimator
from .validation import check_parameters

ONE_PIECE = 1024  # Rows too few to be worth cutting up or sharing among threads.


def is_native(estimator: Any) -> bool:
    """Tell our networks, and ensembles of them, from other libraries' models.

    Ours take a ``Table`` for X, and never change what they have learned in place.
    """
    return isinstance(estimator, TableEstimator) and getattr(
        estimator, "_reads_tables", True
    )


def is_network(estimator: Any) -> bool:
    """Tell whether ``learn`` can stand in for ``partial_fit``."""
    return type(estimator) in (WNNClassifier, WNNRegressor)


def check_estimator(estimator: TableEstimator) -> None:
    """Raise for a parameter that training would refuse."""
    check_parameters(estimator, estimator._rules)


def quantile_levels(estimator: Any) -> tuple[float, ...]:
    """Give the levels of the quantiles that an estimator predicts, if it does."""
    if isinstance(estimator, WNNRegressor) and estimator.loss == "quantile":
        return tuple(np.atleast_1d(estimator.quantile).tolist())
    return ()


def encoder_of(estimator: TableEstimator) -> Encoder:
    """Give a fitted estimator's encoder."""
    return estimator._model.encoder


def read_table(estimator: TableEstimator, X: Features, grow: bool = True) -> Table:
    """Check and read rows. Those for training may ``grow`` the schema."""
    schema = estimator._schema
    check_columns(estimator, schema, X)
    return schema.read(X, grow=grow)


def answer(estimator: TableEstimator, table: Table, method: str) -> Any:
    """Give the "predictions" or the "probabilities" for rows that have been read."""
    if len(table) <= ONE_PIECE and is_network(estimator):
        model = estimator._model
        inputs = model.encoder.inputs(model.encoder.schema.read(table))
        return model.predict(inputs, method)
    return estimator._predictor(method)(table, n_jobs=estimator.n_jobs)


def learn(
    estimator: Any, data: Block | Dataset, classes: Any, replay: ReplayInfo | None
) -> Any:
    """Give a copy of a network that has had one pass over checked rows."""
    twin = copy.copy(estimator)
    twin._fit = update(estimator._params, data, estimator._fit, classes, replay)
    return twin
