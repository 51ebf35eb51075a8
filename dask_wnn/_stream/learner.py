"""The learner: test, then train, over a sliding window."""

import copy
import os
import threading
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError

from .._data.containers import as_features
from .._data.partitions import is_lazy
from .._model.metrics import CLASS_METRICS, ERROR_METRICS, merge_tallies
from .._storable import Storable
from ..persistence import save
from .prequential import Teacher
from .results import BatchResult, History, Metrics
from .starting import check_learner, classifies, is_fitted, resume, snapshot
from .state import Progress, pack_progress, unpack_progress
from .window import (
    Slider,
    Window,
    in_known_order,
)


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
        it trains on the batch and on a sample of about the last thousand rows, in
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
        A file to save the learner in. If it exists, the learner resumes from it.
    checkpoint_every : int, default 100
        Batches between two checkpoints.

    Attributes
    ----------
    estimator_ : estimator
        A copy of the current model, which later updates do not change.
    metrics_ : mapping
        The metrics over every row scored so far.
    history_ : DataFrame
        For each recent batch: ``n_rows``, its metrics, and the cumulative ones.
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

    _fit: Progress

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
    ) -> None:
        self.estimator = snapshot(estimator)
        self.window = window
        self.classes = None if classes is None else np.array(classes)
        self.passes = passes
        self.max_rows = max_rows
        self.max_history = max_history
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        check_learner(self)
        self._fit = resume(self) or Progress(
            snapshot(estimator),
            is_fitted(estimator),
            Window(),
            None,
            History([], 0),
            0,
            0,
        )
        self._open()

    def _open(self) -> None:
        """Set what is not stored."""
        self._lock = threading.RLock()
        self._n_saved = self._fit.n_batches
        self._classifies = classifies(self.estimator)
        self._names = CLASS_METRICS if self._classifies else ERROR_METRICS

    def update(self, X: Any, y: Any) -> BatchResult:
        """Score a batch with the current model, then train on the window.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            In memory or lazy. Named columns may come in any order.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            The targets.

        Returns
        -------
        BatchResult
            The predictions and metrics. An empty batch changes nothing.
        """
        if y is None:
            raise ValueError("A batch needs its targets, but y is None.")
        with self._lock:
            old = self._fit
            slider = Slider(self.window, self.max_rows)
            teacher = Teacher(slider, self.passes, self.classes, self._classifies)
            n_rows, scored, estimator, window = teacher.teach(old, X, y)
            tally = merge_tallies(old.tally, scored.tally)
            metrics, cumulative = self._metrics(scored.values), self._totals(tally)
            if n_rows:
                entry = n_rows, *metrics._values.values(), *cumulative._values.values()
                history = old.history.add(entry, self.max_history)
                counts = old.n_batches + 1, old.n_rows + n_rows
                new = Progress(estimator, True, window, tally, history, *counts)
                if new.n_batches % self.checkpoint_every == 0:
                    self._write(new)
                self._fit = new
        return BatchResult(old.n_batches, n_rows, *scored[2:], metrics, cumulative)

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
        return self._respond(X, "predict")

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
        return self._respond(X, "predict_proba")

    def _respond(self, X: Any, method: str) -> Any:
        estimator = self._current()
        X = in_known_order(
            estimator, X if is_lazy(X) or issparse(X) else as_features(X)
        )
        return getattr(estimator, method)(X)

    def write_checkpoint(self) -> None:
        """Write the checkpoint now, if there is one and it is out of date."""
        with self._lock:
            if self._has_unsaved_batches:
                self._write(self._fit)

    @property
    def _has_unsaved_batches(self) -> bool:
        return self.checkpoint is not None and self._n_saved < self._fit.n_batches

    def _write(self, progress: Progress) -> None:
        if self.checkpoint is not None:
            twin = copy.copy(self)
            twin._fit = progress
            save(twin, self.checkpoint)
            self._n_saved = progress.n_batches

    def _metrics(self, values: tuple[float, ...] | None) -> Metrics:
        return Metrics(self._names, values or (nan,) * len(self._names))

    def _totals(self, tally: Any) -> Metrics:
        return self._metrics(None if tally is None else tally.values())

    @property
    def estimator_(self) -> Any:
        return snapshot(self._current())

    def _current(self) -> Any:
        progress = self._fit
        if not progress.is_trained:
            raise NotFittedError("This learner has no model yet; call update first.")
        return progress.estimator

    @property
    def metrics_(self) -> Metrics:
        return self._totals(self._fit.tally)

    @property
    def history_(self) -> pd.DataFrame:
        progress = self._fit
        entries = progress.history.latest(self.max_history)
        stop = progress.n_batches
        index = pd.RangeIndex(stop - len(entries), stop, name="batch")
        columns = ["n_rows", *self._names, *(f"cumulative_{n}" for n in self._names)]
        return pd.DataFrame(entries, index, columns, float).astype({"n_rows": int})

    @property
    def n_batches_(self) -> int:
        return self._fit.n_batches

    @property
    def n_rows_(self) -> int:
        return self._fit.n_rows

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.estimator!r}, window={self.window!r})"

    def _pack_fit(self) -> dict:
        return pack_progress(self._fit, self.max_history)

    def _unpack_fit(self, state: dict) -> Progress:
        return unpack_progress(state)

    def __getstate__(self) -> dict:
        state = super().__getstate__()
        parameters = {k: v for k, v in state["parameters"].items() if k[0] != "_"}
        return state | {"parameters": parameters}

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        self._open()
