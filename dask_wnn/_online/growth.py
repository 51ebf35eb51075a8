"""Give a network room for new inputs, categories and classes, or revive old ones."""

from dataclasses import replace

import numpy as np

from .._kernels.layout import Architecture, lay_out
from .._model.encoder import Encoder
from .._model.network import Network
from .._model.objectives import ClassObjective

_NEW_CLASS_HANDICAP = 3.0  # In logits, below the mean of the known classes.
_REVIVED = 0.7  # The spread of a unit's sum, if all its inputs were revived.
_GROWING_WIDTH = 8  # The least width of an embedding that gains levels.


def regrow(network: Network, old: Encoder, new: Encoder) -> Network:
    """Copy a network for ``old`` into one for ``new`` that predicts alike."""
    before = network.architecture
    if new.fits(before) and not _has_new_classes(old, new):
        return replace(network, state=network.state.copy())
    widths = [
        max(width, _GROWING_WIDTH) if len(levels) > max(count, width) else width
        for (count, width), levels in zip(before.embeddings, new.levels, strict=True)
    ]
    after = replace(
        before,
        n_numbers=new.n_numbers,
        embeddings=tuple(zip(map(len, new.levels), widths, strict=True)),
        n_outputs=new.target.n_outputs,
        loss=new.target.loss,
    )
    layout, head = lay_out(after), len(before.hidden)
    state = np.zeros((3, layout.size), np.float32)
    for name in layout.places:
        source = network.layout.view(network.state, name)
        if name in ("weights_0", "skip"):
            source = _add_inputs(source, before, after, name == "weights_0")
        if name == "input_dilations":
            added = after.n_numbers - before.n_numbers
            source = np.insert(source, [before.n_numbers] * added, 0, axis=1)
        is_output = name in (f"weights_{head}", f"translations_{head}", "skip")
        if is_output and _has_new_classes(old, new):
            source = _add_classes(source, old.target, new.target)  # type: ignore[arg-type]
        target = layout.view(state, name)
        target[tuple(map(slice, source.shape))] = source
        if name.startswith("embedding"):  # A new level starts as the unknown one.
            target[0, source.shape[1] :] = target[0, 0]
    return Network(after, state, network.steps)


def _add_inputs(
    source: np.ndarray, before: Architecture, after: Architecture, draw: bool
) -> np.ndarray:
    """Restate (3, units, inputs) weights and moments for more inputs.

    A new number gets no weight. A new part of an embedding is zero itself, so it
    needs drawn weights for any gradient to reach it.
    """
    grown = np.zeros((*source.shape[:2], after.n_inputs), np.float32)
    old, new = before.n_dilated, after.n_dilated
    grown[..., : before.n_numbers] = source[..., : before.n_numbers]
    grown[..., after.n_numbers : new] = source[..., before.n_numbers : old]
    if draw:
        embedded = grown[0, :, new:]
        draws = np.random.default_rng(after.n_inputs).standard_normal(embedded.shape)
        embedded[:] = draws * (0.5 / after.n_inputs**0.5)
    for (_, was), (_, width) in zip(before.embeddings, after.embeddings, strict=True):
        grown[..., new : new + was] = source[..., old : old + was]
        old, new = old + was, new + width
    return grown


def _has_new_classes(old: Encoder, new: Encoder) -> bool:
    return len(getattr(old.target, "classes", ())) != len(
        getattr(new.target, "classes", ())
    )


def _add_classes(
    source: np.ndarray, old: ClassObjective, new: ClassObjective
) -> np.ndarray:
    """Restate (3, outputs, ...) parameters and moments for more classes."""
    if old.n_outputs == 1:  # One logit is the second class's, against zero.
        source = np.concatenate([source, source], axis=1)[:, : len(old.classes)]
        source[:2, 0] = 0
    grown = np.repeat(source.mean(axis=1, keepdims=True), len(new.classes), axis=1)
    if source.ndim == 2:  # Translations are subtracted.
        grown[0] += _NEW_CLASS_HANDICAP
    grown[:, new.classes.searchsorted(old.classes)] = source
    if new.n_outputs > 1:
        return grown
    grown[:2, 1] -= grown[:2, 0]
    return grown[:, 1:]


def revive(network: Network, seed: int) -> Network:
    """Give new, small weights to the inputs that the network has learned to ignore.

    After a drift they may matter, yet at zero weights an effect that is not
    monotonic has no gradient.
    """
    network = replace(network, state=network.state.copy())
    architecture, logs = network.architecture, network.array("input_dilations")
    shrink = np.minimum(1 / network.effective("input_dilations"), 1)
    np.minimum(logs, 0, out=logs)
    for name in ["weights_0", *["skip"] * architecture.skip]:
        network.array(name)[:, : len(logs)] *= shrink
    weights = network.array("weights_0")[:, : len(logs)]
    lacking = _REVIVED**2 / architecture.n_inputs - (weights * weights).mean(axis=0)
    draws = np.random.default_rng(seed).standard_normal(weights.shape)
    weights += draws * np.sqrt(lacking.clip(min=0))
    return network
