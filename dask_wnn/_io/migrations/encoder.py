"""An encoder of format 1."""

from .columns import upgrade_schema, upgrade_vocabulary
from .objective import upgrade_objective


def upgrade_encoder(state: dict) -> dict:
    return state | {
        "schema": upgrade_schema(state["names"], state["kinds"]),
        "levels": [upgrade_vocabulary(*levels) for levels in state["levels"]],
        "target": upgrade_objective(state["target"]),
    }
