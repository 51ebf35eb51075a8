"""A fitted estimator's model and training record, stored."""

import numpy as np

from ..._model.fit import Fit, Resolved
from ..._model.predictor import Model
from .checks import require
from .encoder import pack_encoder, unpack_encoder
from .network import pack_network, unpack_network
from .online import pack_online, unpack_online


def pack_fit(fit: Fit) -> dict:
    return {
        "encoder": pack_encoder(fit.model.encoder),
        "networks": [*map(pack_network, fit.model.networks)],
        "weights": fit.model.weights,
        "seed": fit.seed,
        "resolved": [resolved._asdict() for resolved in fit.resolved],
        "n_iter": fit.n_iter,
        "losses": np.array(fit.losses),
        "validation_losses": np.array(fit.validation_losses),
        "online": None if fit.online is None else pack_online(fit.online),
        "importances": fit.importances,
        "background": fit.background,
    }


def unpack_fit(state: dict) -> Fit:
    encoder = unpack_encoder(state["encoder"])
    networks = tuple(map(unpack_network, state["networks"]))
    require(0 < len(networks) == len(state["weights"]), "list of networks")
    for network in networks:
        require(encoder.fits(network.architecture), "pair of encoder and network")
    return Fit(
        Model(encoder, networks, state["weights"]),
        state["seed"],
        tuple(Resolved(**resolved) for resolved in state["resolved"]),
        state["n_iter"],
        tuple(state["losses"].tolist()),
        tuple(state["validation_losses"].tolist()),
        None if state["online"] is None else unpack_online(state["online"]),
        state["importances"],
        state["background"],
    )
