"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Loss, Network, count_steps, train
from .._model.objectives import ClassCounts, UnknownLabelError
from .._model.online_state import DriftState, OnlineState
from .._model.rows import Rows
from .._parallel.executors import Executor
from .._training.config import TrainingConfig, require_same_shape
from .._training.fitting import start_encoder, start_model, train_one_pass
from .._training.params import NetworkParams
from .._training.seeds import Use, derive, draw_seed
from .._training.trainer import require_finite
from . import defaults
from .adaptation import follow, has_strayed, has_unseen_values
from .config import choose_online_configs, online_state, starting_params
from .drift import detect
from .growth import revive
from .outliers import screened
from .targets import observe_targets


class Arrival(NamedTuple):
    """What a caller that replays old rows knows of them.

    The last ``n_new`` rows are new, and it has run the drift detector on those alone.
    ``visits`` has the int32 positions to train on, if some rows are to count twice.
    """

    n_new: int
    drift: DriftState
    visits: np.ndarray | None = None


def update(
    params: NetworkParams,
    data: Dataset | Block,
    previous: Fit | None,
    classes: Any = None,
    arrival: Arrival | None = None,
) -> Fit:
    """Let the encoding follow the data when that is due, then train for one pass."""
    block, rows = data if isinstance(data, Block) else data.block, None
    if previous is not None:
        if isinstance(data, Dataset):
            require_same_shape(params, previous.model)
        if block is not None:
            previous = _observe(params, previous, block, arrival)
            if _may_wait(params, previous, block):
                rows = _encode_if_familiar(block, previous.model.encoder, classes)
    if rows is None:
        if isinstance(data, Block):
            data = Dataset(Executor(), data.X, data.y, data.weights)
        summary = _summarise(params, data, previous, classes)
        previous, sizes = _follow(params, summary, previous), summary.sizes
        state = online_state(previous)._replace(unsummarised=0)
    else:
        assert previous is not None
        state, sizes = online_state(previous), (len(rows),)
        state = state._replace(unsummarised=state.unsummarised + len(rows))

    visits = arrival and arrival.visits
    if visits is not None:
        sizes = (len(visits),)
    if arrival is not None:
        drift = DriftState(age=arrival.drift.age, alarm=arrival.drift.alarm)
        state = state._replace(drift=drift)
    model, seed = previous.model, derive(previous.seed, previous.n_iter)
    if state.drift.alarm:
        revived = (revive(n, derive(seed, Use.GROW)) for n in model.networks)
        model = replace(model, networks=tuple(revived))
        state = state._replace(reached=None)
    configs = choose_online_configs(params, previous, state, model, sizes)

    if rows is None and block is not None and _is_direct(block, configs):
        rows = model.encoder.rows(block)
    if rows is None:
        assert isinstance(data, Dataset)
        trained = train_one_pass(data, summary, model, configs, seed)
    else:
        trained = [
            _train(network, rows, config, seed + i, visits)
            for i, (network, config) in enumerate(
                zip(model.networks, configs, strict=True)
            )
        ]
    for (network, loss), config in zip(trained, configs, strict=True):
        require_finite(network, loss, config)
    loss = trained[0][1]
    losses = previous.losses + (loss.mean,) * bool(loss.weight)
    return Fit(
        replace(model, networks=tuple(network for network, _ in trained)),
        previous.seed,
        tuple(config.resolved() for config in configs),
        previous.n_iter + 1,
        losses[-defaults.MAX_CURVE :],
        previous.validation_losses,
        _advance(state, model.encoder, loss, sum(sizes), arrival is None),
        previous.importances,
    )


def _observe(
    params: NetworkParams, previous: Fit, block: Block, arrival: Arrival | None
) -> Fit:
    """Show the objective the new rows, each once."""
    if arrival is not None and arrival.n_new < len(block.y):
        block = block.take(slice(len(block.y) - arrival.n_new, None))
    model = observe_targets(previous.model, block, params.task)
    return previous if model is previous.model else replace(previous, model=model)


