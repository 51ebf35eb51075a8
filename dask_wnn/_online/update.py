"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.fit import Fit, Resolved
from .._model.network import Loss, Network, evaluate, run_sgd
from .._model.objectives import ClassCounts, UnknownLabelError
from .._model.online_state import DriftState, OnlineState
from .._model.predictor import Model
from .._model.rows import Rows
from .._parallel.executors import Executor
from .._training.architecture import require_same_shape
from .._training.divergence import require_finite
from .._training.fitting import start_encoder, train_one_pass
from .._training.params import NetworkParams
from .._training.seeds import Use, derive, draw_seed
from . import defaults
from .adaptation import follow, has_strayed, has_unseen_values
from .config import PassConfig, choose_passes, lost_skill, online_state
from .drift import detect
from .networks import shrink_and_perturb, start_online
from .outliers import bound_weights, screened
from .targets import observe_targets


class ReplayInfo(NamedTuple):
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
    replay: ReplayInfo | None = None,
) -> Fit:
    """Let the encoding follow the data when that is due, then train for one pass.

    A ``Block`` has been checked against the model, and so have the parameters.
    """
    if previous is not None and isinstance(data, Dataset):
        require_same_shape(params, previous.model)
    data = _with_bounded_weights(data, previous)
    previous, state, batch = _adapt(params, data, previous, classes, replay)
    model, seed = previous.model, derive(previous.seed, previous.n_iter)
    if replay is not None:
        drift = DriftState(age=replay.drift.age, alarm=replay.drift.alarm)
        state = OnlineState(*state[:-1], drift)
    if state.drift.alarm:
        model = _loosen(previous, state, batch.rows, derive(seed, Use.GROW))
        state = state._replace(reached=None)
    passes = choose_passes(params, previous, state, model, batch.sizes)
    networks, loss = _train(model, batch, passes, seed)
    losses = previous.losses + (loss.mean,) * bool(loss.weight)
    n_new = sum(batch.sizes) if replay is None else replay.n_new
    return Fit(
        Model(model.encoder, networks, model.weights),
        previous.seed,
        tuple(Resolved(p.pace * p.config.rate, *p.resolved[1:]) for p in passes),
        previous.n_iter + 1,
        losses[-defaults.MAX_CURVE :],
        previous.validation_losses,
        _advance(state, loss, n_new, replay is None),
        previous.importances,
    )


def _with_bounded_weights(
    data: Dataset | Block, previous: Fit | None
) -> Dataset | Block:
    block = data if isinstance(data, Block) else data.block
    if block is None or block.weights is None:
        return data
    encoder = previous and previous.model.encoder
    usual = encoder.target.seen.weight / encoder.n_rows if encoder else None
    weights = bound_weights(block.weights, usual)
    return data if weights is block.weights else replace(block, weights=weights)


class _Batch(NamedTuple):
    """What to train on: encoded ``rows`` if they are few, and else summarised data."""

    sizes: tuple[int, ...]
    rows: Rows | None
    visits: np.ndarray | None
    data: Dataset | None = None
    summary: Summary | None = None


def _adapt(
    params: NetworkParams,
    data: Dataset | Block,
    previous: Fit | None,
    classes: Any,
    replay: ReplayInfo | None,
) -> tuple[Fit, OnlineState, _Batch]:
    """Give a model that can read the data, and the data as it reads them."""
    block = data if isinstance(data, Block) else data.block
    visits = None if replay is None else replay.visits
    if previous is not None and block is not None:
        previous = _observe(params, previous, block, replay)
        state = online_state(previous)
        if _may_wait(params, previous, block):
            rows = _encode_if_familiar(block, previous.model.encoder, classes)
            if rows is not None:
                state = OnlineState(
                    *state[:3], state.unsummarised + len(rows), state.drift
                )
                sizes = (len(rows if visits is None else visits),)
                return previous, state, _Batch(sizes, rows, visits)
    if isinstance(data, Block):
        data = Dataset(Executor(), data.X, data.y, data.weights)
    summary = _summarise(params, data, previous, classes)
    previous = _follow(params, summary, previous)
    batch = _Batch(summary.sizes, None, None, data, summary)
    if block is not None and _is_direct(params, block):
        rows = previous.model.encoder.rows(block)
        batch = _Batch((len(rows if visits is None else visits),), rows, visits)
    return previous, online_state(previous)._replace(unsummarised=0), batch


