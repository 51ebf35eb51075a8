"""One more step of an ensemble on a stream."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.summaries import infer_schema
from .._model.objectives import ClassCounts, ClassObjective
from .._online import update as online
from .._parallel.executors import Executor
from .._training.seeds import derive, draw_seed
from .committee import Committee
from .external import check_external, train_external
from .fitting import EnsembleFit, require_known, train_by_kind
from .members import is_network, make_members
from .sampling import StratifiedSplit, Subset, count_labels
from .selection import Selection

_THREADED_ROWS = 2048  # Fewer are learned before threads could start.


def _start(settings: Any, data: Dataset, labels: ClassCounts) -> EnsembleFit:
    """Give untrained members, and room for these classes."""
    seed = draw_seed(settings.random_state)
    members = make_members(settings.estimator, settings.n_estimators, seed)
    selection = Selection.everyone(len(members))
    nothing = np.zeros(len(labels.classes))
    labels = labels._replace(counts=nothing, weights=nothing, weight=0.0)
    committee = Committee(
        *(infer_schema(data), ClassObjective(labels, None)),
        *(tuple(members), selection.weights),
    )
    sampling = "reorder" if settings.sampling == "auto" else settings.sampling
    return EnsembleFit(committee, selection, sampling, seed, 0)


def _update_network(member: Any, data: Dataset, classes: np.ndarray) -> Any:
    member = copy.copy(member)
    member._fit = online.update(member._params, data, member._fit, classes)
    return member


def _update_networks(
    members: Sequence, shares: Sequence[Subset], classes: np.ndarray
) -> list:
    if shares[0].is_lazy:
        return [*map(partial(_update_network, classes=classes), members, shares)]

    def read(block: Block) -> Dataset:
        # A first batch must show its columns; later ones are read once for all.
        X = block.X if members[0]._fit is None else members[0]._schema.read(block.X)
        return Dataset(Executor(), X, block.y, block.weights)

    batches = {share: share.map(read, lambda i: ())[0] for share in set(shares)}
    calls = [(m, batches[s], classes) for m, s in zip(members, shares, strict=True)]
    executor = (
        shares[0].executor if shares[0].sizes[0] >= _THREADED_ROWS else Executor()
    )
    return executor.map(_update_network, calls)


def update(
    settings: Any, data: Dataset, previous: EnsembleFit | None, classes: Any
) -> EnsembleFit:
    """Let the kept members learn more rows. The selection stays as it is."""
    label_counts = count_labels(data)
    labels = label_counts.labels
    if classes is not None and not labels.multilabel:
        named = distinct_labels(np.asarray(classes))[1]
        labels = labels.over(unite_labels(labels.classes, named))
    state = previous or _start(settings, data, labels)
    members, known = list(state.model.members), state.model.target.seen
    if labels.multilabel != known.multilabel:
        raise ValueError("y has another number of columns than in earlier training.")
    if external := [member for member in members if not is_network(member)]:
        check_external(external, label_counts)
        advice = " Members of other libraries must be told all classes at the start."
        require_known(labels, known, advice)
    labels, seed = known.merge(labels), derive(state.seed, state.n_rows)

    # A member cannot wait for its first row, so a tiny first batch goes to all.
    can_divide = previous is not None or label_counts.n_rows >= len(members)
    n_parts = len(members) if can_divide and state.sampling == "partition" else 1
    split = StratifiedSplit(data, label_counts, n_parts, 0.0, seed, state.n_rows)
    shares = split.shares(range(len(members)))
    busy = [i for i, share in enumerate(shares) if share.n_rows]
    trained = train_by_kind(
        [members[i] for i in busy],
        [shares[i] for i in busy],
        partial(_update_networks, classes=labels.classes),
        partial(
            train_external, label_counts=label_counts, seed=seed, classes=labels.classes
        ),
    )
    for i, member in zip(busy, trained, strict=True):
        members[i] = member
    target = ClassObjective(labels, None)
    committee = replace(state.model, target=target, members=tuple(members))
    return state._replace(model=committee, n_rows=state.n_rows + label_counts.n_rows)
