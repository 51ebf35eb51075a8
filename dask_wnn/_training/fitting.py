"""One fit, from users' data to a model."""

from collections.abc import Callable, Sequence
from math import isnan

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import require_weighted_classes
from .._data.schema import Schema
from .._data.split import Folds
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Loss, Network, initialise
from .._model.objectives import (
    ClassCounts,
)
from .._model.predictor import Model
from .callbacks import Callback, EarlyStopping, WeightDecayController
from .checkpoints import Checkpoint
from .config import TrainingConfig, choose_architecture, choose_config
from .data import Part, encode_data
from .jobs import TrainingJob, TrainState
from .params import NetworkParams
from .progress import Listener, Reporter
from .seeds import Use, derive, draw_seed
from .shards import require_memory
from .trainer import require_useful, train


def fit(
    params: NetworkParams,
    data: Dataset,
    validation: Dataset | None,
    previous: Fit | None,
    follow: Callable,
    listeners: Sequence[Listener] = (),
) -> Fit:
    """Train on paired data, carrying on from ``previous`` if it is given."""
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
    encoder = model.encoder
    config = choose_config(
        params, model, summary.sizes, validation is not None, summary.evenness
    )
    if validation is not None:
        summarise_validation(params, validation, encoder.schema)

    callbacks = steering(encoder, summary.n_rows)
    if params.checkpoint is not None:
        facts: list = [
            params._replace(checkpoint=None, verbose=0, random_state=None),
            config,
        ]
        facts += [] if params.random_state is None else [seed]
        facts += (
            [] if previous is None else [[*n.arrays().values()] for n in model.networks]
        )
        datasets = [data] if validation is None else [data, validation]
        checkpoint = Checkpoint(params.checkpoint, datasets, encoder, facts, seed)
        seed = checkpoint.seed
        callbacks.append(checkpoint.stage(0))

    shards = encode_data(
        [Part(data, summary.sizes)],
        validation,
        encoder,
        seed,
        n_replicas=config.n_replicas,
        mix=config.mix,
        with_folds=config.held_fraction > 0,
    )
    job = make_job(
        model.network, config, derive(seed, previous.n_iter if previous else 0)
    )

    def finish(states: list[TrainState]) -> Fit:
        return conclude(job, states[0], encoder, seed, previous)

    for listener in listeners:
        listener.start(config.max_iter)
    states = train(
        [job], shards, [*callbacks, Reporter(listeners, finish, summary.n_rows)]
    )
    return finish(states)


def steering(encoder: Encoder, n_rows: int) -> list[Callback]:
    """Give the callbacks that act on held-out losses."""
    return [
        EarlyStopping(),
        WeightDecayController(encoder.target.baseline()[1], n_rows),
    ]


def make_job(
    network: Network, config: TrainingConfig, seed: int, part: int = 0
) -> TrainingJob:
    held = Folds.share(config.held_fraction) if config.held_fraction else Folds()
    return TrainingJob(network, config, seed, held, part=part)


def conclude(
    job: TrainingJob,
    state: TrainState,
    encoder: Encoder,
    seed: int,
    previous: Fit | None = None,
) -> Fit:
    """Keep a finished job's network, and add its curves to any earlier ones."""
    baseline = encoder.target.baseline()[1]
    # A fitted network can start out worse than a constant, if the target has changed.
    require_useful(
        state, max(baseline, state.losses[0]) if previous else baseline, job.config
    )
    model = Model(encoder, (state.result,))
    earlier = previous or Fit(model, seed)
    return Fit(
        model,
        seed,
        (state.config(job).resolved(),),
        earlier.n_iter + len(state.losses),
        earlier.losses + state.losses,
        earlier.validation_losses
        + (() if job.config.tolerance else state.validation_losses),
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


def train_one_pass(
    data: Dataset,
    summary: Summary,
    model: Model,
    configs: Sequence[TrainingConfig],
    seed: int,
) -> list[tuple[Network, Loss]]:
    """Take each of a model's networks through one pass over summarised data."""
    n_replicas = max(config.n_replicas for config in configs)
    shards = encode_data(
        [Part(data, summary.sizes)],
        None,
        model.encoder,
        seed,
        n_replicas=n_replicas,
        mix=configs[0].mix,
        with_folds=False,
    )
    jobs = [
        TrainingJob(network, config, seed)
        for network, config in zip(model.networks, configs, strict=True)
    ]
    # The loss is NaN if class weights of zero have left no row to learn.
    return [
        (state.network, Loss() if isnan(loss := state.losses[0]) else Loss(loss, 1.0))
        for state in train(jobs, shards)
    ]
