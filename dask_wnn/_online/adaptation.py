"""Let a model's encoding follow new data, and keep what its network has learned."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import Table
from .._data.summaries import Categories, Moments, Summary
from .._model.encoder import MAX_LEVELS, Encoder, Vocabulary
from .._model.network import Network
from .._model.objectives import ClassObjective, Objective, RegressionObjective
from .._model.predictor import Model
from .._model.ramps import move_ramps
from .._model.scaling import Scaling
from .growth import regrow

MEMORY = 4096  # Rows over which the scaling forgets.
_FAR = 8.0  # Scales; a batch further off than this may be a spike or a new regime.
_CLIPPED = 5.4  # The soft clipping has bent an input this large down from 12 scales.
_MANY = 1024  # Rows that are believed however far off they lie.
_SPIKED = 1e4  # A target's scale is a plain deviation, which one spike can set.
_YOUNG = 20  # Steps before a network has anything worth keeping.
_MAX_WEIGHT = 10.0  # A larger one would throw most rows outside a unit's wavelet.


def has_unseen_values(encoder: Encoder, table: Table) -> bool:
    """Tell whether rows hold something that the encoding would lose."""
    scaling, numbers = encoder.scaling, table.numbers
    missing = np.isnan(numbers)
    n_missing, idle = np.count_nonzero(missing), scaling.idle
    if n_missing and n_missing > np.count_nonzero(missing[:, scaling.flagged]):
        return True
    if (
        len(idle)
        and ((numbers[:, idle] != scaling.centre[idle]) > missing[:, idle]).any()
    ):
        return True
    for i, levels in enumerate(encoder.levels):
        if _has_room(levels) and not levels.find(table.keys[:, i]).all():
            return True
    return False


def has_strayed(encoder: Encoder, rows: np.ndarray) -> bool:
    """Tell whether encoded rows have left the range that the encoding suits."""
    target, sizes = encoder.target, np.abs(rows)
    far, many = sizes > _CLIPPED, 0.4 * len(rows)
    n_far = np.count_nonzero(far)
    if isinstance(target, RegressionObjective) and (
        n_far or 0 in target.scale.tolist()
    ):
        targets = sizes[:, encoder.n_features : encoder.width(False)]
        if (targets > np.where(target.scale, _FAR, 0)).any():
            return True
    # A few outliers are no reason; they are clipped.
    if n_far <= many or not encoder.scaling.active:
        return False
    return bool((far[:, : len(encoder.scaling.centre)].sum(axis=0) > many).any())


def follow(model: Model, summary: Summary, n_rows: int, settings: Any) -> Model:
    """Take in a summary that stands for the latest ``n_rows``."""
    old, remembered = model.encoder, min(model.encoder.n_rows, MEMORY)
    say = _Say(
        n_rows / (n_rows + remembered), summary.n_rows, remembered, old.n_rows > MEMORY
    )
    batch = Scaling.fit(summary.numbers, old.scaling.active)
    target, restarted = _follow_target(old.target, summary.target, say, settings)
    scaling, moved = _follow_scaling(old.scaling, batch, say)
    new = Encoder(
        old.schema,
        scaling,
        tuple(map(_follow_levels, old.levels, summary.categories)),
        target,
        old.n_rows + summary.n_rows,
    )
    network = regrow(model.network, old, new)
    if network.steps >= _YOUNG and old.scaling.active:
        network = _absorb_scaling(network, old.scaling, scaling, moved)
    if isinstance(old.target, RegressionObjective) and isinstance(
        target, RegressionObjective
    ):
        _absorb_target(network, old.target, target, restarted)
    return Model(new, network)


class _Say(NamedTuple):
    """A batch's share in the new scaling, its rows, and those behind the old one."""

    share: float
    n_rows: int
    remembered: int
    is_settled: bool  # The old scaling rests on more rows than it remembers.


def _blend(
    old: Any, batch: Any, say: _Say, spiked: float = np.inf
) -> tuple[np.ndarray, ...]:
    """Move each ``centre`` and ``scale`` towards the batch's.

    Also marks the columns that have entered another regime, and so start again.
    An old scale that is ``spiked`` times the batch's is put down to an outlier.
    """
    share, gap = say.share, batch.centre - old.centre
    gap[np.isnan(gap)] = 0
    outweighs = say.n_rows >= max(say.remembered, _MANY)
    limit = np.where((old.scale > 0) & (not outweighs), _FAR * old.scale, np.inf)
    step, spread = gap.clip(-limit, limit), np.minimum(batch.scale, limit)
    centre = old.centre + share * step
    scale = np.hypot(old.scale, step * share**0.5) * (1 - share) ** 0.5
    scale = np.hypot(scale, spread * share**0.5)
    # A column that is at rest says little about how far it will move again.
    at_rest = np.maximum(scale, old.scale * (1 - share / 16))
    scale = np.where(batch.scale > 0, scale, at_rest)

    # Where many rows agree on another regime, the old one is no guide.
    jumped = np.abs(gap) > np.maximum(6 * old.scale, 4 * batch.scale)
    # A batch is often narrow by nature, as in time, so it must rival the old rows.
    rivals = 4 * say.n_rows >= say.remembered and not say.is_settled
    narrowed = batch.scale < old.scale / (_FAR**2 if rivals else spiked)
    moved = (say.n_rows >= 16) & (batch.scale > 0) & (jumped | narrowed)
    anew = moved | np.isnan(old.centre)
    return (
        np.where(anew, batch.centre, centre),
        np.where(anew, batch.scale, scale),
        anew,
    )


