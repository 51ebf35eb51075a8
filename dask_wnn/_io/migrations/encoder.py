"""An encoder of format 1."""

import numpy as np

from .columns import upgrade_schema, upgrade_vocabulary
from .objective import upgrade_objective


def upgrade_encoder(state: dict) -> dict:
    none, nothing = np.empty(0, np.int64), np.empty(0)
    keys = "centre", "scale", "flagged", "scaled", "tails"
    return {
        "schema": upgrade_schema(state["names"], state["kinds"]),
        "scaling": _scaling(*(state[key] for key in keys)),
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
            "dense": none,
            "scaling": _scaling(nothing, nothing, none, True, np.empty((0, 5))),
        },
        "extrapolation": None,
        "calendars": [],
        "grids": [],
        "statistics": [],
    }


def _scaling(
    centre: np.ndarray,
    scale: np.ndarray,
    flagged: np.ndarray,
    active: bool,
    tails: np.ndarray,
) -> dict:
    return {
        "centre": centre,
        "scale": scale,
        "flagged": flagged,
        "active": active,
        "extremes": np.repeat([[-np.inf], [np.inf]], len(centre), axis=1),
        "tails": tails,
        "sentinels": np.empty((0, 3)),
        "bend": (4.0, 0.5, np.inf),
        "strayed": 0,
    }
