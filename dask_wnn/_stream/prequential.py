"""Score one batch and train on its window, without changing any state."""

from collections.abc import Callable, Sized
from dataclasses import replace
from functools import reduce
from math import inf
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._data.containers import Table, as_floats, to_external
from .._data.dataset import Block, Dataset, executor_for, make_block
from .._data.labels import respell
from .._data.partitions import empty_like, is_lazy, persist_together
from .._estimators.online import encoder_of, is_native, is_network, learn
from .._model.metrics import merge_tallies
from .._model.objectives import order_targets
from .._model.online_state import DriftState
from .._online.drift import detect
from .._online.update import ReplayInfo
from .defaults import DETECTOR_ROWS, SMALL_BATCH
from .estimators import in_known_order, read_features, snapshot
from .scoring import Answers, Scorer, Scores
from .state import Backlog, LearnerState
from .window import Window, WindowPolicy, join_blocks, latest_rows


class StepConfig(NamedTuple):
    """The parameters of a learner that decide what comes of a batch."""

    policy: WindowPolicy
    scorer: Scorer
    passes: int
    classes: np.ndarray | None


class StepResult(NamedTuple):
    """What came of a batch: its size and scores, and the next model and window."""

    n_rows: int = 0
    answers: Answers = Answers()
    scores: Scores = Scores()
    drift: DriftState = DriftState()
    estimator: Any = None
    window: Window = Window()
    backlog: Backlog = Backlog()


def prequential_step(
    config: StepConfig,
    old: LearnerState,
    X: Any,
    y: Any,
    weights: Any,
    recall: Callable[[Answers], Answers] | None = None,
) -> StepResult:
    """Score a batch, in memory or lazy, and train a copy of the model.

    ``recall`` puts the predictions that were served in place of the current ones.
    """
    if old.is_trained and is_native(old.estimator):
        y = order_targets(y, encoder_of(old.estimator).target.names)
    if is_lazy(X) or is_lazy(y) or is_lazy(weights):
        if is_native(old.estimator):
            return _step_lazily(config, old, X, y, weights)
        import dask

        X, y, weights = dask.compute(X, y, weights, traverse=False)
    if isinstance(y, Sized) and not len(y) and np.shape(X)[:1] == (0,):
        return StepResult()
    block = make_block(X, y, weights)
    if config.scorer.classifies and block.y.dtype.kind in "OU":
        spelled = respell(block.y, _named_classes(config, old))
        block, y = (
            (block, y) if spelled is block.y else (replace(block, y=spelled), spelled)
        )
    if not old.is_trained:
        return _start(config, old.estimator, block, y)

    block, n_rows = _read(config, old.estimator, block), len(block.y)
    answers = config.scorer.predict(old.estimator, block.X)
    scores = config.scorer.score(answers, block)
    counted = _drop_zero_weight(block)
    drift, backlog = _detect_in_memory(config, old, counted, scores)
    if recall is not None:  # The detector has judged the model that is being trained.
        scores = config.scorer.score(answers := recall(answers), block)
    estimator, window = _train_on_window(config, old, counted, drift)
    return StepResult(n_rows, answers, scores, drift, estimator, window, backlog)


def _named_classes(config: StepConfig, old: LearnerState) -> list:
    """List the labels that the model has, or that parameters have given it."""
    if old.is_trained:
        named = old.estimator.classes_.tolist()
    else:
        named = [] if config.classes is None else config.classes.tolist()
    weights = getattr(old.estimator, "class_weight", None)
    return [
        config.scorer.pos_label,
        *(weights if type(weights) is dict else ()),
        *named,
    ]


def _detect(config: StepConfig, old: LearnerState, scores: Scores) -> DriftState:
    scale = float(config.scorer.classifies)
    if old.is_trained and not scale and is_native(old.estimator):
        scale = fmean(encoder_of(old.estimator).target.scale.tolist())  # type: ignore[union-attr]
    return detect(old.drift, scores.errors, scale)


