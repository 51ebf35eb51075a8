"""The regressor."""

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._model.objectives import Regression
from .base import BaseWNN
from .docstrings import document
from .scoring import r2
from .validation import NETWORK_RULES


@document
class WNNRegressor(RegressorMixin, BaseWNN):
    """A wavelet neural network for one or several numeric targets.

    {summary}

    Parameters
    ----------
    {training}
    {running}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from dask_wnn import WNNRegressor
    >>> X, y = make_friedman1(3000, noise=0.5, random_state=0)
    >>> model = WNNRegressor(random_state=0).fit(X[:2000], y[:2000])
    >>> model.score(X[2000:], y[2000:]) > 0.98
    True
    """

    _rules = NETWORK_RULES

    @property
    def _task(self) -> Regression:
        return Regression()

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one pass over more rows.

        An "auto" rate suits a stream, starts gently on a model from ``fit``, and
        falls to zero within a call of 2,048 rows or more; a given rate is constant.
        In smaller calls Adam's ``momentum`` is at most 0.3.

        The scaling and the categories follow the data.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            New rows, in memory or lazy.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        self
            The updated estimator. After an error it is as it was before.
        """
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Predict the targets, in their own units.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            Lazy for Dask input: an array with the same row chunks, or a Series
            or DataFrame with the same index.
        """
        return self._respond(X, "predictions")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², partition by partition.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Their true targets.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        float
            The coefficient of determination, as the mean over the outputs.
        """
        return r2(
            self, self._schema, self._responder("predictions"), X, y, sample_weight
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
