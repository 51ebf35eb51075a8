"""Let scikit-learn's splitters and searches index Dask DataFrames."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ._data.containers import join_rows, n_rows
from ._data.fingerprints import IndexMark, order_mark, require_unique_index
from ._data.partitions import (
    Partitions,
    RowView,
    is_lazy,
    require_same_shuffle,
    split_together,
)
from ._parallel.executors import DaskExecutor, identity


def make_indexable(X: Any, y: Any) -> tuple[Any, Any]:
    """Give ``X`` and ``y`` in a form that scikit-learn can split.

    One pass counts the rows of each partition and gathers ``y``, which splitters
    and scorers need in memory. The features stay where they are: a fold is a
    lazy view that costs one task a partition, however it is shuffled.

    Parameters
    ----------
    X : Dask DataFrame, Dask array or array-like
        The features; chunk sizes may be unknown. Data in memory is passed through.
    y : Dask Series, Dask array or array-like
        The targets.

    Returns
    -------
    X : lazy view
        It has ``shape``, takes ``X[rows]``, and gives its rows, in the order asked
        for, from ``compute()``. Predictions on it are NumPy arrays in that order.
    y : array or Series
        The targets, in memory.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.model_selection import cross_val_score
    >>> from dask_wnn import WNNClassifier, make_indexable
    >>> frame = dd.from_pandas(load_wine(as_frame=True).frame, npartitions=3)
    >>> X, y = make_indexable(frame.drop(columns="target"), frame["target"])
    >>> X.shape
    (178, 13)
    >>> float(cross_val_score(WNNClassifier(random_state=0), X, y, cv=3).mean()) > 0.9
    True
    """
    if isinstance(y, RowView):
        y = y.compute()
    wrap = is_lazy(X) and not isinstance(X, RowView)
    features, targets = parts = split_together(X if wrap else [], y)
    by_index = require_same_shuffle(parts)
    with DaskExecutor() as executor:
        blocks = features.handles if wrap else []
        pieces = targets.handles if isinstance(targets, Partitions) else []
        # One computation, so that X and y share any shuffle behind them.
        results = executor.compute(
            executor.map(_survey, [(block,) for block in blocks])
            + executor.map(identity, [(piece,) for piece in pieces])
        )
    if pieces:
        y = join_rows(*results[len(blocks) :])
    if wrap:
        outlines, marks = zip(*results[: len(blocks)], strict=True)
        measured = replace(features, lengths=tuple(map(len, outlines)))
        outline = join_rows(*outlines)
        IndexMark.of(outline, y).require_same_order("y")
        if by_index:
            require_unique_index(outline, y)
        X = RowView(X, measured, marks, np.arange(len(outline)))
    if n_rows(X) != len(y):
        raise ValueError(f"X has {n_rows(X)} rows, but y has {len(y)}.")
    return X, y


def _survey(part: Any) -> tuple[Any, int]:
    """Give a partition's rows without their columns, and a hash of their order."""
    if isinstance(part, pd.DataFrame | pd.Series):
        return pd.DataFrame(index=part.index), order_mark(part)
    return np.empty((n_rows(part), 0)), order_mark(part)
