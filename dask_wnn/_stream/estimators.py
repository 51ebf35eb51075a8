"""Treat this package's estimators and other libraries' alike."""

import copy
import inspect
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._data.containers import Features, to_external
from .._estimators.online import check_estimator, is_native, read_table


def snapshot(estimator: Any) -> Any:
    """Copy an estimator. Ours never change what they have learned, so share it."""
    return copy.copy(estimator) if is_native(estimator) else copy.deepcopy(estimator)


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


def require_learnable(estimator: Any, classes: Any) -> None:
    """Refuse now what would otherwise fail on every batch."""
    name = type(estimator).__name__
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, not a class: {estimator.__name__}().")
    if not (hasattr(estimator, "partial_fit") and hasattr(estimator, "predict")):
        raise TypeError(
            f"{name} cannot learn a stream: it needs partial_fit and predict."
        )
    if is_native(estimator):
        check_estimator(estimator)
    elif classes is None and _takes_classes(estimator) and not is_fitted(estimator):
        raise ValueError(
            f"{name} must know every class before its first batch; pass "
            "classes=[...] to SlidingWindowLearner."
        )


def in_known_order(estimator: Any, X: Any) -> Any:
    """Put a frame's columns in the estimator's order, if they are the same ones."""
    if hasattr(type(X), "iloc") and X.ndim == 2:
        names = getattr(estimator, "feature_names_in_", None)
        names, found = [] if names is None else np.asarray(names).tolist(), [*X.columns]
        if found != names and len(found) == len(names) and set(found) == set(names):
            return X[names]
    return X


def read_features(estimator: Any, X: Features, grow: bool = True) -> Any:
    """Give rows in the form that a fitted estimator takes most cheaply.

    Ours take a ``Table``, so a frame is parsed once however often it is replayed.
    """
    if is_native(estimator):
        return read_table(estimator, in_known_order(estimator, X), grow)
    return in_known_order(estimator, to_external(X))