def _follow_scaling(old: Scaling, batch: Scaling, say: _Say) -> tuple[Scaling, Any]:
    """Give the new scaling, and mark the columns that have moved far away."""
    fresh = [j for j in batch.flagged.tolist() if j not in old.flagged]
    flagged = np.append(old.flagged, fresh).astype(int)
    if not old.active:
        return replace(old, flagged=flagged), None
    centre, scale, anew = _blend(old, batch, say)
    moved = anew & (old.scale > 0) & (np.abs(centre - old.centre) > 6 * old.scale)
    # A logarithmic input stays as it is, unless it has to move with its column.
    tails = old.tails.copy()
    for tail in tails:
        if moved[j := int(tail[0])]:
            ratio = scale[j] / old.scale[j]
            tail[1:3] = centre[j] + (tail[1] - old.centre[j]) * ratio, tail[2] * ratio
    return Scaling(centre, scale, flagged, True, tails), moved


def _has_room(levels: Vocabulary) -> bool:
    return len(levels) < MAX_LEVELS


def _follow_levels(levels: Vocabulary, categories: Categories) -> Vocabulary:
    if categories.dropped > levels.dropped or not _has_room(levels):
        return levels
    keys = categories.keys[np.argsort(-categories.counts, kind="stable")]
    keys = keys << np.uint64(categories.dropped)
    fresh = dict.fromkeys(
        (keys[levels.find(keys) == 0] >> np.uint64(levels.dropped)).tolist()
    )
    if not fresh:
        return levels
    keys = np.append(levels.keys, np.array([*fresh], np.uint64))
    return Vocabulary(keys[: MAX_LEVELS - 1], levels.dropped)


def _follow_target(
    old: Objective, batch: Any, say: _Say, settings: Any
) -> tuple[Objective, Any]:
    """Give the new coding, and mark the quantities whose scaling starts again."""
    new: Any = (
        ClassObjective(batch, None)
        if isinstance(old, ClassObjective)
        else RegressionObjective(batch)
    )
    if new.n_columns != old.n_columns:
        raise ValueError(
            f"y has {new.n_columns} column(s), but the model has {old.n_columns}."
        )
    if isinstance(old, ClassObjective):
        return ClassObjective.fit(old.seen.merge(batch), settings.class_weight), None
    centre, scale, restarted = _blend(old, new, say, _SPIKED)
    weight = old.seen.moments.weight + batch.moments.weight
    moments = Moments(weight, centre, scale * scale * weight)
    return RegressionObjective(old.seen._replace(moments=moments)), restarted


def _absorb_scaling(
    network: Network, old: Scaling, new: Scaling, moved: np.ndarray
) -> Network:
    """Change the ramps and the inputs' weights to undo a new centre and scale.

    That is exact for values that neither scaling clips, unless weights would grow
    too large. Columns that have ``moved`` keep their weights: no unit is alive out
    there, and what held of the old range is the best guess for the new.
    """
    n = len(old.centre)
    offset = old.apply(new.centre[None])[:n, 0]
    shrink = 1 / network.effective("input_dilations")[:n]
    first = network.array("weights_0")[:, :n]
    strongest = np.abs(first / network.effective("dilations_0")[:, None]).max(axis=0)
    ratio = np.divide(new.scale, old.scale, out=np.zeros(n), where=old.scale > 0)
    ratio[moved | (new.scale == 0)], offset[moved] = 1.0, 0.0
    ramps = move_ramps(network.architecture.ramps, offset, ratio)
    ratio = np.minimum(
        ratio, np.maximum(1.0, _MAX_WEIGHT / (strongest * shrink + 1e-9))
    )

    readers = [(first, "translations_0")]
    if network.architecture.skip:
        outputs = f"translations_{len(network.architecture.hidden)}"
        readers.append((network.array("skip")[:, :n], outputs))
    for weights, translations in readers:
        network.array(translations)[:] -= (weights * (offset * shrink)).sum(axis=1)
        weights *= ratio
    return replace(network, architecture=replace(network.architecture, ramps=ramps))


def _absorb_target(
    network: Network,
    old: RegressionObjective,
    new: RegressionObjective,
    restarted: np.ndarray,
) -> None:
    """Change the output layer so that predictions stay as they were.

    Outputs that have ``restarted`` move to the new regime instead.
    """
    kept = (new.scale > 0) & ~restarted
    unit = np.where(kept, new.scale, 1.0)
    ratio = np.where(kept, old.scale / unit, 1.0)
    head = len(network.architecture.hidden)
    for name in [f"weights_{head}", *["skip"] * network.architecture.skip]:
        network.array(name)[:] *= ratio[:, None]
    translations = network.array(f"translations_{head}")
    translations[:] = translations * ratio - kept * (old.centre - new.centre) / unit
