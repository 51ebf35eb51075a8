"""The ensemble's estimator: its parameters, methods and fitted attributes."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from .._data.dataset import Dataset, executor_for
from .._estimators.classifier import TableClassifier
from .._estimators.listeners import listening
from .._estimators.table import pair_validation
from .._estimators.validation import (
    AUTO,
    COMMON_RULES,
    COUNT,
    FLAG,
    NONE,
    SHARE,
    Rule,
    check_parameters,
    number,
    one_of,
)
from .._io.format.ensemble import StoredEnsemble, pack_ensemble, unpack_ensemble
from .._model.encoder import Encoder
from .._model.objectives import Classification, match_targets, order_targets
from .._parallel.executors import Executor
from . import fitting, online
from .combining import COMBINERS
from .committee import Committee
from .fitting import EnsembleFit
from .members import EnsembleParams, is_network, prototypes
from .selection import Selection, plural_correlations


def _are_classifiers(estimator: Any) -> bool:
    listed = prototypes(estimator)
    return bool(listed) and all(
        not isinstance(member, type)
        and all(
            hasattr(member, name) for name in ("fit", "get_params", "predict_proba")
        )
        for member in listed
    )


def _current_members(ensemble: ReorderingEnsembleClassifier) -> Sequence:
    fit = ensemble._fit
    return prototypes(ensemble.estimator) if fit is None else fit.model.members


def _members_learn_online(ensemble: ReorderingEnsembleClassifier) -> bool:
    return all(hasattr(member, "partial_fit") for member in _current_members(ensemble))


def _takes(member: Any, tag: str) -> bool:
    has_tags = hasattr(member, "__sklearn_tags__")
    return has_tags and getattr(get_tags(member).input_tags, tag)


_COMBINER = {"combiner": one_of(*COMBINERS)}


class ReorderingEnsembleClassifier(CallbackSupportMixin, TableClassifier):
    """Members trained on reordered rows, of which the redundant are dropped.

    It takes NumPy, pandas and Dask data. Network members share one summary and one
    encoded copy of the rows, which need not fit in a worker's memory.

    Parameters
    ----------
    estimator : classifier or list of classifiers, optional
        What the members are copies of: any scikit-learn classifiers that have
        ``predict_proba``. By default they are the presets of :class:`WNNClassifier`
        that do best in its trials. Each copy gets its own ``random_state``, unless a
        list sets one. A network whose ``n_members`` is "auto" gets 1.
    n_estimators : int, optional
        The number of members. The default is 12, or the length of the list, which
        is repeated in turn to give more.
    sampling : {"auto", "reorder", "partition"}, default="auto"
        "reorder" gives each member all rows in its own order. "partition" gives each
        a disjoint, stratified, shuffled part. "auto" partitions from a million rows
        a member, or from 1 GiB if any member is not a network.
    threshold : "auto", float or None, default="auto"
        Members are dropped, one at a time, while the highest squared plural
        correlation is above this. "auto" drops as many as it can without raising
        the held-out Brier score. None keeps all.
    combiner : str, default="mean"
        "mean", "median", "max", "min", "product", "vote", or "weighted" for a mean
        with ``weights_``. It may be changed on a fitted ensemble.
    validation_fraction : "auto" or float, default="auto"
        The share of each class that is held out to select and weigh members. "auto"
        is a tenth, and less of large data. With 0, all members are kept.
    refit : "auto" or bool, default="auto"
        Whether the kept members then learn the held-out rows too. Given networks
        carry on briefly, if the rows are many; all other members are fitted again.
        "auto" does so if over 2% of the rows were held out.
    n_jobs : int, optional
        Local threads; the default is every core. It never changes the result.
    random_state : int or RandomState, optional
        The seed of the members' seeds, and of which rows go where.
    verbose : int, default=0
        Whether to show a progress bar of the networks' passes.

    Attributes
    ----------
    estimators_ : list
        The kept members, fitted.
    selected_ : ndarray of shape (n_estimators,)
        Which members were kept.
    error_correlations_ : ndarray of shape (n_estimators, n_estimators)
        The correlations of all members' held-out errors; NaN if no row was held out.
    plural_correlations_ : ndarray of shape (n_estimators,)
        The share of each member's error variance that all the others explain, before
        any was dropped; NaN if no row was held out.
    threshold_ : float
        The threshold that was used.
    weights_ : ndarray of shape (n_kept,)
        The kept members' weights of least held-out Brier score, which sum to 1.
    sampling_ : str
        The sampling that was used.
    classes_ : ndarray
        The sorted labels, or the label columns' positions if multilabel.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray
        Their names, if they had any.
    columns_ : DataFrame
        How each column was read.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dask_wnn import ReorderingEnsembleClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = ReorderingEnsembleClassifier(n_estimators=3, random_state=0)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    >>> model.set_params(combiner="vote").predict(X[:10:2])
    array([0, 2, 4, 6, 8])
    """

    _fit: EnsembleFit | None
    _rules = (
        COMMON_RULES
        | _COMBINER
        | {
            "estimator": Rule(
                _are_classifiers,
                "None, a classifier with predict_proba, or a list of them",
            ),
            "n_estimators": NONE | COUNT,
            "sampling": one_of("auto", "reorder", "partition"),
            "threshold": one_of("auto", None)
            | number(lambda v: 0 <= v <= 1, "in [0, 1]"),
            "validation_fraction": AUTO | SHARE,
            "refit": AUTO | FLAG,
        }
    )

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int | None = None,
        *,
        sampling: str = "auto",
        threshold: float | str | None = "auto",
        combiner: str = "mean",
        validation_fraction: float | str = "auto",
        refit: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.sampling = sampling
        self.threshold = threshold
        self.combiner = combiner
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.n_jobs = n_jobs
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
        """Train the members, and drop the redundant ones.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows that the members can read, in memory or lazy.
        y : array of shape (n_samples,) or (n_samples, n_labels)
            Their classes. Only networks learn multilabel targets.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights, for training and for selection.
        X_val : table, optional
            Rows to select on, in place of a held-out part of ``X``. Networks also
            validate on them.
        y_val : array, optional
            The classes of ``X_val``.
        groups : array of shape (n_samples,), optional
            A label for each row, such as its customer. Rows of one group are held out
            together, so that the members are chosen to suit new groups.

        Returns
        -------
        self
            The fitted estimator. After an error it is as it was before.
        """
        given = X, y, sample_weight, X_val, y_val, groups
        with (
            executor_for(*given, n_jobs=self.n_jobs) as executor,
            listening(self, X, y, sample_weight, X_val, y_val) as listeners,
        ):
            params, data = self._prepare(executor, X, y, sample_weight, None, groups)
            y_val = y_val if y_val is None else order_targets(y_val, params.task.names)
            validation = pair_validation(data, X_val, y_val)
            self._fit = fitting.fit(params, data, validation, listeners)
        return self

    @available_if(_members_learn_online)
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Let each kept member learn more rows. None is dropped or weighed anew.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            New rows, in memory or lazy.
        y : array of shape (n_samples,) or (n_samples, n_labels)
            Their classes.
        classes : array, optional
            Classes to make room for. Only networks can add one after the first call.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights.

        Returns
        -------
        self
            The updated estimator. After an error it is as it was before.
        """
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
        previous: EnsembleFit | None,
        groups: Any = None,
    ) -> tuple[EnsembleParams, Dataset]:
        """Check and freeze the parameters, and pair the data."""
        known = None if previous is None else previous.model.target
        task, y = match_targets(Classification(), y, known)
        data = self._pair(executor, X, y, weights, previous is not None, groups)
        values = (getattr(self, name) for name in EnsembleParams._fields[1:])
        return EnsembleParams._make([task, *values]), data

    @property
    def _encoder(self) -> Encoder | None:
        """The encoder of a network that has seen every column, if there is one."""
        encoders = (model.encoder for model in self._model.models if model)
        layout = self._schema.layout
        return next((each for each in encoders if each.schema.layout == layout), None)

    @property
    def _reads_tables(self) -> bool:
        """Whether rows may come as a ``Table``; other libraries need them raw."""
        return all(map(is_network, _current_members(self)))

    def _predictor(self, method: str) -> Callable:
        check_parameters(self, _COMBINER)
        return partial(self._model.predict, method=method, combiner=self.combiner)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator.

        Parameters
        ----------
        **params
            Nested ones, ``estimator__…``, need a single ``estimator``.

        Returns
        -------
        self
            The estimator.
        """
        nested = any(name.startswith("estimator__") for name in params)
        if nested and not hasattr(params.get("estimator", self.estimator), "fit"):
            raise ValueError(
                "Parameters named estimator__… need one estimator to belong to; "
                "pass estimator=WNNClassifier()."
            )
        return super().set_params(**params)

    @property
    def estimators_(self) -> list:
        return [copy.copy(m) if is_network(m) else m for m in self._model.members]

    @property
    def selected_(self) -> np.ndarray:
        return self._fitted.selection.selected.copy()

    @property
    def error_correlations_(self) -> np.ndarray:
        return self._fitted.selection.correlations.copy()

    @property
    def plural_correlations_(self) -> np.ndarray:
        correlations = self.error_correlations_
        if np.isnan(correlations).any():
            return np.full(len(correlations), np.nan)
        return plural_correlations(correlations)

    @property
    def threshold_(self) -> float:
        return self._fitted.selection.threshold

    @property
    def weights_(self) -> np.ndarray:
        return self._model.weights.copy()

    @property
    def sampling_(self) -> str:
        return self._fitted.sampling

    def _pack_fit(self) -> dict:
        model, selection, *rest = self._fitted
        values = model.schema, model.target, model.members, *selection, *rest
        return pack_ensemble(StoredEnsemble._make(values))

    def _unpack_fit(self, state: dict) -> EnsembleFit:
        s = unpack_ensemble(state)
        return EnsembleFit(
            Committee(s.schema, s.target, s.members, s.weights),
            Selection(s.selected, s.correlations, s.threshold, s.weights),
            s.sampling,
            s.seed,
            s.n_rows,
        )

    def __sklearn_tags__(self) -> Tags:
        tags, members = super().__sklearn_tags__(), prototypes(self.estimator)
        for name in "allow_nan", "sparse":
            setattr(tags.input_tags, name, all(_takes(m, name) for m in members))
        tags.classifier_tags.multi_label = all(map(is_network, members))
        return tags
