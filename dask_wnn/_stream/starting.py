"""Check a learner's parameters, and find the state that it starts from."""

import copy
import inspect
import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._estimators.validation import (
    AUTO,
    COUNT,
    NONE,
    check_parameters,
    instance,
    number,
)
from ..persistence import load
from .state import Progress
from .window import reads_tables

_RULES = {
    "window": AUTO | number(lambda value: value >= 2, "of at least 2", whole=True),
    "passes": COUNT,
    "max_rows": NONE | COUNT,
    "max_history": number(lambda value: value >= 0, "of at least 0", whole=True),
    "checkpoint": NONE | instance(str | os.PathLike, "a file's path"),
    "checkpoint_every": COUNT,
}


def snapshot(estimator: Any) -> Any:
    """Copy an estimator. Ours never change what they have learned, so share it."""
    return copy.copy(estimator) if reads_tables(estimator) else copy.deepcopy(estimator)


def is_fitted(estimator: Any) -> bool:
    """Tell whether an estimator can predict."""
    if not (hasattr(estimator, "fit") and hasattr(estimator, "__sklearn_tags__")):
        return any(name.endswith("_") for name in vars(estimator))
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def classifies(estimator: Any) -> bool:
    """Tell a classifier from a regressor."""
    if hasattr(estimator, "__sklearn_tags__"):
        return is_classifier(estimator)
    return hasattr(estimator, "predict_proba") or _takes_classes(estimator)


def _takes_classes(estimator: Any) -> bool:
    return "classes" in inspect.signature(estimator.partial_fit).parameters


def check_learner(learner: Any) -> None:
    """Refuse now what would otherwise fail on every batch."""
    check_parameters(learner, _RULES)
    estimator, name = learner.estimator, type(learner.estimator).__name__
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, not a class: {estimator.__name__}().")
    if not (hasattr(estimator, "partial_fit") and hasattr(estimator, "predict")):
        raise TypeError(
            f"{name} cannot learn a stream: it needs partial_fit and predict."
        )
    if learner.classes is not None and not classifies(estimator):
        raise ValueError(f"classes is for classifiers, and {name} is not one.")
    if reads_tables(estimator):
        check_parameters(estimator, estimator._rules)
    elif learner.checkpoint is not None:
        raise TypeError(
            f"checkpoint stores dask_wnn's own models, not {name}; pickle the learner."
        )
    elif (
        learner.classes is None
        and _takes_classes(estimator)
        and not is_fitted(estimator)
    ):
        raise ValueError(
            f"{name} must know every class before its first batch; pass "
            "classes=[...] to SlidingWindowLearner."
        )


def resume(learner: Any) -> Progress | None:
    """Read the learner's checkpoint, if it has one. No other file is overwritten."""
    if learner.checkpoint is None:
        return None
    path = Path(learner.checkpoint)
    if path.is_dir():
        raise ValueError(f"checkpoint must name a file, but {path} is a directory.")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        return None
    stored = load(path)
    if type(stored) is not type(learner) or (
        _describe(stored.estimator) != _describe(learner.estimator)
    ):
        raise ValueError(
            f"{path} holds {stored!r}, not a learner of {learner.estimator!r}. Read "
            "it with dask_wnn.load, or name another checkpoint."
        )
    return stored._fit


def _describe(estimator: Any) -> tuple:
    """Give the kind and the parameters that decide what is learned."""
    ignored = "estimator", "n_jobs", "verbose", "checkpoint", "random_state"
    return type(estimator), {
        name: np.asarray(value, object).tolist()
        for name, value in estimator.get_params().items()
        if not name.endswith(ignored)
    }
