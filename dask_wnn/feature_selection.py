"""Choose features by Welch's t statistic, in one pass over the data."""

from functools import reduce
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtr
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from ._data.containers import as_features, to_external
from ._data.dataset import Block, executor_for
from ._data.labels import distinct_labels, unite_labels
from ._data.moments import Moments
from ._data.partitions import empty_like, is_frame, is_lazy
from ._data.schema import Schema
from ._data.summaries import infer_schema
from ._estimators.columns import check_columns
from ._estimators.table import TableEstimator
from ._estimators.validation import COUNT, check_parameters, one_of
from ._io.format.columns import pack_schema, unpack_schema
from ._kernels.moments import add_rows, no_sums


class _ByClass(NamedTuple):
    """Sorted classes, and moments of shape (classes, columns)."""

    classes: np.ndarray
    moments: Moments

    def over(self, classes: np.ndarray) -> Moments:
        parts = np.zeros((3, len(classes), self.moments.mean.shape[1]))
        parts[:, classes.searchsorted(self.classes)] = self.moments
        return Moments(*parts)

    def merge(self, other: _ByClass) -> _ByClass:
        classes = unite_labels(self.classes, other.classes)
        return _ByClass(classes, self.over(classes).merge(other.over(classes)))


class _Tests(NamedTuple):
    """What a fit keeps: the t statistics, and their degrees of freedom."""

    schema: Schema
    classes: np.ndarray
    statistics: np.ndarray
    freedom: np.ndarray


def _summarise(block: Block, schema: Schema) -> _ByClass | None:
    if not len(block.X):
        return None
    codes, classes = distinct_labels(block.y)
    classes = unite_labels(classes)  # Refuses too many before they take memory.
    if schema.n_sparse:
        sums = _sparse_sums(schema.read(block.X).bag, codes)
    else:
        sums = no_sums(len(classes), schema.n_columns)
        for rows in schema.pieces(block.X):
            add_rows(schema.read(block.X, rows).numbers, codes[rows], sums)
        schema.refuse_infinity(~np.isfinite(sums[:, 3]).all(axis=0))
        sums = sums[..., np.argsort(schema.numeric)]
    count, origin, total, square = sums.swapaxes(0, 1)
    shift = total / np.maximum(count, 1)
    scatter = np.maximum(square - total * shift, 0)
    return _ByClass(classes, Moments(count, origin + shift, scatter))


def _sparse_sums(matrix: Any, codes: np.ndarray) -> np.ndarray:
    """Give what ``add_rows`` gives, from the stored cells alone."""
    members = csr_array((np.ones(len(codes)), (codes, range(len(codes)))))
    if np.isinf(matrix.data).any():
        raise ValueError("X holds infinity; replace it with NaN or a number.")

    def by_class(cells: np.ndarray) -> np.ndarray:
        terms = csr_array((cells, matrix.indices, matrix.indptr), matrix.shape)
        return (members @ terms).toarray()

    values = np.nan_to_num(matrix.data.astype(np.float64))
    count = members.sum(axis=1)[:, None] - by_class(np.isnan(matrix.data))
    return np.stack([count, 0 * count, by_class(values), by_class(values**2)], axis=1)


def _merge(*summaries: _ByClass | None) -> _ByClass | None:
    full = [summary for summary in summaries if summary is not None]
    return reduce(_ByClass.merge, full) if full else None


def _rest(moments: Moments) -> Moments:
    """Give, for each class, the moments of all the others together.

    Taking a class back out of the total would cancel, so merge from both ends.
    """
    each = [Moments(*parts) for parts in np.stack(moments, axis=1)]
    nothing = Moments(*np.zeros_like(each[0]))
    before = accumulate(each[:-1], Moments.merge, initial=nothing)
    after = list(accumulate(each[:0:-1], Moments.merge, initial=nothing))[::-1]
    rest = list(map(Moments.merge, before, after, strict=True))
    return Moments(*np.stack(rest, axis=1))


def _welch(one: Moments, other: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Give t and its degrees of freedom; NaN if a side has under two values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = (side.scatter / (side.weight - 1) / side.weight for side in (one, other))
        share = np.where(a + b > 0, a / (a + b), 0.5)
        freedom = 1 / (
            share**2 / (one.weight - 1) + (1 - share) ** 2 / (other.weight - 1)
        )
        return (one.mean - other.mean) / np.sqrt(a + b), freedom


def _test(schema: Schema, summary: _ByClass | None) -> _Tests:
    if summary is None:
        raise ValueError("X has no rows: found 0 sample(s), and need at least 4.")
    classes, moments = summary
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes[0]}; a t-test needs two.")
    rest = _rest(moments)
    if not np.any((moments.weight > 1) & (rest.weight > 1)):
        raise ValueError(
            "No column can be tested: that takes two values in some class of y, and "
            "two outside it."
        )
    return _Tests(schema, classes, *_welch(moments, rest))


