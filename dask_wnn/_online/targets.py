"""Let an objective follow new targets, and keep what the networks predict."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._model.network import Network
from .._model.objectives import ClassObjective, Objective, RegressionObjective
from .._training.params import NetworkParams
from .moments import BlendWeights, blend_moments

_SPIKED = 1e4  # A target's scale is a plain deviation, which one spike can set.


def follow_target(
    old: Objective, batch: Any, say: BlendWeights, params: NetworkParams
) -> tuple[Objective, Any]:
    """Give the new coding, and mark the quantities whose scaling starts again."""
    new: Any = (
        ClassObjective(batch, None)
        if isinstance(old, ClassObjective)
        else params.task.objective(batch)
    )
    if new.n_columns != old.n_columns:
        raise ValueError(
            f"y has {new.n_columns} column(s), but the model has {old.n_columns}."
        )
    if isinstance(old, ClassObjective):
        return ClassObjective.fit(
            old.seen.merge(batch), params.task.class_weight, old.names
        ), None  # type: ignore[union-attr]
    centre, scale, restarted = blend_moments(old, new, say, _SPIKED)
    seen = old.seen.merge(batch)
    followed = replace(old, seen=seen, centre=centre, scale=scale, floor=seen.floor)
    return followed, restarted


def absorb_target(
    network: Network,
    old: RegressionObjective,
    new: RegressionObjective,
    restarted: np.ndarray,
) -> None:
    """Change the output layer so that predictions stay as they were.

    Outputs that have ``restarted`` move to the new regime instead.
    """
    kept = (new.scale > 0) & ~restarted
    unit = np.where(kept, new.scale, 1.0)
    ratio = np.where(kept, old.scale / unit, 1.0)
    head = len(network.architecture.hidden)
    for name in [f"weights_{head}", *["skip"] * network.architecture.skip]:
        network.array(name)[:] *= ratio[:, None]
    translations = network.array(f"translations_{head}")
    translations[:] = translations * ratio - kept * (old.centre - new.centre) / unit
