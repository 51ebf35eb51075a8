"""Let a model's encoding follow new data, and keep what its network has learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.containers import Table
from .._data.encoding import MAX_LEVELS, Encoding, Levels
from .._data.scaling import Scaling
from .._data.summaries import Categories, Summary
from .._data.targets import ClassCoding, Coding, QuantityCoding
from .._network.network import Network
from .growth import regrow
from .model import Model

MEMORY = 4096  # Rows over which the scaling forgets.
_FAR = 8.0  # Scales; a batch further off than this may be a spike or a new regime.
_YOUNG = 20  # Steps before a network has anything worth keeping.
_MAX_WEIGHT = 3.0  # A larger one would throw most rows outside a unit's wavelet.


def has_news(encoding: Encoding, table: Table) -> bool:
    """Tell whether rows hold something that the encoding would lose."""
    scaling, numbers = encoding.scaling, table.numbers
    missing = np.isnan(numbers)
    if missing.any() and np.delete(missing.any(axis=0), scaling.flagged).any():
        return True
    idle = scaling.idle
    if (
        len(idle)
        and ((numbers[:, idle] != scaling.centre[idle]) & ~missing[:, idle]).any()
    ):
        return True
    return any(
        _has_room(levels) and not levels.find(keys).all()
        for levels, keys in zip(encoding.levels, table.keys.T, strict=True)
    )


def follow(model: Model, summary: Summary, n_rows: int, settings: Any) -> Model:
    """Take in a summary that stands for the latest ``n_rows``."""
    old = model.encoding
    batch = Scaling.fit(summary.numbers, old.scaling.active)
    share = n_rows / (n_rows + min(old.n_rows, MEMORY))
    new = Encoding(
        old.schema,
        _follow_scaling(old.scaling, batch, share, summary.n_rows),
        tuple(map(_follow_levels, old.levels, summary.categories)),
        _follow_target(old.target, summary.target, settings),
        old.n_rows + summary.n_rows,
    )
    network = regrow(model.network, old, new)
    if network.steps >= _YOUNG and old.scaling.active:
        _absorb_scaling(network, old.scaling, new.scaling, batch.centre)
    if isinstance(old.target, QuantityCoding) and isinstance(
        new.target, QuantityCoding
    ):
        _absorb_target(network, old.target, new.target)
    return Model(new, network)


def _follow_scaling(old: Scaling, batch: Scaling, share: float, n_rows: int) -> Scaling:
    flagged = np.append(old.flagged, [j for j in batch.flagged if j not in old.flagged])
    flagged = flagged.astype(int)
    if not old.active:
        return replace(old, flagged=flagged)
    gap = np.nan_to_num(batch.centre - old.centre)
    limit = np.where(old.scale > 0, _FAR * old.scale, np.inf)
    step, spread = gap.clip(-limit, limit), np.minimum(batch.scale, limit)
    centre = old.centre + share * step
    scale = np.hypot(old.scale, step * share**0.5) * (1 - share) ** 0.5
    scale = np.hypot(scale, spread * share**0.5)
    # A column that is at rest says little about how far it will move again.
    scale = np.where(
        batch.scale > 0, scale, np.maximum(scale, old.scale * (1 - share / 16))
    )

    # Where many rows agree on another regime, the old one is no guide.
    jumped = np.abs(gap) > _FAR * np.maximum(old.scale, batch.scale)
    narrowed = batch.scale * _FAR**2 < old.scale
    moved = (n_rows >= 16) & (batch.scale > 0) & (jumped | narrowed | (old.scale == 0))
    adopt = moved | np.isnan(old.centre)
    centre, scale = (
        np.where(adopt, batch.centre, centre),
        np.where(adopt, batch.scale, scale),
    )
    return Scaling(centre, scale, flagged, True)


def _has_room(levels: Levels) -> bool:
    return len(levels) < MAX_LEVELS


def _follow_levels(levels: Levels, categories: Categories) -> Levels:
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
    return Levels(keys[: MAX_LEVELS - 1], levels.dropped)


def _follow_target(old: Coding, batch: Any, settings: Any) -> Coding:
    new: Coding = (
        ClassCoding(batch, None)
        if isinstance(old, ClassCoding)
        else QuantityCoding(batch)
    )
    if new.n_columns != old.n_columns:
        raise ValueError(
            f"y has {new.n_columns} column(s), but the model has {old.n_columns}."
        )
    if isinstance(old, ClassCoding):
        return ClassCoding.fit(old.seen.merge(batch), settings.class_weight)
    return QuantityCoding(old.seen.merge(batch))


def _absorb_scaling(
    network: Network, old: Scaling, new: Scaling, anchor: np.ndarray
) -> None:
    """Change the weights on the inputs to undo a change of centre and scale.

    That is exact for moderate changes. After extreme ones it holds at ``anchor``,
    where the data now lies, which keeps the units alive there.
    """
    n = len(old.centre)
    anchor = np.where(np.isnan(anchor), new.centre, anchor)
    before, after = (scaling.apply(anchor[None])[:n, 0] for scaling in (old, new))
    shrink = np.exp(-network.array("input_dilations")[:n])
    first = network.array("weights_0")[:, :n]
    strongest = (np.abs(first) * np.exp(-network.array("dilations_0"))[:, None]).max(
        axis=0
    )
    ratio = np.divide(new.scale, old.scale, out=np.zeros(n), where=old.scale > 0)
    ratio = np.minimum(
        ratio, np.maximum(1.0, _MAX_WEIGHT / (strongest * shrink + 1e-9))
    )
    ratio[new.scale == 0] = 1.0
    shift = (before - ratio * after) * shrink

    readers = [(first, "translations_0")]
    if network.architecture.skip:
        outputs = f"translations_{len(network.architecture.hidden)}"
        readers.append((network.array("skip")[:, :n], outputs))
    for weights, translations in readers:
        network.array(translations)[:] -= (weights * shift).sum(axis=1)
        weights *= ratio


def _absorb_target(network: Network, old: QuantityCoding, new: QuantityCoding) -> None:
    """Change the output layer so that predictions stay as they were."""
    unit = np.where(new.scale > 0, new.scale, 1.0)
    ratio = np.where(new.scale > 0, old.scale / unit, 1.0)
    head = len(network.architecture.hidden)
    for name in [f"weights_{head}", *["skip"] * network.architecture.skip]:
        network.array(name)[:] *= ratio[:, None]
    translations = network.array(f"translations_{head}")
    translations[:] = translations * ratio - (old.centre - new.centre) / unit
