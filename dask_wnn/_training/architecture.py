"""Choose a network's shape, and draw its first weights."""

from typing import Any

import numpy as np

from .._kernels.layout import Architecture
from .._model.encoder import Encoder
from .._model.network import Network, initialise
from .._model.predictor import Model
from .._model.ramps import RampPlacer
from .._model.sources import Source
from . import defaults
from .params import NetworkParams
from .presets import Preset
from .seeds import Use, derive


def _as_tuple(value: Any, n_layers: int) -> tuple:
    return (value,) * n_layers if np.isscalar(value) else tuple(value)


def per_layer(value: Any, n_layers: int, name: str) -> tuple:
    """Give one value of a parameter for each hidden layer."""
    values = _as_tuple(value, n_layers)
    if len(values) != n_layers:
        raise ValueError(
            f"{name} has {len(values)} entries, but there are {n_layers} hidden "
            "layers; give one value, or one for each layer in hidden_layer_sizes."
        )
    return values


def _choose_hidden(params: NetworkParams, preset: Preset, n_rows: int) -> tuple:
    if not isinstance(params.hidden_layer_sizes, str):
        return tuple(map(int, np.atleast_1d(params.hidden_layer_sizes)))
    listed = [len(v) for v in (params.activation, params.dropout) if not np.isscalar(v)]
    depth, last = listed[0] if listed else len(preset.hidden), preset.hidden[-1]
    widths = (*preset.hidden, *[last] * depth)[:depth]
    return tuple(defaults.layer_width(units, n_rows) for units in widths)


def _count_ramps(
    params: NetworkParams, preset: Preset, ramps: RampPlacer, n_rows: int
) -> int:
    if params.n_ramps != "auto":
        return int(params.n_ramps)
    # They would multiply the work of a given single layer, and fade only where
    # dilations learn.
    given = params.hidden_layer_sizes
    is_shallow = not isinstance(given, str) and np.size(given) == 1
    if is_shallow or params.scaling is None or params.solver == "sgd":
        return 0
    total = min(defaults.MAX_RAMPS, n_rows // preset.rows_per_ramp)
    return ramps.affordable(preset.n_ramps, total)


def plan_architecture(
    params: NetworkParams, encoder: Encoder, ramps: RampPlacer, preset: Preset
) -> Architecture:
    """Give the shape that the parameters ask for, and the preset's for the rest."""

    grids = (each.index for each in encoder.statistics if each.index.role == "grid")
    recurring = set() if preset.recurring else {grid.column for grid in grids}

    def is_seen(source: Source) -> bool:
        is_statistic = source.role in ("statistic", "count")
        if is_statistic and source.column in recurring:
            return False
        return (preset.calendar or not source.part) and (
            preset.statistics or not is_statistic
        )

    # A column without a vector still speaks through its statistics.
    tallied = {each.index for each in encoder.statistics if preset.statistics}
    embeddings, n_columns = [], sum(each.has_vector for each in encoder.embeddings) or 1
    for source, size, has_vector in encoder.embeddings:
        has_vector &= size <= preset.max_levels or source not in tallied
        width = defaults.embedding_width(size, preset.embedding_width, n_columns)
        embeddings.append((size, width * (has_vector and is_seen(source))))
    hidden, target = _choose_hidden(params, preset, encoder.n_rows), encoder.target
    activation = params.with_defaults(activation=preset.activation).activation
    n_entries = encoder.n_bag_entries
    n_ramps = _count_ramps(params, preset, ramps, encoder.n_rows)
    return Architecture(
        encoder.n_numbers,
        tuple(embeddings),
        hidden,
        per_layer(activation, len(hidden), "activation"),
        target.n_outputs,
        target.loss,
        bool(params.skip_connection),
        ramps.place(n_ramps),
        bag=(n_entries, n_entries and defaults.bag_width(target.n_outputs)),
        ignored=tuple(i for i, s in encoder.derived.items() if not is_seen(s)),
        loss_parameters=target.loss_parameters,
        ramps_per_column=n_ramps if ramps.place(n_ramps) else 0,
    )


def start_network(architecture: Architecture, encoder: Encoder, seed: int) -> Network:
    """Draw a network that starts out near the best constant prediction."""
    network = initialise(architecture, derive(seed, Use.INITIALISE))
    outputs = f"translations_{len(architecture.hidden)}"
    network.array(outputs)[:] = -encoder.target.baseline()[0]
    return network


def require_same_shape(params: NetworkParams, model: Model) -> None:
    """Refuse to carry on training a model that the parameters no longer describe."""
    old = model.network.architecture
    sizes, activation = params.hidden_layer_sizes, params.activation
    is_same = (
        params.skip_connection == old.skip
        and (params.scaling is not None) == model.encoder.scaling.active
        and params.n_members in ("auto", len(model.networks))
        and (params.n_ramps == "auto" or old.ramps_per_column in (0, params.n_ramps))
        and (isinstance(sizes, str) or _as_tuple(sizes, 1) == old.hidden)
        and _as_tuple(activation, len(old.hidden))
        in (old.activations, ("auto",) * len(old.hidden))
    )
    if not is_same:
        raise ValueError(
            "partial_fit and warm_start cannot change hidden_layer_sizes, activation, "
            "n_members, skip_connection, scaling or n_ramps; fit with warm_start=False "
            "to start afresh."
        )
