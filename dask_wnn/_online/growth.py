"""Give a network room for new inputs, categories, words and classes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from .._kernels.layout import Architecture
from .._model.encoder import Encoder
from .._model.network import Network
from .._model.objectives import ClassObjective

_NEW_CLASS_HANDICAP = 3.0  # In logits, below the mean of the known classes.
_GROWING_WIDTH = 8  # The least width of an embedding that gains levels.
_BAG_WIDTH = 16  # Of a bag that starts in a stream.


def regrow(network: Network, old: Encoder, new: Encoder) -> Network:
    """Copy a network for ``old`` into one for ``new`` that predicts alike.

    Inputs are matched by their sources. A new number gets no weight. A new part of
    a vector is zero itself, so it needs drawn weights for any gradient to reach it.
    """
    before, has_new_classes = network.architecture, _has_new_classes(old, new)
    if new.fits(before) and new.sources == old.sources and not has_new_classes:
        return network.copy()
    after = _reshape(before, old, new)
    known = {name: i for i, name in enumerate(_name_inputs(before, old))}
    inputs = np.array([known.get(name, -1) for name in _name_inputs(after, new)], int)
    tables = dict(zip(_name_tables(before, old), before.tables, strict=True))
    origins = {
        name: tables.get(table)
        for name, table in zip(after.tables, _name_tables(after, new), strict=True)
    }
    places: dict = {name: i for i, name in enumerate(before.tables)}
    table_places = np.array([places.get(name, -1) for name in origins.values()], int)
    grown, arrays = Network.zeros(after, network.steps), network.arrays()
    head = len(before.hidden)
    for name, target in grown.arrays().items():
        if (origin := origins.get(name, name)) not in arrays:
            continue
        source = arrays[origin]
        if name in ("weights_0", "skip", "input_dilations"):
            source = _take(source, inputs[: target.shape[-1]])
        if name in ("table_dilations", "table_moments"):
            source = _take(source, table_places)
        if has_new_classes and name in (
            f"weights_{head}",
            f"translations_{head}",
            "skip",
        ):
            source = _add_classes(source, old.target, new.target)  # type: ignore[arg-type]
        target[tuple(map(slice, source.shape))] = source
        if name.startswith("embedding"):  # A new value starts as the unknown one.
            target[0, source.shape[1] :] = target[0, 0]
    fresh = np.flatnonzero(inputs[after.n_dilated :] < 0) + after.n_dilated
    rng = np.random.default_rng(after.n_inputs)
    draws = rng.standard_normal((after.hidden[0], len(fresh)))
    grown.array("weights_0")[:, fresh] = draws * (0.5 / after.n_inputs**0.5)
    return grown


def _reshape(before: Architecture, old: Encoder, new: Encoder) -> Architecture:
    """Give the architecture that reads the new encoder's rows."""
    sources = (each.source for each in old.embeddings)
    shapes, embeddings = dict(zip(sources, before.embeddings, strict=True)), []
    for source, size, has_vector in new.embeddings:
        was, width = shapes.get(source, (0, 0))
        grows = has_vector and size > max(was, width)
        embeddings.append((size, max(width, _GROWING_WIDTH) if grows else width))
    moved, entries = [new.positions[s] for s in old.numbers], new.n_bag_entries
    return replace(
        before,
        n_numbers=new.n_numbers,
        embeddings=tuple(embeddings),
        n_outputs=new.target.n_outputs,
        loss=new.target.loss,
        ramps=tuple(r._replace(source=moved[r.source]) for r in before.ramps),
        bag=(entries, before.bag[1] if before.bag[0] else _BAG_WIDTH * (entries > 0)),
        ignored=tuple(moved[i] for i in before.ignored),
    )


def _name_inputs(architecture: Architecture, encoder: Encoder) -> list[Hashable]:
    """Give each input of the first layer a name that outlasts any growth."""
    tables = zip(
        _name_tables(architecture, encoder), architecture.tables.values(), strict=True
    )
    return [
        *encoder.numbers,
        *range(len(architecture.ramps)),
        *((table, i) for table, (_, width) in tables for i in range(width)),
    ]


def _name_tables(architecture: Architecture, encoder: Encoder) -> list[Hashable]:
    sources = (each.source for each in encoder.embeddings)
    return [*sources, *["bag"] * ("bag" in architecture.tables)]


def forget(network: Network, reused: dict[str, np.ndarray]) -> None:
    """Start afresh the rows, of the named tables, that now stand for other values."""
    for name, rows in reused.items():
        if len(rows):
            table = network.array(name)
            table[rows] = 0 if name == "bag" else table[0]


def _take(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Pick along the last axis; a place of -1 gives zeros."""
    padding = np.zeros((*array.shape[:-1], 1), array.dtype)
    return np.concatenate([array, padding], axis=-1)[..., places]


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
