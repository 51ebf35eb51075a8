"""Models as plain arrays and JSON values. The keys here are the stored format."""

import numpy as np

from ..._data.schema import Schema
from ..._data.summaries import Moments
from ..._kernels.layout import Architecture, Ramp, lay_out
from ..._model.encoder import MAX_LEVELS, Encoder, Vocabulary
from ..._model.network import Network
from ..._model.objectives import (
    ClassCounts,
    ClassObjective,
    Objective,
    RegressionObjective,
    TargetMoments,
)
from ..._model.predictor import Fit, Model
from ..._model.scaling import Scaling


def require(condition: object, what: str) -> None:
    """Refuse stored state that the kernels, which check nothing, could not use."""
    if not condition:
        raise ValueError(f"The stored {what} is inconsistent.")


def pack_network(network: Network) -> dict:
    architecture, layout = network.architecture, network.layout
    return {
        "n_numbers": architecture.n_numbers,
        "embeddings": architecture.embeddings,
        "hidden": architecture.hidden,
        "activations": architecture.activations,
        "n_outputs": architecture.n_outputs,
        "loss": architecture.loss,
        "skip": architecture.skip,
        "ramps": [tuple(ramp) for ramp in architecture.ramps],
        "steps": network.steps,
        "arrays": {
            name: layout.view(network.state, name).copy() for name in layout.places
        },
    }


def unpack_network(state: dict) -> Network:
    fields = "n_numbers embeddings hidden activations n_outputs loss skip"
    ramps = tuple(Ramp(*ramp) for ramp in state["ramps"])
    architecture = Architecture(*(state[f] for f in fields.split()), ramps)  # type: ignore[call-arg]
    sources = range(architecture.n_numbers)
    require(all(r.source in sources and np.isfinite(r).all() for r in ramps), "ramp")
    sizes = (architecture.n_inputs, *architecture.hidden, architecture.n_outputs)
    require(min(sizes) > 0 and architecture.hidden, "network")
    layout, arrays = lay_out(architecture), state["arrays"]
    for name, (_, _, shape) in layout.places.items():
        require(arrays[name].shape == (3, *shape), f"array {name}")
    parameters = np.zeros((3, layout.size), np.float32)
    for name in layout.places:
        layout.view(parameters, name)[...] = arrays[name]
    network = Network(architecture, parameters, int(state["steps"]))
    require(network.is_finite(), "network")
    return network


def _pack_target(target: Objective) -> dict:
    if isinstance(target, RegressionObjective):
        weight, mean, scatter = target.seen.moments
        return {
            "weight": weight,
            "mean": mean,
            "scatter": scatter,
            "flat": target.seen.flat,
        }
    return {
        "classes": target.classes,
        "counts": target.seen.counts,
        "weights": target.seen.weights,
        "weight": float(target.seen.weight),
        "multilabel": target.seen.multilabel,
        "class_weights": target.class_weights,
    }


def _unpack_target(state: dict) -> Objective:
    if "classes" not in state:
        moments = Moments(state["weight"], state["mean"], state["scatter"])
        return RegressionObjective(TargetMoments(moments, state["flat"]))
    fields = "classes", "counts", "weights", "weight", "multilabel"
    return ClassObjective(
        ClassCounts(*(state[f] for f in fields)), state["class_weights"]
    )


def pack_encoder(encoder: Encoder) -> dict:
    scaling = encoder.scaling
    return {
        "names": encoder.schema.names,
        "kinds": encoder.schema.kinds,
        "centre": scaling.centre,
        "scale": scaling.scale,
        "flagged": scaling.flagged,
        "scaled": scaling.active,
        "tails": scaling.tails,
        "levels": [(levels.keys, levels.dropped) for levels in encoder.levels],
        "target": _pack_target(encoder.target),
        "n_rows": encoder.n_rows,
    }


def unpack_encoder(state: dict) -> Encoder:
    schema = Schema(state["names"], state["kinds"])
    scaling = Scaling(
        state["centre"],
        state["scale"],
        state["flagged"],
        state["scaled"],
        state["tails"],
    )
    levels = tuple(Vocabulary(keys, dropped) for keys, dropped in state["levels"])
    n_numeric, sources = len(schema.numeric), scaling.inputs["source"]
    require(scaling.centre.shape == scaling.scale.shape == (n_numeric,), "scaling")
    require(((sources >= 0) & (sources < n_numeric)).all(), "scaling")
    require(len(levels) == len(schema.categorical), "list of categories")
    require(max(map(len, levels), default=0) <= MAX_LEVELS, "list of categories")
    return Encoder(
        schema, scaling, levels, _unpack_target(state["target"]), state["n_rows"]
    )


def pack_fit(fit: Fit) -> dict:
    return {
        "encoding": pack_encoder(fit.model.encoder),
        "network": pack_network(fit.model.network),
        "seed": fit.seed,
        "resolved": fit.resolved,
        "n_iter": fit.n_iter,
        "losses": np.array(fit.losses),
        "validation_losses": np.array(fit.validation_losses),
        "unsummarised": fit.unsummarised,
    }


def unpack_fit(state: dict) -> Fit:
    encoder, network = (
        unpack_encoder(state["encoding"]),
        unpack_network(state["network"]),
    )
    require(encoder.fits(network.architecture), "pair of encoding and network")
    return Fit(
        Model(encoder, network),
        state["seed"],
        state["resolved"],
        state["n_iter"],
        tuple(state["losses"].tolist()),
        tuple(state["validation_losses"].tolist()),
        state["unsummarised"],
    )