class _ColumnTaker(SelectorMixin, TableEstimator):
    """Takes columns in memory. scikit-learn wraps that to obey ``set_output``."""

    def transform(self, X: Any) -> Any:
        X = as_features(X)
        check_columns(self, self._schema, X)
        X, columns = to_external(X), self.get_support(indices=True)
        if not isinstance(X, pd.DataFrame):
            return X[:, columns]
        if self._schema.names and X.columns.inferred_type == "string":
            return X.reindex(columns=self.get_feature_names_out())  # Records lack some.
        return (
            X.iloc[:, columns] if self._schema.names else X.iloc[:, columns].to_numpy()
        )


class _LazyColumnTaker:
    """Takes lazy columns. scikit-learn's wrapper, which would gather them, skips it."""

    def transform(self: Any, X: Any) -> Any:
        """Take the chosen columns, in their original order.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        table of shape (n_samples, k)
            Lazy if X is, whatever ``set_output`` says. Named columns stay a
            DataFrame, with their types.
        """
        if not is_lazy(X):
            return _ColumnTaker.transform(self, X)
        check_columns(self, self._schema, as_features(empty_like(X)))
        columns = self.get_support(indices=True)
        return X[X.columns[columns].tolist()] if is_frame(X) else X[:, columns]

    def fit_transform(self: Any, X: Any, y: Any) -> Any:
        """Test every feature, and take the chosen columns.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            As in ``fit``.
        y : array of shape (n_samples,)
            The classes.

        Returns
        -------
        table of shape (n_samples, k)
            As from ``transform``.
        """
        return self.fit(X, y).transform(X)


class TStatisticSelector(_LazyColumnTaker, _ColumnTaker):
    """Keep the ``k`` features with the largest absolute Welch t statistic.

    Each class is tested against the rest, and a feature scores its largest
    absolute t. Missing values are left out column by column. Dask input is read
    once, where it lies, and is transformed lazily.

    Parameters
    ----------
    k : int or "all", default=100
        How many features to keep; all of them if there are fewer. Ties go to the
        earlier column.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    statistics_ : ndarray of shape (n_classes, n_features)
        The signed t of each class against the rest. It is NaN for a constant
        column, and where either side has fewer than two values.
    scores_ : ndarray of shape (n_features,)
        Each feature's largest absolute t, or zero if it has none.
    pvalues_ : ndarray of shape (n_features,)
        The two-sided p-value of that t, uncorrected for the many tests.
    n_features_in_ : int
        The number of columns in training.
    feature_names_in_ : ndarray of str
        Their names, if they were text.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from sklearn.datasets import load_breast_cancer
    >>> from dask_wnn import TStatisticSelector
    >>> frame = dd.from_pandas(load_breast_cancer(as_frame=True).frame, npartitions=4)
    >>> X, y = frame.drop(columns="target"), frame["target"]
    >>> selector = TStatisticSelector(k=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['worst perimeter', 'worst concave points']
    >>> selector.transform(X).npartitions
    4
    """

    _rules: ClassVar = {"k": one_of("all") | COUNT}

    def __init__(self, k: int | str = 100) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        """Test every feature.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numbers, booleans or dates, with any missing values; dense or sparse,
            in memory or lazy.
        y : array of shape (n_samples,)
            The classes.

        Returns
        -------
        self
            The fitted selector. After an error it is as it was before.
        """
        with executor_for(X, y, n_jobs=None) as executor:
            data = self._pair(executor, X, y, None, continuing=False)
            if data.y_shape not in ((), (1,)):
                raise ValueError("y has several columns; give one class for each row.")
            schema = infer_schema(data)
            if others := {*range(len(schema.kinds))} - {*schema.numeric}:
                raise TypeError(
                    f"{schema.label(min(others))} of X holds text or "
                    "categories. A t-test's argument must be numeric, not a string: "
                    "convert the column to numbers, or pass it around the selector."
                )
            summary = data.reduce(_summarise, _merge, schema, in_pieces=True)
            self._fit = _test(schema, summary)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_parameters(self, self._rules)
        # NaN sorts last, so an untestable column ranks below even a score of zero.
        ranking = np.argsort(-self._largest, kind="stable")
        mask = np.zeros(len(ranking), bool)
        mask[ranking if isinstance(self.k, str) else ranking[: self.k]] = True
        return mask

    @property
    def _schema(self) -> Schema:
        return self._fitted.schema

    @property
    def _largest(self) -> np.ndarray:
        return np.fmax.reduce(np.abs(self._fitted.statistics))

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted.classes

    @property
    def statistics_(self) -> np.ndarray:
        return self._fitted.statistics

    @property
    def scores_(self) -> np.ndarray:
        return np.fmax(self._largest, 0)

    @property
    def pvalues_(self) -> np.ndarray:
        best = np.fmax(np.abs(self.statistics_), -1).argmax(axis=0)
        freedom = self._fitted.freedom[best, np.arange(len(best))]
        return 2 * stdtr(freedom, -self._largest)

    def _pack_fit(self) -> dict:
        schema = self._schema
        return self._fitted._asdict() | {"schema": pack_schema(schema)}

    def _unpack_fit(self, state: dict) -> _Tests:
        return _Tests(**state)._replace(schema=unpack_schema(state["schema"]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
