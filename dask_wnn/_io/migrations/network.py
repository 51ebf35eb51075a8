"""A network of format 1."""

import numpy as np


def upgrade_network(state: dict) -> dict:
    """Give each embedding a dilation of one, and one second moment for all entries."""
    arrays, count = dict(state["arrays"]), len(state["embeddings"])
    dilations, moments = np.zeros((2, 3, count), np.float32)
    for i in range(count):
        table = arrays[f"embedding_{i}"]
        arrays[f"embedding_{i}"], moments[2, i] = table[:1], table[2].mean()
    ramps = state["ramps"]
    return state | {
        "arrays": arrays | {"table_dilations": dilations, "table_moments": moments},
        "bag": (0, 0),
        "ignored": (),
        "loss_parameters": (),
        "dilation_limit": 10.0,
        "ramps_per_column": len(ramps) // max(len({ramp[0] for ramp in ramps}), 1),
    }
