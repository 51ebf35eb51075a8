"""The learner: test, then train, over a sliding window."""

import copy
import os
import threading
from functools import partial
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from .._data.containers import as_features, to_external
from .._data.partitions import is_lazy
from .._estimators.online import (
    ONE_PIECE,
    answer,
    is_native,
    is_network,
    quantile_levels,
)
from .._estimators.validation import (
    AUTO,
    COUNT,
    NONE,
    check_parameters,
    instance,
    number,
)
from .._model.metrics import (
    CLASS_METRICS,
    ERROR_METRICS,
    QUANTILE_METRICS,
    merge_tallies,
)
from .._model.online_state import DriftState
from .._storable import Storable
from ..persistence import dumps
from .checkpoint import CheckpointWriter, resume
from .defaults import DISSENT, DOUBTED_ROWS
from .estimators import (
    classifies,
    in_known_order,
    is_fitted,
    read_features,
    require_learnable,
    snapshot,
)
from .prequential import StepConfig, StepResult, prequential_step
from .results import BatchResult, History, Metrics, logger
from .scoring import Scorer
from .served import Served, split_ids
from .state import LearnerState, pack_state, unpack_state
from .window import Window, WindowPolicy

_ANSWERS = {"predict": "predictions", "predict_proba": "probabilities"}
_RULES = {
    "window": AUTO | number(lambda value: value >= 2, "of at least 2", whole=True),
    "passes": COUNT,
    "max_rows": NONE | COUNT,
    "max_history": number(lambda value: value >= 0, "of at least 0", whole=True),
    "checkpoint": NONE | instance(str | os.PathLike, "a file's path"),
    "checkpoint_every": COUNT,
    "id_column": NONE | instance(str | int, "a column's name"),
}


