"""Restate what format 1 stored in the current format, as it is read.

Each module is named for the one in ``format`` whose keys it gives.
"""

from .ensemble import upgrade_ensemble
from .fit import upgrade_fit, upgrade_parameters
from .learner import upgrade_learner
from .selector import upgrade_selector


def upgrade(state: dict) -> dict:
    """Give an object's current state. Objects inside it are upgraded already."""
    if state["version"] != 1:
        return state
    parameters, fit = upgrade_parameters(state["parameters"]), state["fit"]
    # A subclass may have any name, so the kind of object shows in its keys.
    upgrades = {
        "network": upgrade_fit,
        "members": upgrade_ensemble,
        "window": upgrade_learner,
        "statistics": upgrade_selector,
    }
    for key in upgrades.keys() & (fit or {}).keys():
        fit = upgrades[key](fit)
    return {"version": 2, "parameters": parameters, "fit": fit}
