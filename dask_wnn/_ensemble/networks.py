"""Train network members side by side, over shards that they share."""

import copy
from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from .._data.dataset import Dataset
from .._data.summaries import Summary
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._model.network import Network
from .._training.checkpoints import Checkpoint
from .._training.config import TrainingConfig, choose_config
from .._training.data import Part, encode_data
from .._training.fitting import conclude, make_job, start_encoder, start_model, steering
from .._training.jobs import TrainingJob
from .._training.progress import ProgressBar, Reporter
from .._training.seeds import derive, draw_seed
from .._training.trainer import train
from .sampling import Subset
from .variety import VARIATIONS, paced

REFIT_PASSES = 0.25  # Of those that a member has made.
REFIT_RATE = 0.5  # Of its first learning rate.


@dataclass
class _Trainee:
    """One member's training."""

    member: Any
    share: Subset
    encoder: Encoder
    config: TrainingConfig
    seed: int
    network: Network
    state: Any = None

    @property
    def needs(self) -> Hashable:
        """What the shards depend on; members that agree on it share them."""
        return id(self.encoder), self.config.held_fraction, self.config.mix

    def job(self, part: int) -> TrainingJob:
        return make_job(
            self.network, self.config, derive(self.seed, self.config.max_iter), part
        )

    def finish(self) -> Any:
        member = copy.copy(self.member)
        previous = self.member._fit
        fit = conclude(self.job(0), self.state, self.encoder, self.seed, previous)
        member._fit = (
            fit if previous is None else replace(fit, resolved=previous.resolved)
        )
        return member


@dataclass(frozen=True)
class NetworkTrainer:
    """Trains networks on shares of data that has been summarised once.

    ``varied`` says that the members are the default ones, in their order.
    """

    summary: Summary
    validation: Dataset | None
    seed: int
    verbose: int
    varied: bool

    def train(self, members: Sequence, shares: Sequence[Subset]) -> list:
        """Give trained copies of new members."""
        encoders: dict[Hashable, Encoder] = {}
        trainees = []
        for member, share, variation in zip(members, shares, cycle(VARIATIONS)):
            key = member.scaling, repr(member.class_weight)
            if key not in encoders:
                encoders[key] = start_encoder(member._params, self.summary)
            seed = draw_seed(member.random_state)
            model = start_model(member._params, encoders[key], self.summary, seed)
            validated = self.validation is not None
            config = choose_config(
                member._params, model, share.sizes, validated, self.summary.evenness
            )
            if self.varied:
                n_inputs = model.network.architecture.n_inputs
                config = variation.apply(config, sum(share.sizes), n_inputs)
            run = model.network
            trainees.append(_Trainee(member, share, model.encoder, config, seed, run))
        return self._teach(trainees)

    def refit(self, members: Sequence, shares: Sequence[Subset]) -> list:
        """Give copies of trained members that have carried on, briefly."""
        trainees = []
        for member, share in zip(members, shares, strict=True):
            fit: Fit = member._fit
            config = choose_config(member._params, fit.model, share.sizes, False)
            n_passes = max(1, round(fit.n_iter * REFIT_PASSES))
            config = replace(
                config,
                max_iter=n_passes,
                held_fraction=0,
                patience=None,
                tolerance=None,
            )
            rate = member.learning_rate_init_ * REFIT_RATE
            config = paced(config, rate, member.weight_decay_)
            run = fit.model.network
            encoder = fit.model.encoder
            trainees.append(_Trainee(member, share, encoder, config, fit.seed, run))
        return self._teach(trainees)

    def _teach(self, trainees: Sequence[_Trainee]) -> list:
        groups: dict[Hashable, list[_Trainee]] = {}
        for trainee in trainees:
            groups.setdefault(trainee.needs, []).append(trainee)
        for group in groups.values():
            self._run(group)
        return [trainee.finish() for trainee in trainees]

    def _run(self, group: Sequence[_Trainee]) -> None:
        """Take members that can share shards through their passes."""
        subsets = [*dict.fromkeys(trainee.share for trainee in group)]
        encoder, config = group[0].encoder, group[0].config
        data = encode_data(
            [Part(subset, subset.sizes) for subset in subsets],
            self.validation,
            encoder,
            self.seed,
            n_replicas=max(trainee.config.n_replicas for trainee in group),
            mix=config.mix,
            with_folds=config.held_fraction > 0,
        )
        jobs = [trainee.job(subsets.index(trainee.share)) for trainee in group]
        n_rows = sum(subsets[0].sizes)
        callbacks = steering(encoder, n_rows)
        if (directory := group[0].member.checkpoint) is not None:
            facts = [self.seed, *([*j.network.arrays().values(), *j[1:]] for j in jobs)]
            datasets = [d for d in (*subsets, self.validation) if d is not None]
            callbacks.append(
                Checkpoint(directory, datasets, encoder, facts, self.seed).stage(0)
            )
        with closing(ProgressBar()) as bar:
            if self.verbose:
                bar.start(max(job.config.max_iter for job in jobs))
                callbacks.append(Reporter([bar], list, n_rows))
            for trainee, state in zip(group, train(jobs, data, callbacks), strict=True):
                trainee.state = state
