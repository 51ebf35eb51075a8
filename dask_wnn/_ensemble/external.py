"""Train members from other libraries, each in one task that holds its whole share."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._data.containers import join_rows, to_external
from .._data.dataset import Block
from .._data.labels import distinct_labels
from .._parallel.executors import Executor, Handle
from .._training.seeds import Use, derive
from .sampling import LabelCounts, Subset

COPIES = 3  # Of its share that a task holds: the pieces, their join, and its shuffle.


def _weight_argument(member: Any) -> str:
    """Name the argument by which a member's ``fit`` takes weights."""
    if hasattr(member, "steps"):  # A pipeline.
        if get_config()["enable_metadata_routing"]:
            return "sample_weight"
        name, last = member.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(member, "sample_weight"):
        raise ValueError(
            f"sample_weight was given, but a member, {type(member).__name__}, takes "
            "no weights; leave them out, or choose other members."
        )
    return "sample_weight"


def check_external(members: Sequence, label_counts: LabelCounts) -> None:
    """Refuse, before any training, what these members could not learn."""
    for member in members:
        if label_counts.labels.multilabel:
            raise ValueError(
                "Multilabel targets need WNNClassifier members, not "
                f"{type(member).__name__}."
            )
        if label_counts.weighted:
            _weight_argument(member)


def require_room(executor: Executor, member: Any, n_bytes: float) -> None:
    """Refuse a share that would not fit where its member is trained."""
    limit = executor.memory_limit()
    if COPIES * n_bytes > limit:
        raise MemoryError(
            f"A member, {type(member).__name__}, must hold its share of the rows in "
            f"memory, but {COPIES} copies of {n_bytes / 1e6:,.0f} MB exceed the "
            f"{limit / 1e6:,.0f} MB of a worker. Use sampling='partition' with more "
            "members, larger workers, or WNNClassifier members, which need not."
        )


def _plain(block: Block) -> Block:
    """Give the labels as the NumPy values that ``classes_`` holds."""
    if not len(block.X):
        return block
    codes, labels = distinct_labels(block.y)
    return replace(block, y=labels[codes])


def _gather(*blocks: Block) -> Block:
    X, y, weights = zip(
        *((b.X, b.y, b.weights) for b in blocks if len(b.X)), strict=True
    )
    joined = join_rows(*X)
    if isinstance(joined, pd.DataFrame):  # Unlike categories are joined as objects.
        names = X[0].select_dtypes("category").columns
        joined = joined.astype(dict.fromkeys(names, "category"))
    return Block(
        joined, join_rows(*y), None if weights[0] is None else join_rows(*weights)
    )


def _reorder(block: Block, seed: int) -> Block:
    order = np.random.default_rng(seed).permutation(len(block.X))
    return block.take(order)


def fit_member(member: Any, block: Block, seed: int, classes: Any) -> Any:
    """Fit a clone or, given ``classes``, let a copy learn more."""
    block = _reorder(block, seed)
    X, y, weights = to_external(block.X), block.y, block.weights
    if classes is None and (y == y[0]).all():  # Most classifiers refuse one class.
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(X, y)
    options = {} if weights is None else {_weight_argument(member): weights}
    member = clone(member) if classes is None else copy.deepcopy(member)
    try:
        if classes is None:
            member.fit(X, y, **options)
        else:
            member.partial_fit(X, y, classes=classes, **options)
    except Exception as error:
        error.add_note(
            f"This came from a member, {type(member).__name__}, whose share has "
            f"{len(y):,} row(s) of {len(set(y))} class(es)."
        )
        raise
    return member


def train_external(
    members: Sequence,
    shares: Sequence[Subset],
    label_counts: LabelCounts,
    seed: int,
    classes: Any = None,
) -> list:
    """Train each member on its share, in its own order of the rows."""
    executor = shares[0].executor
    gathered: dict[Subset, Handle] = {}
    for member, share in zip(members, shares, strict=True):
        if share not in gathered:
            if share.is_lazy:
                fraction = sum(share.sizes) / label_counts.n_rows
                require_room(executor, member, label_counts.n_bytes * fraction)
            gathered[share] = executor.call(_gather, *share.map(_plain, lambda i: ()))
    calls = [
        (member, gathered[shares[i]], derive(seed, Use.ORDER, i), classes)
        for i, member in enumerate(members)
    ]
    return executor.compute(executor.map(fit_member, calls))
