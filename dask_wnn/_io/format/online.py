"""The state of online learning, stored."""

from ..._model.online_state import DriftState, OnlineState


def pack_online(state: OnlineState) -> dict:
    return state._asdict() | {"drift": state.drift._asdict()}


def unpack_online(state: dict) -> OnlineState:
    return OnlineState(**state)._replace(drift=DriftState(**state["drift"]))
