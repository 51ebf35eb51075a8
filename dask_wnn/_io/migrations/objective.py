"""An objective of format 1."""


def upgrade_objective(state: dict) -> dict:
    return state