def _detect_in_memory(
    config: StepConfig, old: LearnerState, block: Block, scores: Scores
) -> tuple[DriftState, Backlog]:
    """Gather small batches, and judge them by the model from before the first."""
    (n_waiting, judge), kept = old.backlog, old.window.rows
    if config.policy.length == "auto" and kept is not None:
        if len(block.y) < min(SMALL_BATCH, DETECTOR_ROWS - n_waiting):
            judge = judge if n_waiting else old.estimator
            backlog = Backlog(n_waiting + len(block.y), judge)
            return old.drift._replace(alarm=False), backlog
        if n_waiting:
            block = join_blocks(latest_rows(kept, n_waiting), block)
            scores = config.scorer.score(config.scorer.predict(judge, block.X), block)
    return _detect(config, old, scores), Backlog()


def _start(config: StepConfig, estimator: Any, block: Block, y: Any) -> StepResult:
    """Learn a first batch as it came, since it shows the columns and their names."""
    if block.weights is not None and not block.weights.any():
        return StepResult()
    is_ours = is_native(estimator)
    X = block.X if is_ours else to_external(block.X)
    batch = X, y if is_ours else np.asarray(block.y), block.weights
    estimator = _partial_fit(config, estimator, batch)
    rows = _drop_zero_weight(_read(config, estimator, block))
    window = _keep(config.policy, Window(), rows, len(rows.y))
    return StepResult(len(block.y), estimator=estimator, window=window)


def _read(config: StepConfig, estimator: Any, block: Block) -> Block:
    y = np.asarray(block.y)
    if y.dtype == object and not config.scorer.classifies:
        y = as_floats(y, "y")  # Such as decimals, which could not be stored.
    return Block(read_features(estimator, block.X), y, block.weights)


def _drop_zero_weight(block: Block) -> Block:
    """Leave out the rows of no weight."""
    is_whole = block.weights is None or block.weights.all()
    return block if is_whole else block.take(np.flatnonzero(block.weights))  # type: ignore[arg-type]


def _count_cells(X: Any) -> float:
    """Count the values that a row holds, on average."""
    if not isinstance(X, Table):
        return X.nnz / X.shape[0] if issparse(X) else X.shape[1]
    n_bagged = 0 if X.bag is None else X.bag.nnz / len(X)
    return X.numbers.shape[1] + X.keys.shape[1] + n_bagged


def _keep(policy: WindowPolicy, window: Window, rows: Block, n_new: int) -> Window:
    """Slide a window over more rows."""
    if not (reach := policy.reach(n_new, _count_cells(rows.X))):
        return Window()
    return policy.slide(window, window.followed_by(rows), n_new, reach)


def _drop_stale(
    policy: WindowPolicy, window: Window, drift: DriftState, n: int
) -> Window:
    """Drop from an automatic window the rows from before a drift."""
    is_stale = drift.alarm and policy.length == "auto"
    return window.since(drift.age - n) if is_stale else window


def _train_on_window(
    config: StepConfig, old: LearnerState, block: Block, drift: DriftState
) -> tuple[Any, Window]:
    policy, n_new = config.policy, len(block.y)
    if not n_new:
        return old.estimator, old.window
    window, chosen, visits = _drop_stale(policy, old.window, drift, n_new), block, None
    if reach := policy.reach(n_new, _count_cells(block.X)):
        rows = window.followed_by(block)
        places, visits = policy.choose(len(rows.y) - n_new, n_new, old.n_batches)
        chosen = rows.take(places)
        window = policy.slide(window, rows, n_new, reach)
    estimator = old.estimator
    if not is_network(estimator):
        chosen = chosen if visits is None else chosen.take(visits)
        batch = chosen.X, chosen.y, chosen.weights
        return _partial_fit(config, estimator, batch), window
    # A window of whole batches is plain ``partial_fit``, but a band of quantiles can
    # be calibrated only on rows that are new.
    knows_new_rows = policy.length == "auto" or config.scorer.levels
    replay = ReplayInfo(n_new, drift, visits) if knows_new_rows else None
    for _ in range(config.passes):
        estimator = learn(estimator, chosen, config.classes, replay)
        replay = replay and ReplayInfo(0, drift._replace(alarm=False), visits)
    return estimator, window


