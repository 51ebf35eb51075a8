"""A network, stored without the padding that the kernels need."""

from ..._kernels.layout import Architecture, Ramp
from ..._model.network import Network
from .checks import require

_FIELDS = (
    *("n_numbers", "embeddings", "hidden", "activations", "n_outputs", "loss", "skip"),
    *("bag", "ignored", "loss_parameters", "dilation_limit", "ramps_per_column"),
)


def pack_network(network: Network) -> dict:
    architecture = network.architecture
    return {name: getattr(architecture, name) for name in _FIELDS} | {
        "ramps": [tuple(ramp) for ramp in architecture.ramps],
        "steps": network.steps,
        "arrays": {name: array.copy() for name, array in network.arrays().items()},
    }


def unpack_network(state: dict) -> Network:
    ramps = tuple(Ramp(*ramp) for ramp in state["ramps"])
    architecture = Architecture(ramps=ramps, **{name: state[name] for name in _FIELDS})
    try:
        network = Network.zeros(architecture, int(state["steps"]))
    except ValueError as error:
        raise ValueError(f"The stored network is inconsistent. {error}") from error
    for name, array in network.arrays().items():
        require(state["arrays"][name].shape == array.shape, f"array {name}")
        array[...] = state["arrays"][name]
    require(network.is_finite(), "network")
    return network
