"""An objective, stored."""

from ..._data.summaries import Moments
from ..._model.objectives import (
    ClassCounts,
    ClassObjective,
    Objective,
    RegressionObjective,
    TargetMoments,
)


def pack_objective(target: Objective) -> dict:
    if isinstance(target, RegressionObjective):
        weight, mean, scatter = target.seen.moments
        return {
            "weight": weight,
            "mean": mean,
            "scatter": scatter,
            "flat": target.seen.flat,
        }
    return {
        "classes": target.classes,
        "counts": target.seen.counts,
        "weights": target.seen.weights,
        "weight": float(target.seen.weight),
        "multilabel": target.seen.multilabel,
        "class_weights": target.class_weights,
    }


def unpack_objective(state: dict) -> Objective:
    if "classes" not in state:
        moments = Moments(state["weight"], state["mean"], state["scatter"])
        return RegressionObjective(TargetMoments(moments, state["flat"]))
    fields = "classes", "counts", "weights", "weight", "multilabel"
    return ClassObjective(
        ClassCounts(*(state[f] for f in fields)), state["class_weights"]
    )
