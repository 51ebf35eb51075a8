"""A learner of format 1."""

import numpy as np

from .columns import upgrade_table
from .tally import upgrade_tally


def upgrade_learner(state: dict) -> dict:
    X, y, sizes = (state["window"][key] for key in ("X", "y", "sizes"))
    if isinstance(X, dict):
        X = upgrade_table(X["numbers"], X["keys"])
    history, tally = state["history"], state["tally"]
    return state | {
        "window": {"X": X, "y": y, "weights": None, "sizes": sizes},
        "tally": tally and upgrade_tally(tally),
        "drift": {},
        "backlog": (),
        "history": np.insert(history, 1, 0, axis=1) if len(history) else history,
        "revision": "",
    }
