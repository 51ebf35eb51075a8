"""Let scikit-learn's splitters and searches index Dask DataFrames."""

from typing import Any

import numpy as np

from ._data.containers import join_rows
from ._data.fingerprints import order_mark
from ._data.partitions import (
    Partitions,
    RowView,
    is_lazy,
    simplify_together,
)
from ._parallel.executors import DaskExecutor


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
    wrap = is_lazy(X) and not isinstance(X, RowView)
    if isinstance(y, RowView):
        y = y.compute()
    X, y = simplify_together(X, y)
    with DaskExecutor() as executor:
        blocks = Partitions.of(X, executor).handles if wrap else []
        targets = Partitions.of(y, executor).handles if is_lazy(y) else []
        surveys = executor.map(_survey, [(block,) for block in blocks])
        # One computation, so that X and y share any shuffle behind them.
        results = executor.compute([*surveys, *targets]) if surveys or targets else []
    if targets:
        y = join_rows(*results[len(surveys) :])
    if wrap:
        lengths, marks = zip(*results[: len(surveys)], strict=True)
        X = RowView(X, lengths, marks, np.arange(sum(lengths)))
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} rows, but y has {len(y)}.")
    return X, y


def _survey(part: Any) -> tuple[int, int]:
    return len(part), order_mark(part)