class SlidingWindowLearner(Storable):
    """Score each batch of a stream, then train on it and the batches before it.

    An update succeeds whole or changes nothing, and other threads may call
    :meth:`predict` while it runs.

    Parameters
    ----------
    estimator : estimator with ``partial_fit``
        The model to start from, fitted or not. It is copied, and never changed.
    window : int or "auto", default "auto"
        Batches in the window, counting the next one to be scored: an update
        trains on the latest ``window - 1``. The paper's setting is 2. With "auto"
        it trains on the batch and on a sample of the last few thousand rows, in
        which recent ones are the most frequent.
    classes : array, optional
        All the classes. Other libraries' classifiers need them.
    passes : int, default 1
        Calls of ``partial_fit`` on each window.
    max_rows : int, optional
        The oldest rows leave a window that has more. The newest batch is always
        learned whole.
    max_history : int, default 1000
        The batches that ``history_`` goes back.
    checkpoint : str or path, optional
        A file to save the learner in, which may be any URL that fsspec knows. If it
        exists, the learner resumes from it.
    checkpoint_every : int, default 100
        Batches between two checkpoints.
    pos_label : class, optional
        The class whose sensitivity, specificity and AUC are reported. By default it
        is the second of two, and more are averaged.
    id_column : str, optional
        A column that names each row, and is no feature. A row that :meth:`predict`
        has served under its id is scored by that prediction when its label comes.

    Attributes
    ----------
    estimator_ : estimator
        A copy of the current model, which later updates do not change.
    metrics_ : mapping
        The metrics over every row scored so far.
    history_ : DataFrame
        For each recent batch: ``n_rows``, ``drift``, its metrics, and the
        cumulative ones.
    n_batches_ : int
        The batches learned.
    n_rows_ : int
        The rows in them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dask_wnn import SlidingWindowLearner, WNNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> learner = SlidingWindowLearner(WNNClassifier(random_state=0))
    >>> for start in range(0, len(X), 50):
    ...     result = learner.update(X[start : start + 50], y[start : start + 50])
    >>> result.n_rows, result.cumulative["accuracy"] > 0.85
    (47, True)
    """

    _fit: LearnerState

    def __init__(
        self,
        estimator: Any,
        window: int | str = "auto",
        classes: Any = None,
        *,
        passes: int = 1,
        max_rows: int | None = None,
        max_history: int = 1000,
        checkpoint: str | os.PathLike | None = None,
        checkpoint_every: int = 100,
        pos_label: Any = None,
        id_column: str | int | None = None,
    ) -> None:
        self.estimator = snapshot(estimator)
        self.window = window
        self.classes = None if classes is None else np.array(classes)
        self.passes = passes
        self.max_rows = max_rows
        self.max_history = max_history
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.pos_label = pos_label
        self.id_column = id_column
        check_parameters(self, _RULES)
        require_learnable(estimator, classes)
        for name in ("classes", "pos_label"):
            if getattr(self, name) is not None and not classifies(estimator):
                kind = type(estimator).__name__
                raise ValueError(f"{name} is for classifiers, and {kind} is not one.")
        if classes is not None and pos_label not in [None, *classes]:
            raise ValueError(f"pos_label={pos_label!r} is not among the classes.")
        self._fit = self._unlearned()
        if checkpoint is not None:
            dumps(self)  # Refuses what could never be saved.
            self._fit = resume(self) or self._fit
        self._open(checkpoint)

    def _unlearned(self) -> LearnerState:
        start, history = snapshot(self.estimator), History([], 0)
        return LearnerState(
            start, is_fitted(start), Window(), DriftState(), None, history
        )

    def _open(self, source: Any = None) -> None:
        """Set what is not stored. ``source`` is the checkpoint that has this state."""
        self._lock, self._served = threading.RLock(), Served()
        self._classifies = classifies(self.estimator)
        self._levels = quantile_levels(self.estimator)
        errors = QUANTILE_METRICS if self._levels else ERROR_METRICS
        self._names = CLASS_METRICS if self._classifies else errors
        self._writer = CheckpointWriter(source, self._fit.n_batches)
        self._defers_checkpoints = False
        self._n_dissenting = 0

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> BatchResult:
        """Score a batch with the current model, then train on the window.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            In memory or lazy. Named columns may come in any order.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights, for both the training and the metrics.

        Returns
        -------
        BatchResult
            The predictions and metrics. An empty batch changes nothing.
        """
        X, ids = self._split_ids(X)
        with self._lock:
            old, step = self._step_or_restart(X, y, sample_weight, ids)
            n_rows, drift = step.n_rows, step.drift
            tally = merge_tallies(old.tally, step.scores.tally)
            values, totals = step.scores.values, tally and tally.values()
            unknown = (nan,) * len(self._names)
            values, totals = values or unknown, totals or unknown
            if n_rows:
                entry = n_rows, drift.alarm, *values, *totals
                self._advance(
                    LearnerState(
                        step.estimator,
                        True,
                        step.window,
                        drift,
                        tally,
                        old.history.add(entry, self.max_history),
                        old.n_batches + 1,
                        old.n_rows + n_rows,
                        old.revision,
                        step.backlog,
                    )
                )
        if drift.alarm:
            message = "Drift at batch %d: the errors have risen over the last %d rows."
            logger.warning(message, old.n_batches, drift.age)
        if ids:
            self._served.forget(ids)
        metrics = Metrics(self._names, values), Metrics(self._names, totals)
        return BatchResult(
            old.n_batches, n_rows, *step.answers[:3], *metrics, drift.alarm
        )

    def _split_ids(self, X: Any) -> tuple[Any, list | None]:
        return (X, None) if self.id_column is None else split_ids(X, self.id_column)

    def _step_or_restart(self, *batch: Any) -> tuple[LearnerState, StepResult]:
        """Give the state that a batch is learned from, and what came of it.

        A stream's first rows set its columns and its type of label. If many more are
        refused for differing from them, it is the first rows that were odd.
        """
        old = self._fit
        try:
            step = self._step(old, *batch)
        except (ValueError, TypeError) as refusal:
            if not 0 < old.n_rows <= DOUBTED_ROWS or is_fitted(self.estimator):
                raise
            old = self._unlearned()._replace(
                history=old.history,
                n_batches=old.n_batches,
                n_rows=old.n_rows,
                revision=old.revision,
            )
            try:
                step = self._step(old, *batch)
            except ValueError, TypeError:
                raise refusal from None
            self._n_dissenting += step.n_rows
            if self._n_dissenting < DISSENT * old.n_rows:
                raise
            message = "The model starts again, without the first %d row(s): %s"
            logger.warning(message, old.n_rows, refusal)
        self._n_dissenting = 0
        return old, step

    def _step(
        self, old: LearnerState, X: Any, y: Any, weights: Any, ids: list | None
    ) -> StepResult:
        if y is None:
            raise ValueError("A batch needs its targets, but y is None.")
        config = StepConfig(
            WindowPolicy(self.window, self.max_rows),
            Scorer(self._classifies, self.pos_label, self._levels),
            self.passes,
            self.classes,
        )
        recall = partial(self._served.recall, ids) if ids else None
        return prequential_step(config, old, X, y, weights, recall)

    def _dry_run(self, X: Any, y: Any, weights: Any = None) -> None:
        """Raise what ``update`` would raise of a batch, and change nothing."""
        X, ids = self._split_ids(X)
        tally = self._step(self._fit, X, y, weights, ids).scores.tally
        merge_tallies(self._fit.tally, tally)

    def _advance(self, state: LearnerState) -> None:
        path, writer = self.checkpoint, self._writer
        if path is not None:
            writer.verify(path, self._fit, state, self._with)
            if self._is_due(state) and not self._defers_checkpoints:
                state = writer.write(path, state, self._with)
        self._fit = state

    def predict(self, X: Any) -> Any:
        """Predict with the current model, without waiting for a running update.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Named columns may come in any order.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs)
            What the estimator's ``predict`` gives.
        """
        return self._predict(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each of ``estimator_.classes_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Named columns may come in any order.

        Returns
        -------
        array of shape (n_samples, n_classes)
            What the estimator's ``predict_proba`` gives.
        """
        return self._predict(X, "predict_proba")

    def _predict(self, X: Any, method: str) -> Any:
        estimator, (X, ids) = self._current(), self._split_ids(X)
        predict, wanted = getattr(estimator, method), _ANSWERS[method]
        if is_lazy(X):
            return predict(in_known_order(estimator, X))
        X = as_features(X)
        if ids:
            X = read_features(estimator, X, grow=False)
            answers = Scorer(self._classifies).predict(estimator, X)
            self._served.add(ids, answers)
            return getattr(answers, wanted)
        if is_network(estimator) and 0 < len(X) <= ONE_PIECE:
            return answer(estimator, read_features(estimator, X, grow=False), wanted)
        X = X if is_native(estimator) else to_external(X)
        return predict(in_known_order(estimator, X))

    def write_checkpoint(self) -> None:
        """Write the checkpoint now, if there is one and it is out of date."""
        with self._lock:
            if self.checkpoint is not None and self._has_unsaved_batches:
                self._fit = self._writer.write(self.checkpoint, self._fit, self._with)

    @property
    def _has_unsaved_batches(self) -> bool:
        return self._writer.is_behind(self.checkpoint, self._fit.n_batches)

    @property
    def _is_checkpoint_due(self) -> bool:
        return self.checkpoint is not None and self._is_due(self._fit)

    def _is_due(self, state: LearnerState) -> bool:
        return self._writer.is_due(state.n_batches, self.checkpoint_every)

    def _update_unsaved(self, *batch: Any) -> BatchResult:
        """Leave writing to the caller, who can tell its failure from a bad batch."""
        with self._lock:
            self._defers_checkpoints = True
            try:
                return self.update(*batch)
            finally:
                self._defers_checkpoints = False

    def _with(self, state: LearnerState) -> SlidingWindowLearner:
        twin = copy.copy(self)
        twin._fit = state
        return twin

    @property
    def estimator_(self) -> Any:
        return snapshot(self._current())

    def _current(self) -> Any:
        state = self._fit
        if not state.is_trained:
            raise NotFittedError("This learner has no model yet; call update first.")
        return state.estimator

    @property
    def metrics_(self) -> Metrics:
        tally = self._fit.tally
        values = (nan,) * len(self._names) if tally is None else tally.values()
        return Metrics(self._names, values)

    @property
    def history_(self) -> pd.DataFrame:
        state, names = self._fit, self._names
        entries, stop = state.history.latest(self.max_history), state.n_batches
        index = pd.RangeIndex(stop - len(entries), stop, name="batch")
        columns = ["n_rows", "drift", *names, *(f"cumulative_{n}" for n in names)]
        history = pd.DataFrame(entries, index, columns, float)
        alarms = history.pop("drift").astype(bool)
        return history.astype({"n_rows": int}).assign(drift=alarms)

    @property
    def n_batches_(self) -> int:
        return self._fit.n_batches

    @property
    def n_rows_(self) -> int:
        return self._fit.n_rows

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.estimator!r}, window={self.window!r})"

    def _pack_fit(self) -> dict:
        return pack_state(self._fit, self.max_history)

    def _unpack_fit(self, state: dict) -> LearnerState:
        return unpack_state(state)

    def __copy__(self) -> SlidingWindowLearner:
        twin = super().__copy__()
        twin._writer = copy.copy(self._writer)  # Each must notice the other's writes.
        return twin

    def __getstate__(self) -> dict:
        state = super().__getstate__()
        parameters = {k: v for k, v in state["parameters"].items() if k[0] != "_"}
        return state | {"parameters": parameters}

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        self._open()
