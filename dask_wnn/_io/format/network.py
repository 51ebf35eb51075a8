"""A network, stored."""

import numpy as np

from ..._kernels.layout import Architecture, Ramp, lay_out
from ..._model.network import Network
from .checks import require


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