def _observe(
    params: NetworkParams, previous: Fit, block: Block, replay: ReplayInfo | None
) -> Fit:
    """Show the objective the new rows, each once."""
    if replay is not None and replay.n_new < len(block.y):
        block = block.take(slice(len(block.y) - replay.n_new, None))
    model = observe_targets(previous.model, block, params.task)
    return previous if model is previous.model else replace(previous, model=model)


def _is_direct(params: NetworkParams, block: Block) -> bool:
    """Tell whether rows can be learned as they are, without shards or replicas."""
    is_alone = params.n_replicas in ("auto", "partitions", 1)
    return is_alone and 0 < len(block.y) <= defaults.MAX_DIRECT_ROWS


def _may_wait(params: NetworkParams, previous: Fit, block: Block) -> bool:
    """Tell whether familiar rows can be learned without summarising them."""
    if previous.model.encoder.n_rows < defaults.SUMMARISED_ROWS:
        return False
    n_rows, n_calls = len(block.y), min(defaults.UNSUMMARISED_CALLS, previous.n_iter)
    limit = min(n_calls * n_rows, defaults.UNSUMMARISED_ROWS)
    waiting = online_state(previous).unsummarised + n_rows
    return waiting <= limit and _is_direct(params, block)


def _summarise(
    params: NetworkParams, data: Dataset, previous: Fit | None, classes: Any
) -> Summary:
    known = None if previous is None else previous.model.encoder
    task = screened(params.task, known.target if known else None)
    summary = summarise_data(data, task, known.schema if known else None)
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
        return Fit(start_online(params, encoder, summary, seed), seed)
    n_rows = online_state(previous).unsummarised + summary.n_rows
    n_rows = min(n_rows, defaults.UNSUMMARISED_CALLS * summary.n_rows)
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


def _loosen(previous: Fit, state: OnlineState, rows: Rows | None, seed: int) -> Model:
    """After a drift, draw as much of each network anew as the model has lost skill."""
    model = previous.model
    loss = previous.losses[-1] if rows is None else evaluate(model.network, rows).mean
    amount = defaults.SHRINK * lost_skill(model, loss, state.usual or 0.0) ** 2
    networks = (
        shrink_and_perturb(network, amount, derive(seed, i))
        for i, network in enumerate(model.networks)
    )
    return replace(model, networks=tuple(networks))


def _train(
    model: Model, batch: _Batch, passes: list[PassConfig], seed: int
) -> tuple[tuple[Network, ...], Loss]:
    """Give the networks after their passes, and the leading one's loss."""
    if batch.rows is None:
        assert batch.data is not None and batch.summary is not None
        configs = [each.config.scaled(each.pace) for each in passes]
        trained = train_one_pass(batch.data, batch.summary, model, configs, seed)
    else:
        trained = [
            run_sgd(
                network,
                batch.rows,
                each.config.optimizer,
                each.pace * each.rates,
                derive(seed, i) if i else seed,
                batch.visits,
            )
            for i, (network, each) in enumerate(
                zip(model.networks, passes, strict=True)
            )
        ]
    for (network, loss), each in zip(trained, passes, strict=True):
        require_finite(network, loss, each.config)
    return tuple(network for network, _ in trained), trained[0][1]


def _advance(state: OnlineState, loss: Loss, n_rows: int, detects: bool) -> OnlineState:
    """Note a pass. Each row's loss was taken before the step that learned from it."""
    reached, usual, n_seen, unsummarised, drift = state
    if loss.weight:  # Class weights of zero can leave none.
        share = min(n_rows / defaults.LOSS_MEMORY, 0.5)
        usual = loss.mean if usual is None else usual + share * (loss.mean - usual)
    if detects:
        chunks = [(loss.mean * n_rows, n_rows)] if loss.weight else []
        drift = detect(drift, chunks)
    return OnlineState(reached, usual, n_seen + n_rows, unsummarised, drift)
