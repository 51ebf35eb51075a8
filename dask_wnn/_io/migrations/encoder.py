"""An encoder of format 1."""

import numpy as np

from .columns import upgrade_schema, upgrade_vocabulary
from .objective import upgrade_objective


def upgrade_encoder(state: dict) -> dict:
    none, nothing = np.empty(0, np.int64), np.empty(0)
    return {
        "schema": upgrade_schema(state["names"], state["kinds"]),
        "scaling": _upgrade_scaling(state),
        "vocabularies": [upgrade_vocabulary(*levels) for levels in state["levels"]],
        "target": upgrade_objective(state["target"]),
        "n_rows": state["n_rows"],
        "bag": {
            "columns": none,
            "gains": nothing,
            "limit": 0.0,
            "groups": None,
            "counts": none,
            "n_rows": 0,
            "unit": 0.0,
        },
        "extrapolation": None,
        "calendars": [],
        "grids": [],
        "statistics": [],
    }


def _upgrade_scaling(state: dict) -> dict:
    centre = state["centre"]
    return {
        "centre": centre,
        "scale": state["scale"],
        "flagged": state["flagged"],
        "active": state["scaled"],
        "extremes": np.repeat([[-np.inf], [np.inf]], len(centre), axis=1),
        "outermost": np.empty((len(centre), 0)),
        "tails": state["tails"],
        "sentinels": np.empty((0, 3)),
        "bend": (4.0, 0.5, np.inf),
        "strayed": 0,
    }
