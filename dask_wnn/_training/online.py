"""One more pass over new rows, as ``partial_fit`` and streams take it."""

from typing import Any

import numpy as np

from .._data.encoding import Encoding
from .._data.pairing import Block, Dataset
from .._data.summaries import Summary
from .._data.targets import Labels, UnknownLabelError, distinct_labels, unite_labels
from .fitting import make_shards, start_encoding, start_model, summarise_data
from .following import follow, has_news
from .mixing import Shard
from .model import Fit, Model
from .passes import require_finite
from .recipe import choose_recipe
from .rounds import Course, Replica, Visit, local_step, run_pass
from .seeds import derive, draw_seed

MAX_CURVE = 1000  # The latest losses that are kept.
MAX_UNSUMMARISED = 512  # Rows; summarising costs more than learning a small batch.


def update(
    settings: Any, data: Dataset, previous: Fit | None, classes: Any = None
) -> Fit:
    """Let the encoding follow the data when that is due, then train for one pass."""
    block = data.block
    if block is not None and previous is not None:
        encoding = previous.model.encoding
        waiting = previous.unsummarised + len(block.X)
        is_due = waiting > min(MAX_UNSUMMARISED, encoding.n_rows // 4)
        if len(block.X) and not is_due and _knows(encoding, classes):
            rows = _encode_if_familiar(block, encoding)
            if rows is not None and len(rows):
                return _learn(settings, previous, previous.model, data, rows, waiting)

    summary = summarise_data(settings, data, previous)
    if classes is not None and not summary.target.multilabel:
        named = distinct_labels(np.asarray(classes))[1]
        target = summary.target.over(unite_labels(summary.target.classes, named))
        summary = summary._replace(target=target)
    if previous is None:
        seed = draw_seed(settings.random_state)
        model = start_model(
            settings, start_encoding(settings, data, summary), seed, True
        )
        previous = Fit(model, seed, {})
    else:
        n_rows = previous.unsummarised + summary.n_rows
        model = follow(previous.model, summary, n_rows, settings)
    return _learn(settings, previous, model, data, summary, 0)


def _knows(encoding: Encoding, classes: Any) -> bool:
    seen = encoding.target.seen
    if classes is None or not isinstance(seen, Labels) or seen.multilabel:
        return True
    return set(np.asarray(classes).tolist()) <= set(seen.classes.tolist())


def _encode_if_familiar(block: Block, encoding: Encoding) -> np.ndarray | None:
    table = encoding.schema.read(block.X)
    if has_news(encoding, table):
        return None
    try:
        return encoding.rows(Block(table, block.y, block.weights))
    except UnknownLabelError:
        return None


def _learn(
    settings: Any,
    previous: Fit,
    model: Model,
    data: Dataset,
    known: np.ndarray | Summary,
    unsummarised: int,
) -> Fit:
    """Train on the data, of which either the encoded rows or a summary is known."""
    sizes = known.sizes if isinstance(known, Summary) else (len(known),)
    recipe = choose_recipe(settings, model, sizes, False, online=True)
    seed, replica = derive(previous.seed, previous.n_iter), Replica(model.network)
    if not isinstance(known, Summary):
        visit = Visit(0, (0, 1, 1), (0.0, 1.0), seed)
        replica = local_step(replica, Shard(known, known[:0]), visit, recipe)
        loss = replica.loss
    else:
        shards, _ = make_shards(data, None, known, model.encoding, recipe, seed)
        course = Course(recipe, shards, seed)
        ((replica, loss, _),) = run_pass(data.runner, [course], [replica], 0, [])
    require_finite(replica.network, loss, recipe)
    return Fit(
        *(Model(model.encoding, replica.network), previous.seed, recipe.resolved()),
        previous.n_iter + 1,
        (*previous.losses[1 - MAX_CURVE :], loss.mean),
        *(previous.validation_losses, unsummarised),
    )
