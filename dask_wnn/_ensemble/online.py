"""One more step of an ensemble on a stream."""

from typing import Any

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.schema import Schema
from .._data.split import StratifiedSplit, persisted
from .._data.summaries import summarise_data
from .._estimators.online import learn
from .._parallel.executors import Executor
from .._training.seeds import derive, draw_seed
from .committee import Committee
from .defaults import THREADED_ROWS
from .external import check_external, count_bytes, require_room, train_external
from .fitting import EnsembleFit, require_known
from .members import EnsembleParams, by_kind, make_members
from .sampling import Sampler
from .selection import Selection


def update(
    params: EnsembleParams, data: Dataset, previous: EnsembleFit | None, classes: Any
) -> EnsembleFit:
    """Let the kept members learn more rows. The selection stays as it is."""
    if previous is None:
        seed, n_seen = draw_seed(params.random_state), 0
        members = make_members(params, seed)
        selection = Selection.untested(np.ones(len(members), bool))
        sampling = "reorder" if params.sampling == "auto" else params.sampling
    else:
        model, selection, sampling, seed, n_seen = previous
        members = dict(enumerate(model.members))
    summary = summarise_data(data, params.task, model.schema if previous else None)
    labels, others = summary.target, by_kind(members)[1]
    check_external(others.values(), summary)
    if classes is not None and not labels.multilabel:
        named = distinct_labels(np.asarray(classes))[1]
        labels = labels.over(unite_labels(labels.classes, named))
    if previous is not None:
        known = model.target.seen
        if labels.multilabel != known.multilabel:
            raise ValueError(
                "y has another number of columns than in earlier training."
            )
        if others:
            advice = (
                " Members of other libraries must be told all classes at the start."
            )
            require_known(labels, known, advice)
        labels = known.merge(labels)
    target = params.task.objective(labels)

    # A member cannot wait for its first row, so a tiny first batch goes to all.
    can_divide = previous is not None or summary.n_rows >= len(members)
    n_parts = len(members) if can_divide and sampling == "partition" else 1
    if others and data.block is None:
        require_room(data.executor, others[min(others)], count_bytes(data) / n_parts)
    split = StratifiedSplit(summary.sizes, n_parts, derive(seed, n_seen), n_seen)
    sampler = Sampler(persisted(data), split, target)
    busy = {i for i in range(n_parts) if sum(split.part_sizes(i))}
    networks, others = by_kind(
        {i: member for i, member in members.items() if sampler.part_of(i) in busy}
    )
    members |= train_external(others, sampler, split.seed, classes=labels.classes)
    members |= _update_networks(networks, sampler, summary.schema, labels.classes)
    model = Committee(summary.schema, target, (*members.values(),), selection.weights)
    return EnsembleFit(model, selection, sampling, seed, n_seen + summary.n_rows)


def _update_networks(
    networks: dict[int, Any], sampler: Sampler, schema: Schema, classes: np.ndarray
) -> dict[int, Any]:
    def read(part: int) -> Dataset | Block:
        """Read rows in memory once for all, with the schema that they have grown."""
        rows = sampler.rows(part)
        if (block := rows.block) is None:
            return rows
        return Block(schema.read(block.X), block.y, block.weights)

    batches = {part: read(part) for part in {*map(sampler.part_of, networks)}}
    calls = [
        (m, batches[sampler.part_of(i)], classes, None) for i, m in networks.items()
    ]
    block = sampler.data.block
    is_threaded = block is not None and len(block.X) >= THREADED_ROWS
    executor = sampler.data.executor if is_threaded else Executor()
    return dict(zip(networks, executor.map(learn, calls), strict=True))
