"""Answer for rows of X in the container that they came in, lazily if they are lazy."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn import get_config

from .._data.containers import as_features
from .._data.partitions import RowView, empty_like, is_frame, is_lazy, whole_rows
from .._data.schema import Schema
from .._parallel.executors import DaskExecutor
from .._parallel.graphs import run_configured
from .columns import check_columns


def map_rows(
    estimator: Any, schema: Schema, X: Any, function: Callable, labels: Any = None
) -> Any:
    """Call ``function(rows, n_jobs=...)`` on X, or lazily on each partition.

    ``labels`` name the columns of a two-dimensional answer to a Dask DataFrame.
    """
    lazy = is_lazy(X)
    sample = as_features(empty_like(X) if lazy else X)
    check_columns(estimator, schema, sample)
    if not lazy:
        return function(sample, n_jobs=estimator.n_jobs)
    if (executor := DaskExecutor()).has_cluster():
        executor.workers()  # Refuses those that could not predict.
    answer = _Answer(function)
    if isinstance(X, RowView):
        return X.compute(answer)
    if is_frame(X):
        answer = _FrameAnswer(function, labels)
        return X.map_partitions(answer, meta=answer(sample), enforce_metadata=False)
    X, template = whole_rows(X), answer(sample)
    return X.map_blocks(
        answer,
        chunks=(X.chunks[0], *((n,) for n in template.shape[1:])),
        drop_axis=[1] if template.ndim == 1 else [],
        meta=template,
    )


class _Answer:
    """The task for one partition. Its token spares Dask from hashing the model."""

    __name__ = "predict"

    def __init__(self, function: Callable, labels: Any = None) -> None:
        self.function, self.labels, self.token = function, labels, uuid.uuid4().hex
        self.config = get_config()

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, X: Any) -> Any:
        function = partial(self.function, n_jobs=1)
        return run_configured(self.config, function, as_features(X))


class _FrameAnswer(_Answer):
    def __call__(self, X: pd.DataFrame) -> pd.Series | pd.DataFrame:
        values = super().__call__(X)
        if values.ndim == 2:
            return pd.DataFrame(values, X.index, self.labels, copy=False)
        dtype = "str" if values.dtype.kind in "OU" else None
        return pd.Series(values, X.index, dtype, copy=False)
