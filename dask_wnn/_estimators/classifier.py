"""The classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._model.objectives import Classification
from .base import BaseWNN
from .docstrings import document
from .scoring import accuracy
from .table import TableEstimator
from .validation import CLASSIFIER_RULES


class TableClassifier(ClassifierMixin, TableEstimator):
    """The predictions of a classifier that has a ``_predictor``."""

    def predict(self, X: Any) -> Any:
        """Predict the most probable class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        array of shape (n_samples,), or (n_samples, n_labels) if multilabel
            Lazy for Dask input: an array with the same row chunks, or a Series
            or DataFrame with the same index.
        """
        return self._predict(X, "predictions")

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each of ``classes_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        array of shape (n_samples, n_classes)
            Lazy for Dask input.
        """
        return self._predict(X, "probabilities")

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithm of the probability of each of ``classes_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        array of shape (n_samples, n_classes)
            Lazy for Dask input.
        """
        return self._predict(X, "log_probabilities")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy, partition by partition.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.
        y : array of shape (n_samples,) or (n_samples, n_labels)
            Their true classes.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        float
            The weighted share of rows that are predicted exactly.
        """
        predict = self._predictor("predictions")
        return accuracy(self, self._schema, predict, X, y, sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        return self._model.encoder.target.classes


@document
class WNNClassifier(TableClassifier, BaseWNN):
    """A wavelet neural network for binary, multiclass and multilabel targets.

    {summary}

    Parameters
    ----------
    {training}
    class_weight : dict or "balanced", optional
        Weights by class. "balanced" evens out their totals over all the data.
    {running}

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, or the label columns' positions if multilabel.
    {attributes}

    Examples
    --------
    >>> import dask.array as da
    >>> from sklearn.datasets import load_digits
    >>> from dask_wnn import WNNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> blocks = da.from_array(X[::2], chunks=(300, 64))
    >>> model = WNNClassifier(random_state=0).fit(blocks, y[::2])
    >>> model.predict(blocks)[:5].compute()
    array([0, 2, 4, 6, 8])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    _rules = CLASSIFIER_RULES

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
        class_weight: Any = None,
        checkpoint: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        # scikit-learn reads parameters off the signature, so it lists them all.
        shared = {
            k: v for k, v in locals().items() if k not in ("self", "class_weight")
        }
        BaseWNN.__init__(self, **shared)
        self.class_weight = class_weight

    @property
    def _task(self) -> Classification:
        return Classification(self.class_weight)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train for one pass over more rows.

        An "auto" rate suits a stream, starts gently on a model from ``fit``, and
        falls to zero within a call of 2,048 rows or more; a given rate is constant.
        In smaller calls Adam's ``momentum`` is at most 0.3.

        The scaling, the categories and the classes follow the data.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            New rows, in memory or lazy.
        y : array of shape (n_samples,) or (n_samples, n_labels)
            Their classes.
        classes : array, optional
            Classes to make room for before they appear.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        self
            The updated estimator. After an error it is as it was before.
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Any:
        """Give the network's logits.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.

        Returns
        -------
        array of shape (n_samples, n_classes), or (n_samples,) for two classes
            With two, a positive value means ``classes_[1]``. Lazy for Dask input.
        """
        return self._predict(X, "decision")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
