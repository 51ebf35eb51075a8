"""A fitted ensemble, stored. Its members are estimators, which store themselves."""

from typing import Any, NamedTuple

import numpy as np

from ..._data.schema import Schema
from ..._model.objectives import ClassObjective
from .checks import require
from .columns import pack_schema, unpack_schema
from .objective import pack_objective, unpack_objective


class StoredEnsemble(NamedTuple):
    """The stored keys. ``members`` and ``weights`` are those of the ``selected``."""

    schema: Schema
    target: ClassObjective
    members: tuple[Any, ...]
    selected: np.ndarray
    correlations: np.ndarray
    threshold: float
    weights: np.ndarray
    sampling: str
    seed: int
    n_rows: int


def pack_ensemble(ensemble: StoredEnsemble) -> dict:
    return ensemble._asdict() | {
        "schema": pack_schema(ensemble.schema),
        "target": pack_objective(ensemble.target),
        "members": list(ensemble.members),
    }


def unpack_ensemble(state: dict) -> StoredEnsemble:
    require(0 < len(state["members"]) == len(state["weights"]), "ensemble")
    values = state | {
        "schema": unpack_schema(state["schema"]),
        "target": unpack_objective(state["target"]),
        "members": tuple(state["members"]),
    }
    return StoredEnsemble._make(values[key] for key in StoredEnsemble._fields)
