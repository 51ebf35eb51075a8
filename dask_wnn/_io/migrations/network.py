"""A network of format 1."""


def upgrade_network(state: dict) -> dict:
    return state