def _may_wait(params: NetworkParams, previous: Fit, block: Block) -> bool:
    """Tell whether familiar rows can be learned without summarising them."""
    n_calls = min(defaults.MAX_UNSUMMARISED_CALLS, previous.n_iter)
    n_rows = len(block.y)
    limit = min(n_calls * n_rows, defaults.MAX_UNSUMMARISED_ROWS)
    return (
        params.n_replicas in ("auto", "partitions", 1)
        and n_rows > 0
        and online_state(previous).unsummarised + n_rows <= limit
    )


def _is_direct(block: Block, configs: list[TrainingConfig]) -> bool:
    is_alone = all(config.n_replicas == 1 for config in configs)
    return is_alone and len(block.y) <= defaults.MAX_DIRECT_ROWS


def _summarise(
    params: NetworkParams, data: Dataset, previous: Fit | None, classes: Any
) -> Summary:
    encoder = previous and previous.model.encoder
    task = screened(params.task, encoder and encoder.target)
    summary = summarise_data(data, task, encoder and encoder.schema)
    if classes is None or summary.target.multilabel:
        return summary
    named = distinct_labels(np.asarray(classes))[1]
    target = summary.target.over(unite_labels(summary.target.classes, named))
    return summary._replace(target=target)


def _follow(params: NetworkParams, summary: Summary, previous: Fit | None) -> Fit:
    """Give a model whose encoding has taken in a summary."""
    if previous is None:
        seed = draw_seed(params.random_state)
        encoder = start_encoder(params, summary).without_statistics()
        return Fit(
            start_model(starting_params(params, encoder), encoder, summary, seed), seed
        )
    n_rows = online_state(previous).unsummarised + summary.n_rows
    n_rows = min(n_rows, defaults.MAX_UNSUMMARISED_CALLS * summary.n_rows)
    return replace(previous, model=follow(previous.model, summary, n_rows, params))


def _encode_if_familiar(block: Block, encoder: Encoder, classes: Any) -> Rows | None:
    """Encode the rows, unless the encoding has to follow them first."""
    seen: Any = encoder.target.seen
    named = (
        classes is not None and isinstance(seen, ClassCounts) and not seen.multilabel
    )
    if named and set(np.ravel(classes).tolist()) - set(seen.classes.tolist()):
        return None
    table = encoder.schema.read(block.X, grow=True)
    if table.schema != encoder.schema or has_unseen_values(encoder, table):
        return None
    try:
        rows = encoder.rows(Block(table, block.y, block.weights))
    except UnknownLabelError:
        return None
    return None if not len(rows) or has_strayed(encoder, rows.dense) else rows


def _train(
    network: Network,
    rows: Rows,
    config: TrainingConfig,
    seed: int,
    visits: np.ndarray | None,
) -> tuple[Network, Loss]:
    n_rows = len(rows if visits is None else visits)
    rates = config.rates(0.0, 1.0, count_steps(n_rows, config.optimizer.batch_size))
    return train(network, rows, config.optimizer, rates, seed, visits)


def _advance(
    state: OnlineState, encoder: Encoder, loss: Loss, n_rows: int, detects: bool
) -> OnlineState:
    """Note a pass. Each row's loss was taken before the step that learned from it."""
    reached, excess, n_seen, unsummarised, drift = state
    if loss.weight and reached is not None:  # Class weights of zero can leave none.
        share = min(n_rows / defaults.LOSS_MEMORY, 0.5)
        excess += share * (loss.mean - reached - excess)
    if detects:
        chunks = [(loss.mean * n_rows, n_rows)] if loss.weight else []
        drift = detect(drift, chunks, isinstance(encoder.target.seen, ClassCounts))
    return OnlineState(reached, excess, n_seen + n_rows, unsummarised, drift)
