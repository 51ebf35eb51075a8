"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from typing import Any

import numpy as np

from .._data.encoding import Encoding
from .._data.labels import distinct_labels, unite_labels
from .._data.pairing import Block, Dataset
from .._data.summaries import Summary
from .._data.targets import Labels, UnknownLabelError
from .._network.network import Loss, Network, count_steps, train
from .fitting import make_shards, start_encoding, start_model, summarise_data
from .following import follow, has_news, has_strayed
from .growth import revive
from .model import Fit, Model
from .pacing import (
    choose_online_recipe,
    measure_drift,
    resolved_after,
    restate_losses,
    starting_settings,
)
from .passes import require_finite
from .recipe import Recipe
from .rounds import Course, Replica, run_pass
from .seeds import Use, derive, draw_seed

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
        rows = _encode_if_familiar(block, previous.model.encoding, classes)
        if rows is not None:
            model, recipe = _prepare(settings, previous, previous.model, (len(rows),))
            trained = _train_directly(previous, model, rows, recipe)
            waiting = previous.unsummarised + len(rows)
            return _record(previous, model, *trained, recipe, waiting)

    summary = _summarise(settings, data, previous, classes)
    if previous is None:
        seed = draw_seed(settings.random_state)
        encoding = start_encoding(settings, data, summary)
        model = start_model(
            starting_settings(settings, encoding), encoding, summary, seed
        )
        previous = Fit(model, seed, {})
    else:
        n_rows = previous.unsummarised + summary.n_rows
        n_rows = min(n_rows, _MAX_UNSUMMARISED_CALLS * summary.n_rows)
        model = follow(previous.model, summary, n_rows, settings)
        previous = restate_losses(previous, model.encoding)
    model, recipe = _prepare(settings, previous, model, summary.sizes)
    if (
        block is not None
        and len(block.X) <= _MAX_DIRECT_ROWS
        and recipe.n_replicas == 1
    ):
        trained = _train_directly(previous, model, _encode(block, model), recipe)
    else:
        seed = derive(previous.seed, previous.n_iter)
        shards, _ = make_shards(data, None, summary, model.encoding, recipe, seed)
        course, replica = Course(recipe, shards, seed), Replica(model.network)
        ((replica, loss, _),) = run_pass(data.runner, [course], [replica], 0, [])
        trained = replica.network, loss
    return _record(previous, model, *trained, recipe, 0)


def _may_wait(settings: Any, previous: Fit, block: Block) -> bool:
    """Tell whether familiar rows can be learned without summarising them."""
    n_rows, n_calls = len(block.X), min(_MAX_UNSUMMARISED_CALLS, previous.n_iter)
    limit = min(n_calls * n_rows, _MAX_UNSUMMARISED_ROWS)
    is_alone = settings.n_replicas in ("auto", "partitions", 1)
    return is_alone and n_rows > 0 and previous.unsummarised + n_rows <= limit


def _prepare(
    settings: Any, previous: Fit, model: Model, sizes: tuple[int, ...]
) -> tuple[Model, Recipe]:
    drift = measure_drift(settings, previous, model, sum(sizes))
    if drift > _ABRUPT:
        seed = derive(previous.seed, Use.GROW, previous.n_iter)
        model = Model(model.encoding, revive(model.network, seed))
    return model, choose_online_recipe(settings, previous, model, sizes, drift)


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
    encoding = model.encoding
    rows = encoding.rows(block)
    if not isinstance(encoding.target.seen, Labels):
        targets = rows[:, encoding.n_features : encoding.width(False)]
        if len(rows) < _MAX_TARGET**2:  # With more, a row can be that far out by right.
            targets.clip(-_MAX_TARGET, _MAX_TARGET, out=targets)
    return rows


def _encode_if_familiar(
    block: Block, encoding: Encoding, classes: Any
) -> np.ndarray | None:
    """Encode the rows, unless the encoding has to follow them first."""
    seen: Any = encoding.target.seen
    named = classes is not None and isinstance(seen, Labels) and not seen.multilabel
    if named and set(np.ravel(classes).tolist()) - set(seen.classes.tolist()):
        return None
    table = encoding.schema.read(block.X)
    if has_news(encoding, table):
        return None
    try:
        rows = encoding.rows(Block(table, block.y, block.weights))
    except UnknownLabelError:
        return None
    return None if not len(rows) or has_strayed(encoding, rows) else rows


def _train_directly(
    previous: Fit, model: Model, rows: np.ndarray, recipe: Recipe
) -> tuple[Network, Loss]:
    rates = recipe.rates(0.0, 1.0, count_steps(len(rows), recipe.descent.batch_size))
    seed = derive(previous.seed, previous.n_iter)
    return train(model.network, rows, recipe.descent, rates, seed)


def _record(
    previous: Fit,
    model: Model,
    network: Network,
    loss: Loss,
    recipe: Recipe,
    unsummarised: int,
) -> Fit:
    require_finite(network, loss, recipe)
    losses = previous.losses
    if loss.weight:  # Class weights of zero can leave none.
        losses += (loss.mean,)
        losses = losses[-MAX_CURVE:]
    return Fit(
        Model(model.encoding, network),
        previous.seed,
        resolved_after(previous, recipe),
        previous.n_iter + 1,
        losses,
        previous.validation_losses,
        unsummarised,
    )
