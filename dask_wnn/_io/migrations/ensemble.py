"""An ensemble of format 1."""

from .columns import upgrade_schema


def upgrade_ensemble(state: dict) -> dict:
    return state | {"schema": upgrade_schema(state["names"], state["kinds"])}
