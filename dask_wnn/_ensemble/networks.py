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
from .._training.callbacks import steering
from .._training.config import plan_config
from .._training.data import Part
from .._training.fitting import conclude, encode_for, open_checkpoint, start_encoder
from .._training.members import Candidate, Lineup, plan_candidates
from .._training.progress import ProgressBar, Reporter
from .._training.seeds import derive, draw_seed
from .._training.trainer import train
from .._training.variations import LONE
from .sampling import Subset
from .variety import VARIATIONS

REFIT_PASSES = 0.25  # Of those that a member has made.
REFIT_RATE = 0.5  # Of its first learning rate.


@dataclass
class _Trainee:
    """One member's training."""

    member: Any
    share: Subset
    encoder: Encoder
    plan: Candidate
    seed: int
    fit: Any = None

    @property
    def needs(self) -> Hashable:
        """What the shards depend on; members that agree on it share them."""
        return id(self.encoder), self.plan.config.mix

    def finish(self) -> Any:
        member, previous = copy.copy(self.member), self.member._fit
        member._fit = (
            self.fit
            if previous is None
            else replace(self.fit, resolved=previous.resolved)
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
            summary = self.summary._replace(sizes=share.sizes)
            params, validated = (
                member._params._replace(n_members=1),
                self.validation is not None,
            )
            (plan,) = plan_candidates(params, encoders[key], summary, validated)
            if self.varied:
                plan = plan._replace(
                    config=plan.config.scaled(variation.rate, variation.decay)
                )
            trainees.append(_Trainee(member, share, encoders[key], plan, seed))
        return self._teach(trainees)

    def refit(self, members: Sequence, shares: Sequence[Subset]) -> list:
        """Give copies of trained members that have carried on, briefly."""
        trainees = []
        for member, share in zip(members, shares, strict=True):
            fit: Fit = member._fit
            params = member._params._replace(
                max_iter=max(1, round(fit.n_iter * REFIT_PASSES)),
                early_stopping=False,
                learning_rate_init=member.learning_rate_init_ * REFIT_RATE,
                weight_decay=member.weight_decay_,
            )
            network = fit.model.network
            config = plan_config(params, network.architecture, share.sizes, LONE)
            plan = Candidate(network.architecture, config, network=network)
            trainees.append(_Trainee(member, share, fit.model.encoder, plan, fit.seed))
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
        plans, first = [trainee.plan for trainee in group], group[0]
        parts = [Part(subset, subset.sizes) for subset in subsets]
        data = encode_for(plans, parts, self.validation, first.encoder, self.seed)
        jobs = [
            t.plan.job(
                data.encoder,
                derive(t.seed, t.plan.config.max_iter),
                subsets.index(t.share),
            )
            for t in group
        ]
        n_rows = sum(subsets[0].sizes)
        callbacks = steering(data.encoder.target.baseline()[1], n_rows)
        datasets = [*subsets, self.validation]
        if checkpoint := open_checkpoint(
            first.member._params, datasets, first.encoder, plans, self.seed
        ):
            callbacks.append(checkpoint.stage(0))
        with closing(ProgressBar()) as bar:
            if self.verbose:
                bar.start(max(job.config.max_iter for job in jobs))
                callbacks.append(Reporter([bar], list, n_rows))
            states = train(jobs, data, callbacks)
        for t, job, state in zip(group, jobs, states, strict=True):
            lineup = Lineup([t.plan], (1.0,))
            t.fit = conclude(
                [job], [state], lineup, data.encoder, t.seed, t.member._fit
            )
