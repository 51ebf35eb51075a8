"""From raw outputs to predictions and probabilities, as each objective has it."""

import numpy as np

from ..._kernels.losses import LOG_LIMIT
from ..._model.objectives import (
    ClassObjective,
    QuantileObjective,
    RegressionObjective,
    TweedieObjective,
)
from .graph import STRING, Tensor


def quantities(target: RegressionObjective, outputs: Tensor) -> Tensor:
    """Give the (rows, outputs) predictions, in the targets' units."""
    if isinstance(target, TweedieObjective):
        return outputs.clip(-LOG_LIMIT, LOG_LIMIT).apply("Exp") * target.scale
    if isinstance(target, QuantileObjective):
        outputs += target.shifts
        if len(target.quantiles) > 1:
            ranks = target.levels.argsort().argsort()
            outputs = outputs.sort(target.n_outputs, axis=1).take(ranks)
    return (outputs * target.scale + target.centre).at_least(target.floor)


def expit(logits: Tensor) -> Tensor:
    """Give the logistic function, whose small values Sigmoid may round to zero."""
    return 1 / (1 + (logits * -1).apply("Exp"))


def probabilities(target: ClassObjective, logits: Tensor) -> Tensor:
    """Give the (rows, classes or labels) probabilities."""
    if target.loss == "softmax":
        return logits.apply("Softmax", axis=1)
    if target.seen.multilabel:
        return expit(logits)
    if len(target.classes) == 1:
        return logits.clip(1, 1)
    return expit(logits * [-1, 1])


def class_labels(target: ClassObjective) -> np.ndarray:
    """Give the classes in a type that ONNX has."""
    classes = target.classes
    if classes.dtype.kind in "OUS":
        return classes.astype(str).astype(STRING)
    if classes.dtype.kind not in "biuf":
        raise ValueError(
            f"ONNX has no type for labels of {classes.dtype}; fit on y.astype(str)."
        )
    return classes.astype(
        {"b": bool, "f": np.float64}.get(classes.dtype.kind, np.int64)
    )


def labels(target: ClassObjective, shares: Tensor) -> Tensor:
    """Give the likeliest class or, if multilabel, 0 or 1 for each label."""
    if target.seen.multilabel:
        return (shares > 0.5).astype(np.int64)
    return shares.argmax(keepdims=False).look_up(class_labels(target))
