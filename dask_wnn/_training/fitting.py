"""One fit, from users' data to a model."""

from collections.abc import Callable, Sequence

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import require_weighted_classes
from .._data.schema import Schema
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Loss, Network, initialise
from .._model.objectives import (
    ClassCounts,
)
from .._model.predictor import Model
from .._parallel.executors import Handle
from .checkpoints import Checkpoint
from .config import TrainingConfig, choose_architecture, choose_config
from .local_sgd import Replica, TrainingJob, run_pass
from .params import NetworkParams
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
    params: NetworkParams,
    data: Dataset,
    validation: Dataset | None,
    previous: Fit | None,
    follow: Callable,
) -> Fit:
    """Train on paired data, carrying on from ``previous`` if it is given."""
    # Summarise.
    known = previous.model.encoder.schema if previous else None
    require_memory(data.executor, 4 * (data.n_rows or 0) * data.sample.shape[1])
    summary = summarise_data(data, params.task, known)
    if previous is None:
        require_classes(summary, [params])
    seed = draw_seed(params.random_state) if previous is None else previous.seed
    if previous is None:
        encoder = start_encoder(params, summary)
        model = start_model(params, encoder, summary, seed)
    else:
        model = follow(previous.model, summary, summary.n_rows, params)
    config = choose_config(
        params, model, summary.sizes, validation is not None, summary.evenness
    )
    if validation is not None:
        summarise_validation(params, validation, model.encoder.schema)

    run, checkpoint = TrainState(Replica(model.network), model.network), None
    if params.checkpoint is not None:
        facts: list = [model.network.architecture, config]
        facts += [] if params.random_state is None else [seed]
        facts += [] if previous is None else [model.network.state]
        datasets = [data] if validation is None else [data, validation]
        checkpoint = Checkpoint(params.checkpoint, datasets, model.encoder, facts)
        seed, run = checkpoint.read() or (seed, run)
        if run.is_over(config):
            return conclude(run, model.encoder, config, seed, previous)

    # Encode and mix.
    shards, held = make_shards(data, validation, summary, model.encoder, config, seed)

    # Train, in rounds.
    job = TrainingJob(config, shards, derive(seed, previous.n_iter if previous else 0))
    passes = run_passes(data.executor, [job], [run], held)
    if params.verbose:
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
    model = Model(encoder, (run.best,))
    earlier = previous or Fit(model, seed)
    return Fit(
        *(
            model,
            seed,
            (run.steer(config).resolved(),),
            earlier.n_iter + len(run.losses),
        ),
        earlier.losses + run.losses,
        earlier.validation_losses + (() if config.watch else run.validation_losses),
    )


def summarise_validation(
    params: NetworkParams, validation: Dataset, schema: Schema
) -> None:
    """Check the validation set before any training."""
    try:
        summarise_data(validation, params.task, schema)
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
    for params in networks:
        require_weighted_classes(params.task.class_weight, target.classes)


def start_encoder(params: NetworkParams, summary: Summary) -> Encoder:
    """Learn the encoding from a first summary."""
    target = params.task.objective(summary.target)
    return Encoder.fit(summary, target, params.scaling is not None)


def start_model(
    params: NetworkParams, encoder: Encoder, summary: Summary, seed: int
) -> Model:
    """Draw a network that starts out near the best constant prediction."""
    architecture = choose_architecture(params, encoder, summary.numbers)
    network = initialise(architecture, derive(seed, Use.INITIALISE))
    outputs = f"translations_{len(architecture.hidden)}"
    network.array(outputs)[:] = -encoder.target.baseline()[0]
    return Model(encoder, (network,))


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


def train_one_pass(
    data: Dataset,
    summary: Summary,
    model: Model,
    configs: Sequence[TrainingConfig],
    seed: int,
) -> list[tuple[Network, Loss]]:
    """Take each of a model's networks through one pass over summarised data."""
    shards, _ = make_shards(data, None, summary, model.encoder, configs[0], seed)
    jobs = [TrainingJob(config, shards, seed) for config in configs]
    results = run_pass(data.executor, jobs, [*map(Replica, model.networks)], 0, [])
    return [(replica.network, loss) for replica, loss, _ in results]