def _partial_fit(config: StepConfig, estimator: Any, *batches: tuple) -> Any:
    """Give a copy that has learned each (X, y, weights), ``passes`` times over."""
    estimator = snapshot(estimator)
    extra = {} if config.classes is None else {"classes": config.classes}
    for X, y, weights in batches * config.passes:
        weighing = {} if weights is None else {"sample_weight": weights}
        estimator.partial_fit(X, y, **extra, **weighing)
    return estimator


class _BatchSummary(NamedTuple):
    """What one pass over a lazy batch finds: its size, scores and last rows."""

    n_rows: int
    scores: Scores
    latest: Block | None
    limit: float


def _summarise_block(
    block: Block, config: StepConfig, estimator: Any, limit: float, scores_it: bool
) -> _BatchSummary:
    n_rows, scores = len(block.y), Scores()
    if not n_rows or estimator is None:
        return _BatchSummary(n_rows, scores, None, limit)
    block = _read(config, estimator, block)
    if scores_it:
        scores = config.scorer.score(config.scorer.predict(estimator, block.X), block)
    block = _drop_zero_weight(block)
    places = np.arange(len(block.y) - min(limit, len(block.y)), len(block.y))
    return _BatchSummary(n_rows, scores, block.take(places) if limit else None, limit)


def _merge_summaries(*summaries: _BatchSummary) -> _BatchSummary:
    sizes, scores, ends, (limit, *_) = zip(*summaries, strict=True)
    tally = reduce(merge_tallies, (each.tally for each in scores))
    errors = [chunk for each in scores for chunk in each.errors]
    blocks = [block for block in ends if block is not None]
    latest = latest_rows(join_blocks(*blocks), limit) if blocks else None
    return _BatchSummary(sum(sizes), Scores(tally, None, errors), latest, limit)


def _step_lazily(
    config: StepConfig, old: LearnerState, X: Any, y: Any, weights: Any
) -> StepResult:
    """Score and learn a batch where it lies, and fetch only the window's rows."""
    batch = persist_together(in_known_order(old.estimator, X), y, weights)
    X = batch[0]
    policy = config.policy
    model = old.estimator if old.is_trained else None
    reach = policy.reach(inf, np.shape(empty_like(X) if is_lazy(X) else X)[-1])

    def summarise(estimator: Any, scores_it: bool) -> _BatchSummary:
        with executor_for(*batch, n_jobs=1) as executor:
            return Dataset(executor, *batch).reduce(
                _summarise_block, _merge_summaries, config, estimator, reach, scores_it
            )

    answers = Answers() if model is None else Answers(model.predict(X))
    n_rows, scores, latest, _ = summarise(model, True)
    if not n_rows:
        return StepResult()
    if model is not None and config.scorer.classifies:
        answers = Answers(answers[0], model.predict_proba(X), model.classes_.copy())
    scores = scores._replace(values=scores.tally and scores.tally.values())
    drift = _detect(config, old, scores)
    window, past = _drop_stale(policy, old.window, drift, n_rows), []
    if window.rows is not None:
        places = policy.choose_kept(len(window.rows.y), n_rows, old.n_batches)
        kept = window.rows.take(places)
        past = [(kept.X, kept.y, kept.weights)] if len(places) else []
    estimator = _partial_fit(config, old.estimator, *past, tuple(batch))
    schema = encoder_of(estimator).schema
    if reach and (model is None or encoder_of(model).schema != schema):
        latest = summarise(estimator, False).latest  # Only now can it be read.
    if latest is not None and len(latest.y):
        window = _keep(policy, window, replace(latest, X=schema.read(latest.X)), n_rows)
    return StepResult(n_rows, answers, scores, drift, estimator, window)
