"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from typing import Any

import numpy as np

from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels, unite_labels
from .._data.summaries import Summary
from .._model.encoder import Encoder
from .._model.network import Loss, Network, count_steps, train
from .._model.objectives import ClassCounts, UnknownLabelError
from .._model.predictor import Fit, Model
from .._training.config import TrainingConfig
from .._training.fitting import make_shards, start_encoder, start_model, summarise_data
from .._training.local_sgd import Replica, TrainingJob, run_pass
from .._training.seeds import Use, derive, draw_seed
from .._training.trainer import require_finite
from .adaptation import follow, has_strayed, has_unseen_values
from .defaults import (
    choose_online_config,
    measure_drift,
    resolved_after,
    restate_losses,
    starting_settings,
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
    settings: Any, data: Dataset, previous: Fit | None, classes: Any = None
) -> Fit:
    """Let the encoding follow the data when that is due, then train for one pass."""
    block = data.block
    if (
        block is not None
        and previous is not None
        and _may_wait(settings, previous, block)
    ):
        rows = _encode_if_familiar(block, previous.model.encoder, classes)
        if rows is not None:
            model, config = _prepare(settings, previous, previous.model, (len(rows),))
            trained = _train_directly(previous, model, rows, config)
            waiting = previous.unsummarised + len(rows)
            return _record(previous, model, *trained, config, waiting)

    summary = _summarise(settings, data, previous, classes)
    if previous is None:
        seed = draw_seed(settings.random_state)
        encoder = start_encoder(settings, data, summary)
        model = start_model(
            starting_settings(settings, encoder), encoder, summary, seed
        )
        previous = Fit(model, seed, {})
    else:
        n_rows = previous.unsummarised + summary.n_rows
        n_rows = min(n_rows, _MAX_UNSUMMARISED_CALLS * summary.n_rows)
        model = follow(previous.model, summary, n_rows, settings)
        previous = restate_losses(previous, model.encoder)
    model, config = _prepare(settings, previous, model, summary.sizes)
    if (
        block is not None
        and len(block.X) <= _MAX_DIRECT_ROWS
        and config.n_replicas == 1
    ):
        trained = _train_directly(previous, model, _encode(block, model), config)
    else:
        seed = derive(previous.seed, previous.n_iter)
        shards, _ = make_shards(data, None, summary, model.encoder, config, seed)
        job, replica = TrainingJob(config, shards, seed), Replica(model.network)
        ((replica, loss, _),) = run_pass(data.executor, [job], [replica], 0, [])
        trained = replica.network, loss
    return _record(previous, model, *trained, config, 0)


def _may_wait(settings: Any, previous: Fit, block: Block) -> bool:
    """Tell whether familiar rows can be learned without summarising them."""
    n_rows, n_calls = len(block.X), min(_MAX_UNSUMMARISED_CALLS, previous.n_iter)
    limit = min(n_calls * n_rows, _MAX_UNSUMMARISED_ROWS)
    is_alone = settings.n_replicas in ("auto", "partitions", 1)
    return is_alone and n_rows > 0 and previous.unsummarised + n_rows <= limit


def _prepare(
    settings: Any, previous: Fit, model: Model, sizes: tuple[int, ...]
) -> tuple[Model, TrainingConfig]:
    drift = measure_drift(settings, previous, model, sum(sizes))
    if drift > _ABRUPT:
        seed = derive(previous.seed, Use.GROW, previous.n_iter)
        model = Model(model.encoder, revive(model.network, seed))
    return model, choose_online_config(settings, previous, model, sizes, drift)


def _summarise(
    settings: Any, data: Dataset, previous: Fit | None, classes: Any
) -> Summary:
    summary = summarise_data(settings, data, previous)
    if classes is None or summary.target.multilabel:
        return summary
    named = distinct_labels(np.asarray(classes))[1]
    target = summary.target.over(unite_labels(summary.target.classes, named))
    return summary._replace(target=target)


def _encode(block: Block, model: Model) -> np.ndarray:
    encoder = model.encoder
    rows = encoder.rows(block)
    if not isinstance(encoder.target.seen, ClassCounts):
        targets = rows[:, encoder.n_features : encoder.width(False)]
        if len(rows) < _MAX_TARGET**2:  # With more, a row can be that far out by right.
            targets.clip(-_MAX_TARGET, _MAX_TARGET, out=targets)
    return rows


def _encode_if_familiar(
    block: Block, encoder: Encoder, classes: Any
) -> np.ndarray | None:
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
    return None if not len(rows) or has_strayed(encoder, rows) else rows


def _train_directly(
    previous: Fit, model: Model, rows: np.ndarray, config: TrainingConfig
) -> tuple[Network, Loss]:
    rates = config.rates(0.0, 1.0, count_steps(len(rows), config.optimizer.batch_size))
    seed = derive(previous.seed, previous.n_iter)
    return train(model.network, rows, config.optimizer, rates, seed)


def _record(
    previous: Fit,
    model: Model,
    network: Network,
    loss: Loss,
    config: TrainingConfig,
    unsummarised: int,
) -> Fit:
    require_finite(network, loss, config)
    losses = previous.losses
    if loss.weight:  # Class weights of zero can leave none.
        losses += (loss.mean,)
        losses = losses[-MAX_CURVE:]
    return Fit(
        Model(model.encoder, network),
        previous.seed,
        resolved_after(previous, config),
        previous.n_iter + 1,
        losses,
        previous.validation_losses,
        unsummarised,
    )
