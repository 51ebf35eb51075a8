"""A learner of format 1."""


def upgrade_learner(state: dict) -> dict:
    return state
