"""An objective of format 1, which had the squared error only, and no names."""

import numpy as np

_REACH = 8.0  # Deviations that stand in for the range, which was not recorded.


def upgrade_objective(state: dict) -> dict:
    if "classes" in state:
        return state | {"names": None}
    mean, scale = state["mean"], np.sqrt(state["scatter"] / state["weight"])
    n_targets = len(mean)
    return state | {
        "kind": "squared",
        "names": None,
        "weight": float(state["weight"][0]),
        "low": mean - _REACH * scale,
        "high": mean + _REACH * scale,
        "zeros": np.zeros(n_targets),
        "centre": mean,
        "scale": scale,
        "floor": np.full(n_targets, -np.inf),
        "constant": np.zeros(n_targets),
        "constant_loss": n_targets / 2,
        "loss_parameters": (),
    }
