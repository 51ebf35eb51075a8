"""Score one batch and train on its window, without changing any state."""

from collections.abc import Sized
from math import inf
from typing import Any, NamedTuple

import dask
import numpy as np

from .._data.partitions import empty_like, is_lazy
from .scoring import Scored, score, score_lazily
from .starting import snapshot
from .state import Progress
from .window import (
    Slider,
    Window,
    in_known_order,
    join,
    pair_rows,
    read_rows,
    reads_tables,
)


class Lesson(NamedTuple):
    """What came of a batch: its size and scores, and the next model and window."""

    n_rows: int = 0
    scored: Scored = Scored()
    estimator: Any = None
    window: Window = Window()


class Teacher(NamedTuple):
    """The parameters of a learner that decide what comes of a batch."""

    slider: Slider
    passes: int
    classes: np.ndarray | None
    classifies: bool

    def teach(self, old: Progress, X: Any, y: Any) -> Lesson:
        """Score a batch, in memory or lazy, and train a copy of the model."""
        if not (is_lazy(X) or is_lazy(y)):
            return self._learn(old, X, y)
        if reads_tables(old.estimator):
            return self._learn_lazily(old, X, y)
        return self._learn(old, *dask.compute(X, y))

    def _train(self, estimator: Any, *runs: tuple) -> Any:
        estimator = snapshot(estimator)
        extra = {} if self.classes is None else {"classes": self.classes}
        for _ in range(self.passes):
            for X, y in runs:
                estimator.partial_fit(X, y, **extra)
        return estimator

    def _learn(self, old: Progress, X: Any, y: Any) -> Lesson:
        if isinstance(y, Sized) and not len(y) and np.shape(X)[:1] == (0,):
            return Lesson()
        rows, scored = pair_rows(X, y), Scored()
        n_new, n_columns = rows.X.shape
        if old.is_trained:
            rows = read_rows(old.estimator, rows)
            scored = score(old.estimator, self.classifies, rows)
        slider = self.slider
        window = slider.review(old.window, scored.values, self.classifies, n_new)
        reach = slider.reach(n_new, n_columns)
        if not reach:
            return Lesson(n_new, scored, self._train(old.estimator, rows), Window())
        if window.rows is not None:
            rows = join(window.rows, rows)
        places = slider.choose(len(rows.y) - n_new, n_new, old.n_batches)
        estimator = self._train(old.estimator, rows.take(places))
        if window.rows is None:  # Still the producer's memory, perhaps unparsed.
            rows = read_rows(estimator, rows).take(np.arange(n_new))
        return Lesson(
            n_new, scored, estimator, slider.slide(window, rows, n_new, reach)
        )

    def _learn_lazily(self, old: Progress, X: Any, y: Any) -> Lesson:
        X, y = dask.persist(in_known_order(old.estimator, X), y, traverse=False)
        slider, window = self.slider, old.window
        reach = slider.reach(inf, np.shape(empty_like(X) if is_lazy(X) else X)[-1])
        model = old.estimator if old.is_trained else None
        scored, survey = score_lazily(model, self.classifies, X, y, reach)
        if not survey.n_rows:
            return Lesson()
        window = slider.review(window, scored.values, self.classifies, survey.n_rows)
        past = []
        if window.rows is not None:
            n_kept = len(window.rows.y)
            places = slider.choose(n_kept, survey.n_rows, old.n_batches, False)
            past = [window.rows.take(places)] if len(places) else []
        estimator = self._train(old.estimator, *past, (X, y))
        if survey.latest is not None:
            rows = read_rows(estimator, survey.latest)
            rows = join(window.rows, rows) if window.rows else rows
            window = slider.slide(window, rows, survey.n_rows, reach)
        return Lesson(survey.n_rows, scored, estimator, window)
