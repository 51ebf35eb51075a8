"""What the classifier and the regressor share."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from .._data.dataset import Dataset, executor_for
from .._data.schema import Schema
from .._io.format.fit import pack_fit, unpack_fit
from .._model.predictor import Fit, respond_in_pieces
from .._online import update as online
from .._parallel.executors import Executor
from .._storable import Storable
from .._training import fitting
from .._training.config import require_same_shape
from .lazy import check_columns, respond
from .validation import Rule, check_parameters


class TableEstimator(Storable, BaseEstimator):
    """An estimator whose fitted attributes all come from one immutable ``_fit``.

    Training replaces it in one assignment. So a failed fit changes nothing, and
    another thread always predicts with one whole model.
    """

    _rules: ClassVar[dict[str, Rule]]

    @property
    def _fitted(self) -> Any:
        if self._fit is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first."
            )
        return self._fit

    @property
    def _model(self) -> Any:
        return self._fitted.model

    @property
    def _schema(self) -> Schema:
        return self._model.encoder.schema

    def _responder(self, method: str) -> Callable:
        return partial(respond_in_pieces, model=self._model, method=method)

    def _respond(self, X: Any, method: str) -> Any:
        twin = self.__copy__()  # Another thread may replace the fit meanwhile.
        encoder = twin._model.encoder
        labels = getattr(encoder.target, "classes", None)
        return respond(twin, encoder.schema, X, twin._responder(method), labels)

    @property
    def n_features_in_(self) -> int:
        return len(self._schema.kinds)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._schema.names is None:
            raise AttributeError("feature_names_in_: X had no column names.")
        return np.array(self._schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _pair(
        self, executor: Executor, X: Any, y: Any, weights: Any, continuing: bool
    ) -> Dataset:
        """Check the parameters, and pair training data."""
        check_parameters(self, self._rules)
        data = Dataset(executor, X, y, weights)
        if continuing:
            check_columns(self, self._schema, data.sample)
        if data.y_shape == (1,) and is_classifier(self):
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=3,
            )
        return data


def pair_validation(data: Dataset, X_val: Any, y_val: Any) -> Dataset | None:
    """Pair the validation set, which must have the training data's columns."""
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("Pass X_val and y_val together, or neither.")
    try:
        validation = Dataset(data.executor, X_val, y_val)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from error
    expected, found = (Schema.infer(d.sample) for d in (data, validation))
    names_differ = expected.names and found.names and expected.names != found.names
    if names_differ or len(expected.kinds) != len(found.kinds):
        wanted, given = (
            s.names or f"{len(s.kinds)} features" for s in (expected, found)
        )
        raise ValueError(f"X_val has {given}, but X has {wanted}.")
    n_wanted, n_given = (int(np.prod(d.y_shape)) for d in (data, validation))
    if n_given != n_wanted:
        raise ValueError(f"y_val has {n_given} column(s), but y has {n_wanted}.")
    return validation


def _resolved(name: str) -> Any:
    return property(lambda self: self._fitted.resolved[name])


class BaseWNN(TableEstimator):
    """A wavelet network's training methods and fitted attributes."""

    _fit: Fit | None

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: Any = "mexican_hat",
        *,
        skip_connection: bool = True,
        scaling: str | None = "robust",
        n_ramps: int | str = "auto",
        solver: str = "adam",
        learning_rate_init: float | str = "auto",
        learning_rate: str = "linear",
        momentum: float = 0.9,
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
        checkpoint: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.skip_connection = skip_connection
        self.scaling = scaling
        self.n_ramps = n_ramps
        self.solver = solver
        self.learning_rate_init = learning_rate_init
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.n_replicas = n_replicas
        self.mix_partitions = mix_partitions
        self.averaging = averaging
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train the network. Arguments are paired by row position.

        Each may be a list, a NumPy, pandas or Polars object, or a Dask collection.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numbers, booleans, dates, text or categories, with any missing values.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights. Only their ratios matter.
        X_val : table, optional
            Rows to validate on, in place of a held-out part of ``X``.
        y_val : array, optional
            The targets of ``X_val``.

        Returns
        -------
        self
            The fitted estimator. After an error it is as it was before.
        """
        previous = self._fit if self.warm_start else None
        with executor_for(
            X, y, sample_weight, X_val, y_val, n_jobs=self.n_jobs
        ) as executor:
            data = self._pair(executor, X, y, sample_weight, previous is not None)
            if previous is not None:
                require_same_shape(self, previous.model)
            self._fit = fitting.fit(
                self, data, pair_validation(data, X_val, y_val), previous
            )
        return self

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, classes: Any = None
    ) -> Self:
        previous = self._fit
        with executor_for(X, y, sample_weight, n_jobs=self.n_jobs) as executor:
            data = self._pair(executor, X, y, sample_weight, previous is not None)
            self._fit = online.update(self, data, previous, classes)
        return self

    def _pack_fit(self) -> dict:
        return pack_fit(self._fitted)

    def _unpack_fit(self, state: dict) -> Fit:
        return unpack_fit(state)

    learning_rate_init_ = _resolved("learning_rate_init")
    batch_size_ = _resolved("batch_size")
    weight_decay_ = _resolved("weight_decay")
    dropout_ = _resolved("dropout")
    max_iter_ = _resolved("max_iter")
    early_stopping_ = _resolved("early_stopping")
    n_iter_no_change_ = _resolved("n_iter_no_change")
    n_replicas_ = _resolved("n_replicas")

    @property
    def hidden_layer_sizes_(self) -> tuple[int, ...]:
        return self._model.network.architecture.hidden

    @property
    def n_ramps_(self) -> int:
        return self._model.network.architecture.ramps_per_column

    @property
    def n_iter_(self) -> int:
        return self._fitted.n_iter

    @property
    def loss_curve_(self) -> list[float]:
        return list(self._fitted.losses)

    @property
    def validation_loss_curve_(self) -> list[float] | None:
        return list(self._fitted.validation_losses) or None

    def _arrays(self, kind: str, n_more: int = 0) -> list[np.ndarray]:
        network = self._model.network
        count = len(network.architecture.hidden) + n_more
        return [network.effective(f"{kind}_{i}") for i in range(count)]

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [weights.T for weights in self._arrays("weights", 1)]

    @property
    def translations_(self) -> list[np.ndarray]:
        return self._arrays("translations")

    @property
    def dilations_(self) -> list[np.ndarray]:
        return self._arrays("dilations")

    @property
    def intercept_(self) -> np.ndarray:
        return -self._arrays("translations", 1)[-1]

    @property
    def skip_coef_(self) -> np.ndarray | None:
        network = self._model.network
        return network.effective("skip").T if network.architecture.skip else None
