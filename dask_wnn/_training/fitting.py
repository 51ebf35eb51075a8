"""One fit, from users' data to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.columns import Schema
from .._data.encoding import Encoding
from .._data.labels import require_weighted_classes
from .._data.pairing import Dataset
from .._data.runners import Handle
from .._data.summaries import Summary, merge_summaries, require_rows, summarise
from .._data.targets import ClassCoding, Coding, Labels, Quantities, QuantityCoding
from .._network.network import initialise
from .checkpoints import Checkpoint
from .following import follow
from .mixing import SHARD_BYTES, deal, encode_blocks, held_rows, require_memory
from .model import Fit, Model
from .passes import Run, require_useful, run_passes
from .progress import show_progress
from .recipe import Recipe, choose_architecture, choose_recipe
from .rounds import Course, Replica
from .seeds import Use, derive, draw_seed


def fit(
    settings: Any, data: Dataset, validation: Dataset | None, previous: Fit | None
) -> Fit:
    """Train on paired data, carrying on from ``previous`` if it is given.

    ``settings`` has the estimators' parameters as attributes.
    """
    # Summarise.
    summary = summarise_data(settings, data, previous)
    if previous is None:
        require_classes(summary, [settings])
    seed = draw_seed(settings.random_state) if previous is None else previous.seed
    if previous is None:
        encoding = start_encoding(settings, data, summary)
        model = start_model(settings, encoding, summary, seed)
    else:
        model = follow(previous.model, summary, summary.n_rows, settings)
    recipe = choose_recipe(
        settings, model, summary.sizes, validation is not None, summary.evenness
    )
    if validation is not None:
        summarise_validation(settings, validation, model.encoding.schema)

    run, checkpoint = Run(Replica(model.network), model.network), None
    if settings.checkpoint is not None:
        facts: list = [model.network.architecture, recipe]
        facts += [] if settings.random_state is None else [seed]
        facts += [] if previous is None else [model.network.state]
        datasets = [data] if validation is None else [data, validation]
        checkpoint = Checkpoint(settings.checkpoint, datasets, model.encoding, facts)
        seed, run = checkpoint.read() or (seed, run)
        if run.is_over(recipe):
            return conclude(run, model.encoding, recipe, seed, previous)

    # Encode and mix.
    shards, held = make_shards(data, validation, summary, model.encoding, recipe, seed)

    # Train, in rounds.
    course = Course(recipe, shards, derive(seed, previous.n_iter if previous else 0))
    passes = run_passes(data.runner, [course], [run], held)
    if settings.verbose:
        passes = show_progress(passes, recipe.max_iter, summary.n_rows)
    for (run,) in passes:
        if checkpoint is not None:
            checkpoint.write(seed, run)

    # Keep the best.
    return conclude(run, model.encoding, recipe, seed, previous)


def conclude(
    run: Run, encoding: Encoding, recipe: Recipe, seed: int, previous: Fit | None = None
) -> Fit:
    """Keep a finished run's best network, and add its curves to any earlier ones."""
    baseline = encoding.target.baseline()[1]
    # A fitted network can start out worse than a constant, if the target has changed.
    require_useful(run, max(baseline, run.losses[0]) if previous else baseline, recipe)
    model = Model(encoding, run.best)
    earlier = previous or Fit(model, seed, {})
    return Fit(
        *(model, seed, run.steer(recipe).resolved(), earlier.n_iter + len(run.losses)),
        earlier.losses + run.losses,
        earlier.validation_losses + (() if recipe.watch else run.validation_losses),
    )


def _summarise(settings: Any, data: Dataset, schema: Schema) -> Summary:
    kind = Labels if hasattr(settings, "class_weight") else Quantities
    return require_rows(data.reduce(summarise, merge_summaries, schema, kind))


def summarise_data(settings: Any, data: Dataset, previous: Fit | None) -> Summary:
    """Check and summarise the training data, in one pass."""
    schema = previous.model.encoding.schema if previous else Schema.infer(data.sample)
    require_memory(data.runner, 4 * (data.n_rows or 0) * len(schema.kinds))
    return _summarise(settings, data, schema)


def summarise_validation(settings: Any, validation: Dataset, schema: Schema) -> None:
    """Check the validation set before any training."""
    try:
        _summarise(settings, validation, schema)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from error


def require_classes(summary: Summary, networks: Sequence) -> None:
    """Refuse to start classifiers on one class, or with weights for absent ones."""
    target = summary.target
    if not isinstance(target, Labels) or target.multilabel:
        return
    if np.count_nonzero(target.weights) < 2:
        label = target.classes.tolist()[target.weights.argmax()]
        raise ValueError(f"y holds only one class, {label!r}; at least two are needed.")
    for settings in networks:
        require_weighted_classes(settings.class_weight, target.classes)


def start_encoding(settings: Any, data: Dataset, summary: Summary) -> Encoding:
    """Learn the encoding from a first summary."""
    target: Coding = (
        ClassCoding.fit(summary.target, settings.class_weight)
        if isinstance(summary.target, Labels)
        else QuantityCoding(summary.target)
    )
    schema = Schema.infer(data.sample)
    return Encoding.fit(schema, summary, target, settings.scaling is not None)


def start_model(
    settings: Any, encoding: Encoding, summary: Summary, seed: int
) -> Model:
    """Draw a network that starts out near the best constant prediction."""
    architecture = choose_architecture(settings, encoding, summary.numbers)
    network = initialise(architecture, derive(seed, Use.INITIALISE))
    outputs = f"translations_{len(architecture.hidden)}"
    network.array(outputs)[:] = -encoding.target.baseline()[0]
    return Model(encoding, network)


def plan_shards(
    data: Dataset, summary: Summary, encoding: Encoding, recipe: Recipe, seed: int
) -> list[Handle]:
    """Make the tasks that encode the data and, if asked to, mix it."""
    runner, row_bytes = data.runner, 4 * encoding.width(summary.weighted)
    require_memory(runner, summary.n_rows * row_bytes)
    blocks = encode_blocks(
        data, encoding, recipe.held_fraction, recipe.mix, seed, summary.sizes
    )
    blocks = [block for block, size in zip(blocks, summary.sizes, strict=True) if size]
    if not recipe.mix:
        return blocks
    sizes = [size * row_bytes for size in summary.sizes if size]
    n_shards = recipe.n_replicas * -(-sum(sizes) // (recipe.n_replicas * SHARD_BYTES))
    return deal(runner, blocks, sizes, n_shards, derive(seed, Use.DEAL))


def make_shards(
    data: Dataset,
    validation: Dataset | None,
    summary: Summary,
    encoding: Encoding,
    recipe: Recipe,
    seed: int,
) -> tuple[list[Handle], list[Handle]]:
    """Encode the data once; give the shards to train on and those to validate on."""
    runner = data.runner
    shards = runner.persist(plan_shards(data, summary, encoding, recipe, seed))
    if validation is not None:
        held = encode_blocks(validation, encoding, 1, False, seed)
        return shards, runner.persist(held)
    if recipe.held_fraction and runner.has_cluster():
        held = runner.hurry(runner.map(held_rows, [(shard,) for shard in shards]))
        return shards, runner.persist(held)
    return shards, shards if recipe.held_fraction else []
