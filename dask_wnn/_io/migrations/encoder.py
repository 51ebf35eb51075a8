"""An encoder of format 1."""

import numpy as np

from .columns import upgrade_schema, upgrade_vocabulary
from .objective import upgrade_objective


def upgrade_encoder(state: dict) -> dict:
    scaling = {key: state[key] for key in ("centre", "scale", "flagged", "tails")}
    scaling |= {
        "active": state["scaled"],
        "extremes": np.repeat([[-np.inf], [np.inf]], len(state["centre"]), axis=1),
        "sentinels": np.empty((0, 3)),
        "bend": (4.0, 0.5, np.inf),
    }
    return {
        "schema": upgrade_schema(state["names"], state["kinds"]),
        "scaling": scaling,
        "vocabularies": [upgrade_vocabulary(*levels) for levels in state["levels"]],
        "target": upgrade_objective(state["target"]),
        "n_rows": state["n_rows"],
        "calendars": [],
        "statistics": [],
    }
