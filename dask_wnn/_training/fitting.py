"""One fit, from users' data to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import require_weighted_classes
from .._data.schema import Schema
from .._data.summaries import Summary, merge_summaries, require_rows, summarise
from .._model.encoder import Encoder
from .._model.network import initialise
from .._model.objectives import (
    ClassCounts,
    ClassObjective,
    Objective,
    RegressionObjective,
    TargetMoments,
)
from .._model.predictor import Fit, Model
from .._online.adaptation import follow
from .._parallel.executors import Handle
from .checkpoints import Checkpoint
from .config import TrainingConfig, choose_architecture, choose_config
from .local_sgd import Replica, TrainingJob
from .progress import show_progress
from .seeds import Use, derive, draw_seed
from .shards import (
    SHARD_BYTES,
    encode_blocks,
    held_rows,
    require_memory,
    shuffle_into_shards,
)
from .trainer import TrainState, require_useful, run_passes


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
        encoder = start_encoder(settings, data, summary)
        model = start_model(settings, encoder, summary, seed)
    else:
        model = follow(previous.model, summary, summary.n_rows, settings)
    config = choose_config(
        settings, model, summary.sizes, validation is not None, summary.evenness
    )
    if validation is not None:
        summarise_validation(settings, validation, model.encoder.schema)

    run, checkpoint = TrainState(Replica(model.network), model.network), None
    if settings.checkpoint is not None:
        facts: list = [model.network.architecture, config]
        facts += [] if settings.random_state is None else [seed]
        facts += [] if previous is None else [model.network.state]
        datasets = [data] if validation is None else [data, validation]
        checkpoint = Checkpoint(settings.checkpoint, datasets, model.encoder, facts)
        seed, run = checkpoint.read() or (seed, run)
        if run.is_over(config):
            return conclude(run, model.encoder, config, seed, previous)

    # Encode and mix.
    shards, held = make_shards(data, validation, summary, model.encoder, config, seed)

    # Train, in rounds.
    job = TrainingJob(config, shards, derive(seed, previous.n_iter if previous else 0))
    passes = run_passes(data.executor, [job], [run], held)
    if settings.verbose:
        passes = show_progress(passes, config.max_iter, summary.n_rows)
    for (run,) in passes:
        if checkpoint is not None:
            checkpoint.write(seed, run)

    # Keep the best.
    return conclude(run, model.encoder, config, seed, previous)


def conclude(
    run: TrainState,
    encoder: Encoder,
    config: TrainingConfig,
    seed: int,
    previous: Fit | None = None,
) -> Fit:
    """Keep a finished run's best network, and add its curves to any earlier ones."""
    baseline = encoder.target.baseline()[1]
    # A fitted network can start out worse than a constant, if the target has changed.
    require_useful(run, max(baseline, run.losses[0]) if previous else baseline, config)
    model = Model(encoder, run.best)
    earlier = previous or Fit(model, seed, {})
    return Fit(
        *(model, seed, run.steer(config).resolved(), earlier.n_iter + len(run.losses)),
        earlier.losses + run.losses,
        earlier.validation_losses + (() if config.watch else run.validation_losses),
    )


def _summarise(settings: Any, data: Dataset, schema: Schema) -> Summary:
    kind = ClassCounts if hasattr(settings, "class_weight") else TargetMoments
    return require_rows(data.reduce(summarise, merge_summaries, schema, kind))


def summarise_data(settings: Any, data: Dataset, previous: Fit | None) -> Summary:
    """Check and summarise the training data, in one pass."""
    schema = previous.model.encoder.schema if previous else Schema.infer(data.sample)
    require_memory(data.executor, 4 * (data.n_rows or 0) * len(schema.kinds))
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
    if not isinstance(target, ClassCounts) or target.multilabel:
        return
    if np.count_nonzero(target.weights) < 2:
        label = target.classes.tolist()[target.weights.argmax()]
        raise ValueError(f"y holds only one class, {label!r}; at least two are needed.")
    for settings in networks:
        require_weighted_classes(settings.class_weight, target.classes)


def start_encoder(settings: Any, data: Dataset, summary: Summary) -> Encoder:
    """Learn the encoding from a first summary."""
    target: Objective = (
        ClassObjective.fit(summary.target, settings.class_weight)
        if isinstance(summary.target, ClassCounts)
        else RegressionObjective(summary.target)
    )
    schema = Schema.infer(data.sample)
    return Encoder.fit(schema, summary, target, settings.scaling is not None)


def start_model(settings: Any, encoder: Encoder, summary: Summary, seed: int) -> Model:
    """Draw a network that starts out near the best constant prediction."""
    architecture = choose_architecture(settings, encoder, summary.numbers)
    network = initialise(architecture, derive(seed, Use.INITIALISE))
    outputs = f"translations_{len(architecture.hidden)}"
    network.array(outputs)[:] = -encoder.target.baseline()[0]
    return Model(encoder, network)


def plan_shards(
    data: Dataset, summary: Summary, encoder: Encoder, config: TrainingConfig, seed: int
) -> list[Handle]:
    """Make the tasks that encode the data and, if asked to, mix it."""
    executor, row_bytes = data.executor, 4 * encoder.width(summary.weighted)
    require_memory(executor, summary.n_rows * row_bytes)
    blocks = encode_blocks(
        data, encoder, config.held_fraction, config.mix, seed, summary.sizes
    )
    blocks = [block for block, size in zip(blocks, summary.sizes, strict=True) if size]
    if not config.mix:
        return blocks
    sizes = [size * row_bytes for size in summary.sizes if size]
    n_shards = config.n_replicas * -(-sum(sizes) // (config.n_replicas * SHARD_BYTES))
    return shuffle_into_shards(
        executor, blocks, sizes, n_shards, derive(seed, Use.DEAL)
    )


def make_shards(
    data: Dataset,
    validation: Dataset | None,
    summary: Summary,
    encoder: Encoder,
    config: TrainingConfig,
    seed: int,
) -> tuple[list[Handle], list[Handle]]:
    """Encode the data once; give the shards to train on and those to validate on."""
    executor = data.executor
    shards = executor.persist(plan_shards(data, summary, encoder, config, seed))
    if validation is not None:
        held = encode_blocks(validation, encoder, 1, False, seed)
        return shards, executor.persist(held)
    if config.held_fraction and executor.has_cluster():
        held = executor.prioritise(
            executor.map(held_rows, [(shard,) for shard in shards])
        )
        return shards, executor.persist(held)
    return shards, shards if config.held_fraction else []
