"""Train members from other libraries, each in one task that holds all its rows."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._data.containers import SparseRows, join_rows, to_external
from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels
from .._data.summaries import Summary
from .._parallel.executors import DaskExecutor, Executor
from .._training.seeds import Use, derive
from .defaults import COPIES
from .sampling import Sampler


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


def check_external(members: Iterable, summary: Summary) -> None:
    """Refuse, before any training, what these members could not learn."""
    for member in members:
        if summary.target.multilabel:
            raise ValueError(
                "Multilabel targets need WNNClassifier members, not "
                f"{type(member).__name__}."
            )
        if summary.weighted:
            _weight_argument(member)


def _count_bytes(block: Block) -> int:
    X = block.X
    if isinstance(X, pd.DataFrame):
        return int(X.memory_usage(index=False, deep=True).sum())
    if isinstance(X, SparseRows):
        return X.matrix.data.nbytes + X.matrix.indices.nbytes
    return getattr(X, "nbytes", 0)


def _add(*counts: int) -> int:
    return sum(counts)


def count_bytes(data: Dataset) -> int:
    """Measure the raw features, in one pass."""
    return data.reduce(_count_bytes, _add)


def require_room(executor: Executor, member: Any, n_bytes: float) -> None:
    """Refuse a part that would not fit where its member is trained."""
    limit = executor.memory_limit()
    if isinstance(executor, DaskExecutor) and executor.has_cluster():
        # A cluster that has no worker yet shows one without memory.
        limit = min(worker.memory or np.inf for worker in executor.workers())
    if COPIES * n_bytes > limit:
        raise MemoryError(
            f"A member, {type(member).__name__}, must hold its share of the rows in "
            f"memory, but {COPIES} copies of {n_bytes / 1e6:,.0f} MB exceed the "
            f"{limit / 1e6:,.0f} MB of a worker. Use sampling='partition' with more "
            "members, larger workers, or WNNClassifier members, which need not."
        )


def _plain(block: Block) -> Block:
    """Drop rows of zero weight, and give labels the type that ``classes_`` has."""
    if block.weights is not None and not block.weights.all():
        block = block.take(np.flatnonzero(block.weights))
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


def fit_member(member: Any, block: Block, seed: int, classes: Any) -> Any:
    """Fit a clone or, given ``classes``, let a copy learn more."""
    block = block.take(np.random.default_rng(seed).permutation(len(block.X)))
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
    members: Mapping[int, Any],
    sampler: Sampler,
    seed: int,
    *,
    with_held: bool = False,
    classes: Any = None,
) -> dict[int, Any]:
    """Train each member, by its number, on its part, in its own order of the rows."""
    executor, gathered, calls = sampler.data.executor, {}, []
    for i, member in members.items():
        if (part := sampler.part_of(i)) not in gathered:
            blocks = sampler.rows(part, with_held).map(_plain, lambda _: ())
            gathered[part] = executor.call(_gather, *blocks)
        calls.append((member, gathered[part], derive(seed, Use.ORDER, i), classes))
    trained = executor.compute(executor.map(fit_member, calls))
    return dict(zip(members, trained, strict=True))
