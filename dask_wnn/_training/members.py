"""Decide which networks a fit trains, and what each weighs in the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.split import Folds
from .._data.summaries import Summary
from .._kernels.layout import Architecture
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Network
from .._model.objectives import Objective
from .._model.predictor import Model
from .._model.ramps import RampPlacer
from . import blending, defaults
from .architecture import plan_architecture, start_network
from .config import TrainingConfig, plan_config
from .data import TrainingData
from .jobs import TrainingJob, TrainState
from .params import NetworkParams
from .presets import PRESETS, SINGLE_NETWORK
from .seeds import Use, derive
from .trials import Trials, count_trial_rows


class Candidate(NamedTuple):
    """A network's shape, and how it trains on all the data.

    ``trial`` is the smaller network that stands for it on a sample, if it is to be
    tried. ``network`` is what it carries on from, if it does not start afresh.
    """

    architecture: Architecture
    config: TrainingConfig
    trial: Candidate | None = None
    network: Network | None = None
    preset: str = "auto"

    def job(self, encoder: Encoder, seed: int, part: int = 0) -> TrainingJob:
        """Give the job that trains this on all of one part of the data."""
        fraction = self.config.held_fraction
        return TrainingJob(
            self.network or start_network(self.architecture, encoder, seed),
            self.config,
            seed,
            Folds.share(fraction) if fraction else Folds(),
            part=part,
        )


class BlendPlan(NamedTuple):
    """The members of a model, before they are trained.

    The rest comes from any trials: the factor on their outputs, the leading member's
    held-out loss by pass, and the objective as calibrated.
    """

    members: Sequence[Candidate]
    weights: tuple[float, ...]
    scale: float = 1.0
    validation_losses: tuple[float, ...] = ()
    objective: Objective | None = None


def count_members(params: NetworkParams, n_rows: int) -> int:
    """Resolve ``n_members``."""
    is_given = params.preset != "auto" or not isinstance(params.hidden_layer_sizes, str)
    automatic = 1 if is_given else defaults.n_members(n_rows)
    return int(params.with_defaults(n_members=automatic).n_members)


def plan_candidates(
    params: NetworkParams, encoder: Encoder, summary: Summary, is_validated: bool
) -> list[Candidate]:
    """Give the networks to try or, if one will do without a trial, that one."""
    n_members, sizes = count_members(params, summary.n_rows), summary.sizes
    ramps = RampPlacer(encoder, summary.numbers)
    growth = defaults.growth(summary.n_rows)
    if is_validated:
        params = params.with_defaults(early_stopping=True)

    def on_all(config: TrainingConfig) -> TrainingConfig:
        return replace(config, held_fraction=0.0) if is_validated else config

    if n_members == 1 and not encoder.target.needs_calibration:
        named = PRESETS.get(params.preset)
        lone = named.lengthened() if named else SINGLE_NETWORK
        lone = lone.eased(summary.evenness).grown(growth)
        shape = plan_architecture(params, encoder, ramps, lone)
        config = on_all(plan_config(params, shape, sizes, lone))
        return [Candidate(shape, config, preset=params.preset)]
    params = params.with_defaults(early_stopping=False)
    in_trial = params._replace(n_replicas=1, early_stopping=False)
    n_tried = count_trial_rows(encoder, summary.n_rows)
    n_tried -= 0 if is_validated else n_tried // defaults.N_HOLD_OUTS
    names = [*PRESETS][: defaults.n_candidates(summary.n_rows)]
    candidates = []
    for name in names if params.preset == "auto" else [params.preset]:
        each = PRESETS[name].eased(summary.evenness)
        shape = plan_architecture(params, encoder, ramps, each)
        trial = Candidate(shape, plan_config(in_trial, shape, (n_tried,), each))
        each = each.lengthened().grown(growth)
        shape = plan_architecture(params, encoder, ramps, each)
        config = plan_config(params, shape, sizes, each, n_members)
        candidates.append(Candidate(shape, on_all(config), trial, preset=name))
    return candidates


def plan_warm_start(
    params: NetworkParams,
    model: Model,
    previous: Fit,
    summary: Summary,
    is_validated: bool,
) -> list[Candidate]:
    """Let each of a model's networks carry on, held back as hard as it was."""
    params, members = params.with_defaults(early_stopping=is_validated), []
    for network, was in zip(model.networks, previous.resolved, strict=True):
        own = params.with_defaults(weight_decay=was.weight_decay)
        preset = PRESETS.get(was.preset, SINGLE_NETWORK).eased(summary.evenness)
        preset = preset.grown(defaults.growth(summary.n_rows))
        config = plan_config(
            own, network.architecture, summary.sizes, preset, len(model.networks)
        )
        if is_validated:
            config = replace(config, held_fraction=0.0)
        members.append(
            Candidate(network.architecture, config, None, network, was.preset)
        )
    return members


def select_members(
    candidates: Sequence[Candidate],
    n_members: int,
    data: TrainingData,
    n_rows: int,
    seed: int,
    run: Callable[[list[TrainingJob], TrainingData], list[TrainState]],
) -> BlendPlan:
    """Try every candidate with every hold-out, and blend those that do best."""
    trials, objective = Trials(data, n_rows), data.encoder.target
    jobs = []
    for part, held in enumerate(trials.hold_outs):
        for i, candidate in enumerate(candidates):
            assert candidate.trial is not None
            job = candidate.trial.job(
                data.encoder, derive(seed, Use.TRIAL, part, i), part
            )
            jobs.append(job._replace(held=held))
    states, n = run(jobs, trials.data), len(candidates)
    networks = [
        [s.network for s in states[i : i + n]] for i in range(0, len(states), n)
    ]
    if (evidence := trials.evidence(networks)) is None:
        chosen, weights = blending.apportion(np.ones(n), n_members)
        return BlendPlan([candidates[i] for i in chosen], tuple(weights))

    row_weights = blending.row_weights(evidence, objective)
    shares = blending.weigh(evidence, objective, row_weights, seed)
    chosen, weights = blending.apportion(shares, n_members)
    blend = evidence.blend(np.bincount(chosen, weights, n))
    rows = ~evidence.is_latest if not evidence.is_latest.all() else evidence.is_latest
    blend, targets = blend[rows], evidence.targets[rows]
    scale = blending.choose_scale(blend, targets, objective, row_weights[rows])
    constant = objective.baseline()[0]
    scaled = constant + scale * (blend - constant)
    curves = [
        s.validation_losses for s in states[chosen[0] :: n] if s.validation_losses
    ]
    return BlendPlan(
        [candidates[i] for i in chosen],
        tuple(weights),
        scale,
        tuple(np.mean(curves, axis=0).tolist()) if curves else (),
        objective.calibrated(scaled, targets, evidence.weights[rows]),
    )
