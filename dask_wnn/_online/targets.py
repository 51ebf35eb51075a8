"""Let an objective follow new targets, and keep what the networks predict."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.containers import as_floats
from .._data.dataset import Block
from .._data.labels import require_columns
from .._data.moments import weighted_sum
from .._model.network import Network
from .._model.objectives import (
    ClassCounts,
    ClassObjective,
    Objective,
    QuantileObjective,
    RegressionObjective,
    Task,
    TweedieObjective,
)
from .._model.predictor import Model
from .._training.params import NetworkParams
from .outliers import ENOUGH, MUCH_WIDER, widen_range

_JUMP = 6.0  # Scales by which the centre must move for the old regime to be over.
# A batch is often narrow by nature, as in time, so unless the rows that it stands for
# are this share of all, it must be narrower by this factor.
_RIVAL, _NARROWER = 0.2, 1e4
# A mean that leaps by this factor takes the predictions along, since a network is slow
# to climb many units of a logarithm.
_SURGE = 1.2
# A quantile's step for each row, in mean residuals. The network follows a change too,
# so a larger step only adds jitter.
_TRACKING = 0.02
_MAX_TRACKING = 0.5  # Bounds the steps of one batch together, lest they overshoot.
_RESIDUAL_ROWS = 200  # The memory of that mean residual.
_LONG_PASS = 4096  # Rows that teach a network its quantiles without any shift.


def observe_targets(model: Model, block: Block, task: Task) -> Model:
    """Take note of new rows, before they are summarised, encoded or learned.

    Rows must come here once each, however often they are replayed.
    """
    encoder, target = model.encoder, model.encoder.target
    if isinstance(target, ClassObjective):
        if getattr(task, "class_weight", None) != "balanced" or not len(block.y):
            return model
        target, n_rows = _count_labels(target, block)
        encoder = replace(encoder, target=target, n_rows=encoder.n_rows + n_rows)
        return replace(model, encoder=encoder)

    require_columns(block.y, target.n_columns)
    values = as_floats(block.y, "y").reshape(-1, target.n_columns)
    used = slice(None) if block.weights is None else block.weights > 0
    if not len(values := values[used]):
        return model
    target = widen_range(target, values)
    if isinstance(target, QuantileObjective):
        outputs = model.outputs(encoder.inputs(encoder.schema.read(block.X)))[used]
        weights = np.ones(len(values))
        if block.weights is not None:
            weights = block.weights[used]
            weights = weights / max(target.weight / encoder.n_rows, weights.mean())
        target = _track_quantiles(target, target.encode(values)[0] - outputs, weights)
    if target is encoder.target:
        return model
    return replace(model, encoder=replace(encoder, target=target))


def _count_labels(target: ClassObjective, block: Block) -> tuple[ClassObjective, int]:
    """Balance the classes anew, and give the rows counted. New classes must wait."""
    require_columns(block.y, target.n_columns)
    codes, n_bins = target.codes(block.y) + 1, len(target.classes) + 1
    weights = np.ones(len(codes)) if block.weights is None else block.weights
    counts, sums = (np.bincount(codes, w, n_bins)[1:] for w in (weights > 0, weights))
    seen = target.seen
    seen = ClassCounts(
        seen.classes,
        seen.counts + counts,
        seen.weights + sums,
        seen.weight + sums.sum(),
        seen.multilabel,
    )
    return ClassObjective.fit(seen, "balanced"), int(counts.sum())


def _track_quantiles(
    target: QuantileObjective, residuals: np.ndarray, weights: np.ndarray
) -> QuantileObjective:
    """Move each shift up for the targets above it, and down for those below.

    This is gradient descent on the pinball loss. A shift stays bounded, so in the long
    run the share of the targets below a quantile is its level, whatever the drift.
    """
    residuals, levels = residuals - target.shifts, target.levels
    share = len(residuals) / (len(residuals) + _RESIDUAL_ROWS)
    distance = float(np.abs(residuals).mean())
    usual = target.residual + share * (distance - target.residual)
    most = _MAX_TRACKING / np.sqrt(levels * (1 - levels)) / weights.sum()
    owed = weighted_sum(levels - (residuals < 0), weights)
    moves = usual * np.minimum(_TRACKING, most) * owed
    return replace(target, shifts=target.shifts + moves, residual=usual)


def follow_target(
    old: Objective, batch: Any, blend: Any, params: NetworkParams
) -> tuple[Objective, Any]:
    """Give the new objective, and mark the quantities whose scaling starts again.

    ``blend`` has the batch's ``share`` in the new scaling and its ``n_rows``, and the
    rows ``remembered`` by the old scaling, and whether that ``is_settled``.
    """
    task: Any = params.task
    if isinstance(old, RegressionObjective):
        return _follow_quantities(old, task.objective(batch), blend)
    _require_width(ClassObjective(batch, None), old)
    return ClassObjective.fit(old.seen.merge(batch), task.class_weight, old.names), None


def _require_width(new: Objective, old: Objective) -> None:
    if new.n_columns != old.n_columns:
        raise ValueError(
            f"y has {new.n_columns} column(s), but the model has {old.n_columns}."
        )


def _follow_quantities(
    old: RegressionObjective, batch: RegressionObjective, blend: Any
) -> tuple[RegressionObjective, np.ndarray]:
    _require_width(batch, old)
    share, gap = blend.share, batch.centre - old.centre
    is_enough = blend.n_rows >= ENOUGH
    if isinstance(old, TweedieObjective):  # Its scale is the mean.
        scale = old.scale + share * (batch.scale - old.scale)
    else:
        scale = np.hypot(old.scale, gap * share**0.5) * (1 - share) ** 0.5
        scale = np.hypot(scale, batch.scale * share**0.5)
    # A target that is at rest says little about how far it will move again.
    at_rest = np.maximum(scale, old.scale * (1 - share / 16))
    scale = np.where(batch.scale > 0, scale, at_rest)

    jumped = np.abs(gap) > _JUMP * np.maximum(old.scale, batch.scale)
    rivals = share >= _RIVAL and not blend.is_settled
    narrowed = batch.scale * (MUCH_WIDER if rivals else _NARROWER) < old.scale
    widened = batch.scale > MUCH_WIDER * old.scale
    anew = is_enough & (batch.scale > 0) & (jumped | narrowed | widened)
    seen = old.seen.merge(batch.seen)
    # An extreme that the scale has forgotten is no longer trusted.
    low, high = (old.centre + side * MUCH_WIDER * scale for side in (-1, 1))
    low = np.where(anew & narrowed, batch.seen.low, np.minimum(low, batch.seen.low))
    high = np.where(anew & narrowed, batch.seen.high, np.maximum(high, batch.seen.high))
    seen = seen._replace(
        low=np.where(seen.low < 0, np.maximum(low, seen.low), seen.low),
        high=np.minimum(high, seen.high),
    )
    change = share * is_enough * (batch.constant_loss - old.constant_loss)
    new = replace(
        old,
        seen=seen,
        centre=np.where(anew, batch.centre, old.centre + share * gap),
        scale=np.where(anew, batch.scale, scale),
        floor=seen.floor,
        constant_loss=old.constant_loss + change,
    )
    if isinstance(new, QuantileObjective):
        ratio = restate_outputs(old, new, anew)[0]
        shifts = new.shifts * ratio * (1 - share * (blend.n_rows >= _LONG_PASS))
        new = replace(new, shifts=shifts, residual=new.residual * ratio.mean() or 1.0)
    return new, anew


def restate_outputs(
    old: RegressionObjective, new: RegressionObjective, restarted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the factor and the offset on each output that keep predictions as they were.

    Outputs that have ``restarted`` stay, and so move to the new regime.
    """
    is_new = (old.scale == 0) & (new.scale > 0)  # Its outputs have meant nothing yet.
    kept = (old.scale > 0) & (new.scale > 0) & ~restarted
    unit = np.where(kept, new.scale, 1.0)
    ratio = np.where(kept, old.scale / unit, 1.0)
    if isinstance(old, TweedieObjective):
        offset = np.log(ratio) * (ratio * _SURGE > 1)
        ratio = np.ones(len(ratio))
    else:
        offset = kept * (old.centre - new.centre) / unit
    each = old.n_outputs // old.n_columns
    return np.where(is_new, 0.0, ratio).repeat(each), offset.repeat(each)


def absorb_target(
    network: Network,
    old: RegressionObjective,
    new: RegressionObjective,
    restarted: np.ndarray,
) -> None:
    """Change the output layer as ``restate_outputs`` says."""
    ratio, offset = restate_outputs(old, new, restarted)
    head = len(network.architecture.hidden)
    for name in [f"weights_{head}", *["skip"] * network.architecture.skip]:
        network.array(name)[:] *= ratio[:, None]
    translations = network.array(f"translations_{head}")
    translations[:] = translations * ratio - offset
