"""A network estimator of format 1."""

from .encoder import upgrade_encoder
from .network import upgrade_network
from .online import upgrade_online

_MOMENTUM = 0.9  # The default, which training lowered as "auto" now does.


def upgrade_parameters(parameters: dict) -> dict:
    if parameters.get("momentum") == _MOMENTUM:
        return parameters | {"momentum": "auto"}
    return parameters


def upgrade_fit(state: dict) -> dict:
    resolved = {k: v for k, v in state["resolved"].items() if k != "online"}
    kept = "seed", "n_iter", "losses", "validation_losses"
    return {key: state[key] for key in kept} | {
        "encoder": upgrade_encoder(state["encoding"]),
        "networks": [upgrade_network(state["network"])],
        "weights": (1.0,),
        "resolved": [resolved | {"momentum": _MOMENTUM}],
        "online": upgrade_online(state),
        "importances": None,
        "background": None,
    }
