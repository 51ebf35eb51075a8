"""Columns' labels, and how those of a block are matched with the expected ones."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

_SHOWN = 20  # Labels in one message.


class PrintedLabel(str):
    """The text of a label that is no plain value, such as a date. It is not a name."""


def _storable(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_storable, label))
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, str | int | float):
        return label
    return PrintedLabel(label)


def given_labels(X: Any) -> list | None:
    """Give X's labels as they are, if it has any."""
    labels = getattr(X, "columns", None)
    return labels if labels is None or isinstance(labels, list) else labels.tolist()


def read_labels(X: Any) -> tuple | None:
    """Give X's labels in a form that can be stored, if they tell its columns apart."""
    if (labels := given_labels(X)) is None:
        return None
    n_texts = sum(isinstance(label, str) for label in labels)
    if 0 < n_texts < len(labels):
        raise TypeError(
            "X mixes text and other column names; use X.columns.astype(str)."
        )
    if len(set(labels)) == len(labels):
        return tuple(map(_storable, labels))
    if n_texts:
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X repeats the column names {repeated}; make them unique.")
    return None


def as_text(label: Any) -> str:
    """Give a label as a file's header would, so that 7 and "7" are one."""
    return str(_storable(label))


def match_labels(expected: Sequence, given: list) -> list[int] | None:
    """Give the place of each expected label, or None if position has to decide."""
    places = {as_text(label): place for place, label in enumerate(given)}
    wanted = dict.fromkeys(map(as_text, expected))
    if len(places) == len(given) and places.keys() == wanted.keys():
        return [places[label] for label in wanted]
    if given == [*range(len(given))]:
        return None
    if isinstance(given[0], str) and list(expected) == [*range(len(expected))]:
        return None
    missing = [label for label in expected if as_text(label) not in places]
    extra = [label for label in given if as_text(label) not in wanted]
    faults = [
        f"{fault} {labels[:_SHOWN]}"
        for fault, labels in (("lacks", missing), ("has the unexpected", extra))
        if labels
    ]
    raise ValueError(
        f"X, or a partition of it, {' and '.join(faults) or 'repeats some'} columns. "
        "The feature names should match those that were passed during fit, in every "
        "partition."
    )
