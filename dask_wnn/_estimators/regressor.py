"""The regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._model.objectives import OBJECTIVES, Regression
from .base import BaseWNN
from .docstrings import document
from .scoring import r2
from .validation import FRACTION, NETWORK_RULES, Rule, number, one_of

_SEQUENCES = list | tuple | np.ndarray


def _are_levels(value: Any) -> bool:
    is_list = isinstance(value, _SEQUENCES) and getattr(value, "ndim", 1) == 1
    return (
        is_list
        and all(map(FRACTION.accepts, value))
        and 0 < len(value) == len({*value})
    )


_LOSS_RULES = {
    "loss": one_of(*OBJECTIVES),
    "quantile": FRACTION | Rule(_are_levels, "a list of distinct ones"),
    "power": number(lambda value: 1 <= value <= 3, "from 1 to 3"),
}


@document
class WNNRegressor(RegressorMixin, BaseWNN):
    """A wavelet neural network for one or several numeric targets.

    {summary}

    Parameters
    ----------
    {training}
    loss : str, default="squared_error"
        What to predict. "squared_error" gives the mean, "absolute_error" the median,
        and "quantile" the levels in ``quantile``. "poisson" (counts), "gamma" (positive
        amounts) and "tweedie" (amounts with exact zeros) give a mean that is positive,
        and in which effects multiply.
    quantile : float or list of float, default=0.5
        Levels between 0 and 1, for ``loss="quantile"``. A list gives a column of
        predictions for each. They never cross, and are calibrated on held-out rows.
    power : float, default=1.5
        For ``loss="tweedie"``: the variance grows as this power of the mean. 1 is
        Poisson, 2 is gamma, and 3, the most, is inverse Gaussian.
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

    A band that holds about 90% of new targets:

    >>> model.set_params(loss="quantile", quantile=[0.05, 0.95])  # doctest: +ELLIPSIS
    WNNRegressor(...)
    >>> low, high = model.fit(X[:2000], y[:2000]).predict(X[2000:]).T
    >>> bool(0.85 < ((low <= y[2000:]) & (y[2000:] <= high)).mean() < 0.95)
    True
    """

    _rules = NETWORK_RULES | _LOSS_RULES

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: Any = "auto",
        *,
        n_members: int | str = "auto",
        preset: str = "auto",
        skip_connection: bool = True,
        scaling: str | None = "robust",
        n_ramps: int | str = "auto",
        solver: str = "adam",
        learning_rate_init: float | str = "auto",
        learning_rate: str = "linear",
        momentum: float | str = "auto",
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        weight_decay: float | str = "auto",
        dropout: Any = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        n_replicas: int | str = "auto",
        mix_partitions: bool = True,
        averaging: str = "momentum",
        loss: str = "squared_error",
        quantile: Any = 0.5,
        power: float = 1.5,
        checkpoint: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        # scikit-learn reads parameters off the signature, so it lists them all.
        shared = {k: v for k, v in locals().items() if k not in ("self", *_LOSS_RULES)}
        BaseWNN.__init__(self, **shared)
        self.loss = loss
        self.quantile = quantile
        self.power = power

    @property
    def _task(self) -> Regression:
        quantile = self.quantile
        if isinstance(quantile, _SEQUENCES):
            quantile = tuple(map(float, quantile))
        if self.loss != "quantile" and quantile != 0.5:
            raise ValueError(
                f'quantile={self.quantile!r} needs loss="quantile", not {self.loss!r}.'
            )
        if self.loss != "tweedie" and self.power != 1.5:
            raise ValueError(
                f'power={self.power!r} needs loss="tweedie", not {self.loss!r}.'
            )
        return Regression(self.loss, quantile, self.power)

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
            A list of quantiles gives a column for each. Lazy for Dask input: an
            array with the same row chunks, or a Series or DataFrame with the same
            index.
        """
        return self._predict(X, "predictions")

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
            The coefficient of determination, as the mean over the targets, or NaN
            for one row. Several quantiles are scored by the median that they imply.
        """
        return r2(
            self, self._schema, self._predictor("predictions"), X, y, sample_weight
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not isinstance(self.quantile, _SEQUENCES)
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags
