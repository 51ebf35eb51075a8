"""An object for each loss, which owns the target's encoding, baseline and link.

A task is what an estimator's parameters ask for. It summarises targets, and makes an
objective from the summary. Every objective has these:

- ``loss``, ``loss_parameters`` and ``n_outputs``, for a network's architecture;
- ``encode(y)``, the ``n_columns`` targets that the kernel reads;
- ``baseline()``, the best constant outputs and their loss;
- ``losses(outputs, targets)``, each row's loss as the kernel measures it;
- ``calibrated(outputs, targets, weights)``, to be called with held-out rows, which a
  fit must set aside if the objective ``needs_calibration``;
- ``predictions(outputs)``, and the ``margins(outputs)`` that explanations add up to.

Every loss is convex in the raw outputs, so those of several networks can be averaged.
"""

from typing import Any

from ..._data.labels import (
    order_targets,
    target_names,
)
from .classes import ClassCounts, Classification, ClassObjective, UnknownLabelError
from .quantiles import AbsoluteObjective, QuantileObjective
from .regression import RegressionObjective, SquaredObjective, TargetSummary
from .tasks import OBJECTIVES, Regression
from .tweedie import TweedieObjective

__all__ = [
    "OBJECTIVES",
    "AbsoluteObjective",
    "ClassCounts",
    "ClassObjective",
    "Classification",
    "Objective",
    "QuantileObjective",
    "Regression",
    "RegressionObjective",
    "SquaredObjective",
    "TargetSummary",
    "Task",
    "TweedieObjective",
    "UnknownLabelError",
    "match_targets",
    "order_targets",
]

Objective = ClassObjective | RegressionObjective
Task = Classification | Regression


def match_targets(task: Task, y: Any, known: Objective | None) -> tuple[Task, Any]:
    """Give the task with the names of y's columns, and y in the order of those.

    ``known`` is the objective of the model that training carries on from, if any.
    """
    if known is None:
        return task._replace(names=target_names(y)), y
    if isinstance(task, Regression) and isinstance(known, RegressionObjective):
        task.require_same_loss(known)
    return task._replace(names=known.names), order_targets(y, known.names)
