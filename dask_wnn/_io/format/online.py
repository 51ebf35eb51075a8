"""The state of online learning, stored."""

from ..._model.online_state import OnlineState


def pack_online(state: OnlineState) -> dict:
    return state._asdict()


def unpack_online(state: dict) -> OnlineState:
    return OnlineState(**state)
