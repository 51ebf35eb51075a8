"""One fit, from users' data to a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import isnan

import numpy as np
import pandas as pd

from .._data.dataset import Dataset
from .._data.labels import require_weighted_classes
from .._data.summaries import Summary, summarise_data
from .._model.encoder import Encoder
from .._model.explanations import describe_inputs
from .._model.fit import Fit
from .._model.network import Loss, Network
from .._model.objectives import ClassCounts, Regression
from .._model.predictor import Model
from .._model.ramps import RampPlacer
from .._model.rows import Rows
from .._model.trend import with_trends
from . import defaults
from .architecture import plan_architecture, start_network
from .blending import rescale
from .callbacks import held_out_callbacks
from .checkpoints import Checkpoint
from .config import TrainingConfig
from .data import TrainingData, TrainingPart, encode_data
from .divergence import require_useful
from .holdout import spare_most
from .jobs import TrainingJob, TrainState
from .members import (
    BlendPlan,
    Candidate,
    count_members,
    plan_candidates,
    plan_warm_start,
    select_members,
)
from .params import NetworkParams
from .presets import PRESETS, UNPENALISED
from .progress import Listener, Reporter
from .seeds import Use, derive, draw_seed
from .shards import require_memory
from .trainer import train
from .wild_targets import without_wild_targets


def fit(
    params: NetworkParams,
    data: Dataset,
    validation: Dataset | None,
    previous: Fit | None,
    adapt: Callable,
    listeners: Sequence[Listener] = (),
) -> Fit:
    """Train on paired data, carrying on from ``previous`` if it is given.

    ``adapt`` lets an earlier model's encoder follow a summary of the new data.
    """
    # Summarise, and plan.
    summary = _summarise(params, data, validation, previous)
    if previous is None:
        encoder, seed = start_encoder(params, summary), draw_seed(params.random_state)
        candidates = plan_candidates(params, encoder, summary, validation is not None)
    else:
        model = adapt(previous.model, summary, summary.n_rows, params)
        encoder, seed = model.encoder, previous.seed
        candidates = plan_warm_start(
            params, model, previous, summary, validation is not None
        )
    checkpoint = open_checkpoint(params, [data, validation], encoder, candidates, seed)
    seed = checkpoint.seed if checkpoint else seed

    # Encode and mix.
    shards = encode_for(
        candidates, [TrainingPart(data, summary.sizes)], validation, encoder, seed
    )
    stages = _Stages(candidates, shards, summary, seed, previous, checkpoint, listeners)
    stages.announce()

    # Try the candidates, and choose the members.
    plan = BlendPlan(candidates, previous.model.weights if previous else (1.0,))
    if candidates[0].trial is not None:
        n_members = count_members(params, summary.n_rows)
        plan = select_members(
            candidates, n_members, shards, summary.n_rows, seed, stages.try_out
        )

    # Train them on all the rows.
    sample = shards.sample(defaults.SAMPLE_ROWS)
    result = stages.stopped or stages.train(plan, sample)
    return add_trends_and_importances(result, sample)


def _summarise(
    params: NetworkParams,
    data: Dataset,
    validation: Dataset | None,
    previous: Fit | None,
) -> Summary:
    if isinstance(data.sample, np.ndarray | pd.DataFrame):  # Sparse rows take less.
        require_memory(data.executor, 4 * (data.n_rows or 0) * data.sample.shape[1])
    known = previous.model.encoder.schema if previous else None
    summary = summarise_data(data, params.task, known)
    if isinstance(params.task, Regression):
        summary = without_wild_targets(data, params.task, summary)
    if previous is None:
        require_classes(summary, [params])
    if validation is not None:
        with checking_validation():
            summarise_data(validation, params.task, summary.schema, grow=False)
    return summary


def open_checkpoint(
    params: NetworkParams,
    datasets: Sequence[Dataset | None],
    encoder: Encoder,
    candidates: Sequence[Candidate],
    seed: int,
) -> Checkpoint | None:
    """Find the file of this fit, if the parameters ask for one."""
    if params.checkpoint is None:
        return None
    facts: list = [params._replace(checkpoint=None, verbose=0, random_state=None)]
    facts += [] if params.random_state is None else [seed]
    for architecture, config, trial, network, _ in candidates:
        # Where the ramps lie depends on how the CPU rounds; the data decides it anyway.
        facts += [
            replace(architecture, ramps=()),
            len(architecture.ramps),
            config,
            trial and trial.config,
        ]
        facts += [] if network is None else [[*network.arrays().values()]]
    given = [data for data in datasets if data is not None]
    return Checkpoint(params.checkpoint, given, encoder, facts, seed)


def encode_for(
    candidates: Sequence[Candidate],
    parts: Sequence[TrainingPart],
    validation: Dataset | None,
    encoder: Encoder,
    seed: int,
) -> TrainingData:
    """Encode the data once, in a way that suits all these networks."""
    return encode_data(
        parts,
        validation,
        encoder,
        seed,
        n_replicas=max(each.config.n_replicas for each in candidates),
        n_rounds=max(each.config.rounds_per_pass for each in candidates),
        mix=candidates[0].config.mix,
        with_folds=any(each.trial or each.config.held_fraction for each in candidates),
        with_statistics=True,
    )


@dataclass
class _Stages:
    """Runs a fit's trials and then its members, with the callbacks of each.

    ``stopped`` is what the fit keeps if a listener ends it during the trials.
    """

    candidates: Sequence[Candidate]
    data: TrainingData
    summary: Summary
    seed: int
    previous: Fit | None
    checkpoint: Checkpoint | None
    listeners: Sequence[Listener]
    stopped: Fit | None = None

    def announce(self) -> None:
        candidates = self.candidates
        n_passes = max(each.config.max_iter for each in candidates)
        n_passes += max(
            each.trial.config.max_iter if each.trial else 0 for each in candidates
        )
        for listener in self.listeners:
            listener.start(n_passes)

    def try_out(self, jobs: list[TrainingJob], data: TrainingData) -> list[TrainState]:
        def leader(states: list[TrainState]) -> Fit:
            i = min(range(len(jobs)), key=lambda i: states[i].latest_loss)
            plan = BlendPlan([self.candidates[i % len(self.candidates)]], (1.0,))
            return build_fit([jobs[i]], [states[i]], plan, data.encoder, self.seed)

        reporter = Reporter(self.listeners, leader, self.summary.n_rows)
        states = self._run(0, jobs, data, reporter)
        self.stopped = leader(states) if reporter.has_stopped else None
        return states

    def train(self, plan: BlendPlan, sample: Rows) -> Fit:
        encoder, previous = self.data.encoder, self.previous
        jobs = [
            member.job(
                encoder, derive(self.seed, previous.n_iter if previous else 0, i)
            )
            for i, member in enumerate(plan.members)
        ]

        jobs = [job._replace(held=spare_most(job.held, sample)) for job in jobs]

        def keep(states: list[TrainState]) -> Fit:
            return build_fit(jobs, states, plan, encoder, self.seed, previous)

        reporter = Reporter(self.listeners, keep, self.summary.n_rows)
        states = self._run(1, jobs, self.data, reporter)
        baseline = encoder.target.baseline()[1]
        for job, state in zip(jobs, states, strict=True):
            # A fitted network starts out worse than a constant if the target changed.
            floor = max(baseline, state.losses[0]) if previous else baseline
            require_useful(state, floor, job.config)
        return keep(states)

    def _run(
        self,
        stage: int,
        jobs: list[TrainingJob],
        data: TrainingData,
        reporter: Reporter,
    ) -> list[TrainState]:
        callbacks = held_out_callbacks(
            data.encoder.target.baseline()[1],
            self.summary.n_rows * self.summary.evenness,
        )
        callbacks += [self.checkpoint.stage(stage)] if self.checkpoint else []
        return train(jobs, data, callbacks + [reporter] * bool(self.listeners))


def build_fit(
    jobs: Sequence[TrainingJob],
    states: Sequence[TrainState],
    plan: BlendPlan,
    encoder: Encoder,
    seed: int,
    previous: Fit | None = None,
) -> Fit:
    """Make a model of trained members, and add the leader's curves to earlier ones."""
    networks = tuple(rescale(s.result, plan.scale, encoder.target) for s in states)
    if plan.objective is not None and plan.objective is not encoder.target:
        encoder = replace(encoder, target=plan.objective)
    model, leader = Model(encoder, networks, plan.weights), states[0]
    earlier = previous or Fit(model, seed)
    return Fit(
        model,
        seed,
        tuple(
            state.config(job).resolved()._replace(preset=member.preset)
            for member, job, state in zip(plan.members, jobs, states, strict=True)
        ),
        earlier.n_iter + len(leader.losses),
        earlier.losses + leader.losses,
        earlier.validation_losses
        + (leader.validation_losses or plan.validation_losses),
    )


def add_trends_and_importances(result: Fit, sample: Rows) -> Fit:
    """Find a trained model's trends and importances, on a sample of its rows."""
    n_visits = result.model.encoder.n_rows * result.n_iter
    model = with_trends(
        result.model, sample[:: -(-len(sample) // defaults.trend_rows(n_visits))]
    )
    importances, background = describe_inputs(model, sample, n_visits, result.seed)
    return replace(result, model=model, importances=importances, background=background)


@contextmanager
def checking_validation() -> Iterator[None]:
    """Say of an error in the data that it lies in the validation set."""
    try:
        yield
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
    """Draw the networks of a model that learns online from the start."""
    ramps = RampPlacer(encoder, summary.numbers)
    architecture = plan_architecture(
        params, encoder, ramps, PRESETS.get(params.preset, UNPENALISED)
    )
    n = count_members(params, summary.n_rows)
    seeds = [seed, *(derive(seed, Use.MEMBER, i) for i in range(1, n))]
    networks = tuple(start_network(architecture, encoder, each) for each in seeds)
    return Model(encoder, networks, (1 / n,) * n)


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
        [TrainingPart(data, summary.sizes)],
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
