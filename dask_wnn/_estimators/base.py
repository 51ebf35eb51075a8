"""What the classifier and the regressor share."""

from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.callback import CallbackSupportMixin, with_callbacks

from .._data.dataset import Dataset, executor_for
from .._io.format.fit import pack_fit, unpack_fit
from .._model.fit import Fit
from .._model.objectives import Task, match_targets, order_targets
from .._online import update as online
from .._online.adaptation import follow
from .._parallel.executors import Executor
from .._training import fitting
from .._training.architecture import require_same_shape
from .._training.params import NetworkParams
from .explanations import ExplanationMixin
from .listeners import listening
from .table import TableEstimator, pair_validation
from .validation import check_parameters

_read_params = attrgetter(*NetworkParams._fields[1:])


def _resolved(name: str) -> Any:
    return property(lambda self: getattr(self._fitted.resolved[0], name))


class BaseWNN(CallbackSupportMixin, ExplanationMixin, TableEstimator):
    """A wavelet network's training methods and fitted attributes."""

    _fit: Fit | None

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
        checkpoint: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.n_members = n_members
        self.preset = preset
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

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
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
        groups : array of shape (n_samples,), optional
            A label for each row, such as its customer. Rows of one group are held out
            together, so that the model is chosen to suit new groups.

        Returns
        -------
        self
            The fitted estimator. After an error it is as it was before.
        """
        previous = self._fit if self.warm_start else None
        given = X, y, sample_weight, X_val, y_val, groups
        with (
            executor_for(*given, n_jobs=self.n_jobs) as executor,
            listening(self, X, y, sample_weight, X_val, y_val) as listeners,
        ):
            params, data = self._prepare(
                executor, X, y, sample_weight, previous, groups
            )
            if previous is not None:
                require_same_shape(params, previous.model)
            y_val = y_val if y_val is None else order_targets(y_val, params.task.names)
            self._fit = fitting.fit(
                params,
                data,
                pair_validation(data, X_val, y_val),
                previous,
                follow,
                listeners,
            )
        return self

    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any, classes: Any = None
    ) -> Self:
        previous = self._fit
        with executor_for(X, y, sample_weight, n_jobs=self.n_jobs) as executor:
            params, data = self._prepare(executor, X, y, sample_weight, previous)
            self._fit = online.update(params, data, previous, classes)
        return self

    def _prepare(
        self,
        executor: Executor,
        X: Any,
        y: Any,
        weights: Any,
        previous: Fit | None,
        groups: Any = None,
    ) -> tuple[NetworkParams, Dataset]:
        """Check and freeze the parameters, and pair the data."""
        check_parameters(self, self._rules)
        known = None if previous is None else previous.model.encoder.target
        task, y = match_targets(self._task, y, known)
        data = self._pair_checked(
            executor, (X, y, weights, groups), previous is not None
        )
        return NetworkParams(task, *_read_params(self)), data

    @property
    def _task(self) -> Task:
        raise NotImplementedError

    @property
    def _params(self) -> NetworkParams:
        return NetworkParams(self._task, *_read_params(self))

    def _pack_fit(self) -> dict:
        return pack_fit(self._fitted)

    def _unpack_fit(self, state: dict) -> Fit:
        return unpack_fit(state)

    learning_rate_init_ = _resolved("learning_rate_init")
    momentum_ = _resolved("momentum")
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
    def activation_(self) -> tuple[str, ...]:
        return self._model.network.architecture.activations

    @property
    def members_(self) -> pd.DataFrame:
        fit = self._fitted
        shapes = [network.architecture for network in fit.model.networks]
        return pd.DataFrame(
            {
                "weight": fit.model.weights,
                "preset": [each.preset for each in fit.resolved],
                "hidden_layer_sizes": [shape.hidden for shape in shapes],
                "activation": [shape.activations[0] for shape in shapes],
                "n_ramps": [shape.ramps_per_column for shape in shapes],
                "weight_decay": [each.weight_decay for each in fit.resolved],
                "max_iter": [each.max_iter for each in fit.resolved],
            }
        )

    @property
    def n_members_(self) -> int:
        return len(self._model.networks)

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
