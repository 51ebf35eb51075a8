"""An ensemble of format 1."""

from .columns import upgrade_schema
from .objective import upgrade_objective


def upgrade_ensemble(state: dict) -> dict:
    kept = "members", "sampling", "seed", "n_rows"
    return {
        **{key: state[key] for key in kept},
        **state["selection"],
        "schema": upgrade_schema(state["names"], state["kinds"]),
        "target": upgrade_objective(state["labels"] | {"class_weights": None}),
    }
