"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Loss, Network, count_steps, train
from .._model.objectives import ClassCounts, UnknownLabelError
from .._model.online_state import OnlineState
from .._model.predictor import Model
from .._model.rows import Rows
from .._training.config import TrainingConfig
from .._training.fitting import (
    start_encoder,
    start_model,
    train_one_pass,
)
from .._training.params import NetworkParams
from .._training.seeds import Use, derive, draw_seed
from .._training.trainer import require_finite
from .adaptation import follow, has_strayed, has_unseen_values
from .defaults import (
    choose_online_config,
    measure_drift,
    online_state,
    restate_losses,
    starting_params,
)
from .growth import revive

MAX_CURVE = 1000  # The latest losses that are kept.
# Summarising costs more than learning a small batch, so the encoding looks at
# only one in so many, unless a batch holds something new.
_MAX_UNSUMMARISED_CALLS, _MAX_UNSUMMARISED_ROWS = 48, 2**15
_MAX_DIRECT_ROWS = 2**16  # More are dealt into shards, as in a fit.
_ABRUPT = 0.3  # The loss of skill at which ignored inputs get another chance.
_MAX_TARGET = 30.0  # Scales. A spike beyond it would stall the solver for long.


def update(
    params: NetworkParams, data: Dataset, previous: Fit | None, classes: Any = None
) -> Fit:
    """Let the encoding follow the data when that is due, then train for one pass."""
    block = data.block
    if (
        block is not None
        and previous is not None
        and _may_wait(params, previous, block)
    ):
        rows = _encode_if_familiar(block, previous.model.encoder, classes)
        if rows is not None:
            model, config = _prepare(params, previous, previous.model, (len(rows),))
            trained = _train_directly(previous, model, rows, config)
            waiting = online_state(previous).unsummarised + len(rows)
            return _record(previous, model, trained, config, waiting)

    summary = _summarise(params, data, previous, classes)
    if previous is None:
        seed = draw_seed(params.random_state)
        encoder = start_encoder(params, summary)
        model = start_model(starting_params(params, encoder), encoder, summary, seed)
        previous = Fit(model, seed)
    else:
        n_rows = online_state(previous).unsummarised + summary.n_rows
        n_rows = min(n_rows, _MAX_UNSUMMARISED_CALLS * summary.n_rows)
        model = follow(previous.model, summary, n_rows, params)
        previous = restate_losses(previous, model.encoder)
    model, config = _prepare(params, previous, model, summary.sizes)
    if (
        block is not None
        and len(block.X) <= _MAX_DIRECT_ROWS
        and config.n_replicas == 1
    ):
        trained = _train_directly(previous, model, _encode(block, model), config)
    else:
        seed = derive(previous.seed, previous.n_iter)
        configs = [config] * len(model.networks)
        trained = train_one_pass(data, summary, model, configs, seed)
    return _record(previous, model, trained, config, 0)


def _may_wait(params: NetworkParams, previous: Fit, block: Block) -> bool:
    """Tell whether familiar rows can be learned without summarising them."""
    n_rows, n_calls = len(block.X), min(_MAX_UNSUMMARISED_CALLS, previous.n_iter)
    limit = min(n_calls * n_rows, _MAX_UNSUMMARISED_ROWS)
    is_alone = params.n_replicas in ("auto", "partitions", 1)
    return (
        is_alone
        and n_rows > 0
        and online_state(previous).unsummarised + n_rows <= limit
    )


def _prepare(
    params: NetworkParams, previous: Fit, model: Model, sizes: tuple[int, ...]
) -> tuple[Model, TrainingConfig]:
    drift = measure_drift(params, previous, model, sum(sizes))
    if drift > _ABRUPT:
        seed = derive(previous.seed, Use.GROW, previous.n_iter)
        model = replace(model, networks=tuple(revive(n, seed) for n in model.networks))
    return model, choose_online_config(params, previous, model, sizes, drift)


def _summarise(
    params: NetworkParams, data: Dataset, previous: Fit | None, classes: Any
) -> Summary:
    summary = summarise_data(
        data, params.task, previous.model.encoder.schema if previous else None
    )
    if classes is None or summary.target.multilabel:
        return summary
    named = distinct_labels(np.asarray(classes))[1]
    target = summary.target.over(unite_labels(summary.target.classes, named))
    return summary._replace(target=target)


def _encode(block: Block, model: Model) -> Rows:
    encoder = model.encoder
    rows = encoder.rows(block)
    if not isinstance(encoder.target.seen, ClassCounts):
        targets = rows.dense[:, encoder.n_features : encoder.width(False)]
        if len(rows) < _MAX_TARGET**2:  # With more, a row can be that far out by right.
            targets.clip(-_MAX_TARGET, _MAX_TARGET, out=targets)
    return rows


def _encode_if_familiar(block: Block, encoder: Encoder, classes: Any) -> Rows | None:
    """Encode the rows, unless the encoding has to follow them first."""
    seen: Any = encoder.target.seen
    named = (
        classes is not None and isinstance(seen, ClassCounts) and not seen.multilabel
    )
    if named and set(np.ravel(classes).tolist()) - set(seen.classes.tolist()):
        return None
    table = encoder.schema.read(block.X)
    if has_unseen_values(encoder, table):
        return None
    try:
        rows = encoder.rows(Block(table, block.y, block.weights))
    except UnknownLabelError:
        return None
    return None if not len(rows) or has_strayed(encoder, rows.dense) else rows


def _train_directly(
    previous: Fit, model: Model, rows: Rows, config: TrainingConfig
) -> list[tuple[Network, Loss]]:
    rates = config.rates(0.0, 1.0, count_steps(len(rows), config.optimizer.batch_size))
    seed = derive(previous.seed, previous.n_iter)
    return [train(n, rows, config.optimizer, rates, seed) for n in model.networks]


def _record(
    previous: Fit,
    model: Model,
    trained: list[tuple[Network, Loss]],
    config: TrainingConfig,
    unsummarised: int,
) -> Fit:
    for network, loss in trained:
        require_finite(network, loss, config)
    losses, loss, state = previous.losses, trained[0][1], online_state(previous)
    if loss.weight:  # Class weights of zero can leave none.
        losses += (loss.mean,)
        losses = losses[-MAX_CURVE:]
    return Fit(
        Model(model.encoder, tuple(network for network, _ in trained), model.weights),
        previous.seed,
        (config.resolved(),) * len(trained),
        previous.n_iter + 1,
        losses,
        previous.validation_losses,
        OnlineState(state.reached, state.n_calls + 1, unsummarised),
        previous.importances,
    )
