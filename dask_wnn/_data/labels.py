"""Which columns and labels y holds, and whether the labels can be classes."""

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
            if (labels := np.array(labels.tolist())).dtype == object:
                raise ValueError("y holds an integer too large for 64 bits; use text.")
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


def respell(y: Values, known: list) -> Values:
    """Strip text labels of stray spaces, or spell them as a ``known`` class does."""
    if y.dtype.kind not in "OU" or y.ndim != 1:
        return y
    labels = y.tolist()
    if not (new := {x for x in labels if type(x) is str}.difference(known)):
        return y
    spellings = {x.strip(): x for x in known if type(x) is str}
    spelled = {x: spellings.get(x.strip(), x.strip()) for x in new}
    if all(x == spelled[x] for x in new):
        return y
    return np.array(
        [spelled.get(x, x) if type(x) is str else x for x in labels], object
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


def require_columns(y: Values, expected: int) -> None:
    """Refuse targets of another width than the model's."""
    found = y.shape[1] if y.ndim == 2 else 1
    if found != expected:
        raise ValueError(f"y has {found} column(s), but the model has {expected}.")


def target_names(y: Any) -> tuple | None:
    """Give the names of y's columns, as integers or text, if it is a table."""
    if not hasattr(type(y), "columns") or getattr(y, "ndim", 2) != 2:
        return None
    return tuple(n if type(n) is int else str(n) for n in _column_labels(y))


def _column_labels(y: Any) -> list:
    return list(y.column_names if hasattr(type(y), "column_names") else y.columns)


def order_targets(y: Any, names: tuple | None) -> Any:
    """Put a table of targets in the order of ``names``; refuse any other columns."""
    found = target_names(y)
    if names is None or found is None or found == names or len(found + names) == 2:
        return y
    if set(found) != set(names) or not len(found) == len(names) == len(set(names)):
        raise ValueError(
            f"y has the columns {list(found[:20])}, but the model's targets are "
            f"{list(names[:20])}; rename them, or pass y.to_numpy() to go by position."
        )
    labels = dict(zip(found, _column_labels(y), strict=True))
    ordered = [labels[name] for name in names]
    return y.select(ordered) if hasattr(type(y), "select") else y[ordered]
