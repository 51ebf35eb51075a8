"""Let a model's encoding follow new data, and keep what its network has learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.containers import Table
from .._data.summaries import Categories, Summary
from .._model.encoder import Encoder
from .._model.network import Network
from .._model.objectives import RegressionObjective
from .._model.predictor import Model
from .._model.ramps import move_ramps
from .._model.scaling import Scaling
from .._model.vocabulary import MAX_LEVELS, Vocabulary
from .._training.params import NetworkParams
from .growth import regrow
from .moments import FAR, BlendWeights, blend_moments
from .targets import absorb_target, follow_target

MEMORY = 4096  # Rows over which the scaling forgets.
_CLIPPED = 5.4  # The soft clipping has bent an input this large down from 12 scales.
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
    for i, levels in enumerate(encoder.vocabularies):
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
        if (targets > np.where(target.scale, FAR, 0)).any():
            return True
    # A few outliers are no reason; they are clipped.
    if n_far <= many or not encoder.scaling.active:
        return False
    return bool((far[:, : len(encoder.scaling.centre)].sum(axis=0) > many).any())


def follow(model: Model, summary: Summary, n_rows: int, params: NetworkParams) -> Model:
    """Take in a summary that stands for the latest ``n_rows``."""
    old, remembered = model.encoder, min(model.encoder.n_rows, MEMORY)
    say = BlendWeights(
        n_rows / (n_rows + remembered), summary.n_rows, remembered, old.n_rows > MEMORY
    )
    batch = Scaling.fit(summary.numbers, old.scaling.active, old.scaling.sentinels)
    target, restarted = follow_target(old.target, summary.target, say, params)
    scaling, moved = _follow_scaling(old.scaling, batch, say)
    new = replace(
        old,
        scaling=scaling,
        vocabularies=tuple(map(_follow_levels, old.vocabularies, summary.categories)),
        target=target,
        n_rows=old.n_rows + summary.n_rows,
    ).with_calendars(summary.numbers, periods=False)
    networks = []
    for network in model.networks:
        network = regrow(network, old, new)
        if network.steps >= _YOUNG and old.scaling.active:
            network = _absorb_scaling(network, old.scaling, scaling, moved)
        if isinstance(old.target, RegressionObjective):
            absorb_target(network, old.target, target, restarted)  # type: ignore[arg-type]
        networks.append(network)
    return Model(new, tuple(networks), model.weights)


def _follow_scaling(
    old: Scaling, batch: Scaling, say: BlendWeights
) -> tuple[Scaling, Any]:
    """Give the new scaling, and mark the columns that have moved far away."""
    fresh = [j for j in batch.flagged.tolist() if j not in old.flagged]
    flagged = np.append(old.flagged, fresh).astype(int)
    if not old.active:
        return replace(old, flagged=flagged), None
    centre, scale, anew = blend_moments(old, batch, say)
    moved = anew & (old.scale > 0) & (np.abs(centre - old.centre) > 6 * old.scale)
    # A logarithmic input stays as it is, unless it has to move with its column.
    tails = old.tails.copy()
    for tail in tails:
        if moved[j := int(tail[0])]:
            ratio = scale[j] / old.scale[j]
            tail[1:3] = centre[j] + (tail[1] - old.centre[j]) * ratio, tail[2] * ratio
    return replace(old, centre=centre, scale=scale, flagged=flagged, tails=tails), moved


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
