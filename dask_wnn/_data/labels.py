"""Which labels y holds, and whether they can be classes."""

from typing import Any

import numpy as np
import pandas as pd

from .containers import Values, as_floats

MAX_CLASSES = 10_000


def distinct_labels(y: Values) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's place among the sorted distinct labels, and those labels."""
    y = y.ravel()
    codes, labels = pd.factorize(y)
    if len(codes) and codes.min() < 0:
        raise ValueError("Input y contains NaN (a missing label); drop those rows.")
    labels = np.asarray(labels)
    if y.dtype.kind in "US" and isinstance(y, np.ndarray):
        labels = labels.astype(y.dtype)
    elif labels.dtype == object:
        held = pd.api.types.infer_dtype(labels)
        if held in ("integer", "boolean", "floating", "mixed-integer-float"):
            labels = np.array(labels.tolist())
        elif held not in ("string", "empty"):
            raise ValueError(
                f"Unknown label type: y holds {held} values; use text or integers."
            )
    if labels.dtype.kind in "fc" and (as_floats(labels, "y") % 1).any():
        raise ValueError(
            "Unknown label type: continuous. y must hold classes; to predict a "
            "quantity, use a regressor."
        )
    order = np.argsort(labels)
    return order.argsort()[codes], labels[order]


def unite_labels(*labels: np.ndarray) -> np.ndarray:
    """Give the sorted union of sets of labels."""
    if len({part.dtype.kind in "OUS" for part in labels if len(part)}) > 1:
        raise ValueError("y mixes text labels with numbers; use one type throughout.")
    united = np.unique(np.concatenate(labels))
    if len(united) > MAX_CLASSES:
        raise ValueError(
            f"y holds over {MAX_CLASSES:,} classes, which is the limit; to predict a "
            "quantity, use a regressor."
        )
    if united.dtype.kind in "OUS":
        _refuse_stray_spaces(united.tolist())
    return united


def _refuse_stray_spaces(labels: list) -> None:
    spellings: dict = {}
    for label in labels:
        if not label.strip():
            raise ValueError("y holds a blank (missing) label; drop those rows.")
        if (other := spellings.setdefault(label.strip(), label)) != label:
            raise ValueError(
                f"The labels {other!r} and {label!r} differ only in surrounding "
                "spaces; remove those, as with y.str.strip()."
            )


def require_weighted_classes(class_weight: Any, classes: np.ndarray) -> None:
    """Refuse a ``class_weight`` that seems to misspell a class."""
    named = set(class_weight) if isinstance(class_weight, dict) else set()
    present = set(classes.tolist())
    if named - present and present - named:
        raise ValueError(
            f"class_weight names {sorted(named - present, key=str)}, but the classes "
            f"of y are {classes[:20].tolist()}."
        )


def are_integers(y: Values, classes: np.ndarray) -> bool:
    """Tell whether labels can be compared with classes as they are, unchecked."""
    return (
        type(y) is np.ndarray and y.dtype.kind in "iub" and classes.dtype.kind in "iub"
    )
