"""An objective of format 1, which had the squared error only, and no names."""

import numpy as np


def upgrade_objective(state: dict) -> dict:
    if "classes" in state:
        return state | {"names": None}
    n_targets = len(state["mean"])
    unbounded = np.full(n_targets, -np.inf)  # The least target was not recorded.
    return state | {
        "kind": "squared",
        "names": None,
        "weight": float(state["weight"][0]),
        "low": unbounded,
        "zeros": np.zeros(n_targets),
        "centre": state["mean"],
        "scale": np.sqrt(state["scatter"] / state["weight"]),
        "floor": unbounded,
        "constant": np.zeros(n_targets),
        "constant_loss": n_targets / 2,
        "loss_parameters": (),
    }
