"""An objective, stored."""

from dataclasses import replace

import numpy as np

from ..._data.moments import Moments
from ..._model.objectives import (
    AbsoluteObjective,
    ClassCounts,
    ClassObjective,
    Objective,
    QuantileObjective,
    RegressionObjective,
    SquaredObjective,
    TargetSummary,
    TweedieObjective,
)
from .checks import require

_KINDS: dict[str, type[RegressionObjective]] = {
    "squared": SquaredObjective,
    "absolute": AbsoluteObjective,
    "quantile": QuantileObjective,
    "tweedie": TweedieObjective,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_COUNTS = "classes", "counts", "weights", "weight", "multilabel"
_ENCODING = "centre", "scale", "floor", "constant", "constant_loss", "loss_parameters"


def pack_objective(target: Objective) -> dict:
    if isinstance(target, ClassObjective):
        return {key: getattr(target.seen, key) for key in _COUNTS} | {
            "weight": float(target.seen.weight),
            "class_weights": target.class_weights,
            "names": target.names,
        }
    seen = target.seen
    state = {key: getattr(target, key) for key in _ENCODING} | {
        "kind": _NAMES[type(target)],
        "names": target.names,
        "weight": seen.weight,
        "mean": seen.moments.mean,
        "scatter": seen.moments.scatter,
        "low": seen.low,
        "high": seen.high,
        "zeros": seen.zeros,
        "flat": seen.flat,
    }
    if isinstance(target, QuantileObjective):
        state |= {"shifts": target.shifts, "residual": target.residual}
    return state


def unpack_objective(state: dict) -> Objective:
    if "classes" in state:
        counts = ClassCounts(*(state[key] for key in _COUNTS))
        return ClassObjective(counts, state["class_weights"], state["names"])
    shapes = {
        np.shape(state[key]) for key in ("centre", "scale", "floor", "low", "high")
    }
    require(state["kind"] in _KINDS and len(shapes) == 1, "target")
    moments = Moments(state["weight"], state["mean"], state["scatter"])
    target = _KINDS[state["kind"]](
        TargetSummary(
            moments, *(state[key] for key in ("low", "high", "zeros", "flat"))
        ),
        **{key: state[key] for key in (*_ENCODING, "names")},
    )
    if isinstance(target, QuantileObjective):
        return replace(target, shifts=state["shifts"], residual=state["residual"])
    return target
