"""Train network members side by side, on one encoded copy of the rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import ceil, sqrt
from typing import NamedTuple

from .._data.dataset import Dataset
from .._data.split import RESERVED, Folds
from .._data.summaries import Summary
from .._estimators.classifier import WNNClassifier
from .._estimators.member import fit_of, params_of, with_fit
from .._model.fit import Fit
from .._training.callbacks import Callback, held_out_callbacks
from .._training.data import TrainingData
from .._training.defaults import SAMPLE_ROWS
from .._training.divergence import require_useful
from .._training.fitting import (
    add_trends_and_importances,
    build_fit,
    encode_for,
    open_checkpoint,
    start_encoder,
)
from .._training.jobs import TrainingJob, TrainState
from .._training.members import BlendPlan, Candidate, plan_candidates, select_members
from .._training.params import NetworkParams
from .._training.seeds import Use, derive, draw_seed
from .._training.trainer import train
from . import defaults
from .sampling import Sampler

Networks = dict[int, WNNClassifier]  # By their numbers among all the members.
# Calls ``train``, and takes the members that its last argument makes of the states.
Run = Callable[
    [list[TrainingJob], TrainingData, list[Callback], Callable], list[TrainState]
]


class Training(NamedTuple):
    """What all the networks of one fit share."""

    summary: Summary
    sampler: Sampler
    validation: Dataset | None
    names: tuple | None
    seed: int


def group_by_encoding(networks: Networks) -> list[Networks]:
    """Put together the networks that can train on the same shards."""
    groups: dict[Hashable, Networks] = {}
    for i, each in networks.items():
        key = each.scaling, repr(each.class_weight), each.mix_partitions
        groups.setdefault(key, {})[i] = each
    return list(groups.values())


class NetworkGroup:
    """Members that share shards. Making it encodes those, and runs any trials.

    With ``picks_presets``, one round of trials gives every member its ``preset``.
    """

    def __init__(
        self, members: Networks, training: Training, picks_presets: bool
    ) -> None:
        self.members, self.training, first = members, training, min(members)
        self.seeds = {i: draw_seed(each.random_state) for i, each in members.items()}
        self.parts = sorted({*map(training.sampler.part_of, members)})
        self.encoder = start_encoder(self._params(first), training.summary)
        if picks_presets:
            plans = {first: self._plan(first, max(len(members), 2))}
        else:
            plans = {i: self._plan(i, int(m.n_members)) for i, m in members.items()}
        self._encode([each for plan in plans.values() for each in plan])
        self.lineups: dict[int, BlendPlan] = {}
        if picks_presets:
            picks = self._try_out(first, plans[first], len(members))
            for i, pick in zip(members, picks.members, strict=True):
                members[i].set_params(preset=pick.preset)
                self.lineups[i] = BlendPlan(self._plan(i, 1), (1.0,), picks.scale)
        else:
            for i, plan in plans.items():
                self.lineups[i] = self._try_out(i, plan, int(members[i].n_members))
        self._states: dict[int, list[TrainState]] = {}

    def _params(self, i: int) -> NetworkParams:
        params = params_of(self.members[i])
        return params._replace(task=params.task._replace(names=self.training.names))

    def _sizes(self, i: int) -> tuple[int, ...]:
        sampler = self.training.sampler
        return sampler.split.part_sizes(sampler.part_of(i))

    def _place(self, i: int) -> int:
        """Give the position of a member's part among those that were encoded."""
        return self.parts.index(self.training.sampler.part_of(i))

    def _plan(self, i: int, n_networks: int) -> list[Candidate]:
        """Plan as the member's own ``fit`` would on all the rows of its part."""
        params = self._params(i)._replace(n_members=n_networks)
        whole, sizes = self.training.summary, self._sizes(i)
        # A part's weights are as even as those of the whole.
        norm = whole.weight_norm * sqrt(whole.n_rows / sum(sizes))
        summary = whole._replace(sizes=sizes, weight_norm=norm)
        is_validated = self.training.validation is not None
        return plan_candidates(params, self.encoder, summary, is_validated)

    def _encode(self, candidates: Sequence[Candidate]) -> None:
        _, sampler, validation, _, seed = self.training
        parts = [*map(sampler.for_networks, self.parts)]
        self.data = encode_for(candidates, parts, validation, self.encoder, seed)
        every = [*map(self._params, self.members)]
        self.checkpoint = open_checkpoint(
            next((each for each in every if each.checkpoint is not None), every[0]),
            [sampler.data, validation],
            self.encoder,
            candidates,
            derive(seed, sampler.digest, *self.seeds, *self.seeds.values()),
        )

    def _callbacks(self, *stage: int) -> list[Callback]:
        n_rows = sum(self._sizes(min(self.members)))
        callbacks = held_out_callbacks(self.encoder.target.baseline()[1], n_rows)
        if self.checkpoint is not None:
            callbacks.append(self.checkpoint.stage(derive(0, *stage)))
        return callbacks

    def _try_out(self, i: int, plan: list[Candidate], n_networks: int) -> BlendPlan:
        if plan[0].trial is None:
            return BlendPlan(plan, (1.0,))
        data, callbacks = self.data, self._callbacks(Use.TRIAL, i)
        shards = [data.parts[self._place(i)]]
        return select_members(
            plan,
            n_networks,
            TrainingData(data.executor, data.encoder, shards, data.validation, 0),
            sum(self._sizes(i)),
            self.seeds[i],
            lambda jobs, sample: train(jobs, sample, callbacks),
        )

    def count_passes(self, refits: bool, restarts: bool) -> int:
        """Give the most passes that ``train`` and any ``refit`` can make."""
        most = max(m.config.max_iter for x in self.lineups.values() for m in x.members)
        return most + refits * (most if restarts else _count_refit_passes(most))

    def train(self, run: Run) -> None:
        """Train every member on its part, but for the held-out rows."""
        is_reserved = self.training.sampler.held is not None
        self._states = self._run(
            run, self.lineups, Folds(others=(RESERVED,) * is_reserved), {}
        )

    def refit(
        self, run: Run, trained: Mapping[int, WNNClassifier], restarts: bool
    ) -> None:
        """Let those of the ``trained`` that are in this group learn all their rows."""
        lineups = {i: each for i, each in self.lineups.items() if i in trained}
        if not lineups:
            return
        self.data, earlier = self.data.with_reserved(), {}
        for i in [] if restarts else [*lineups]:
            members = [
                *map(_carry_on, lineups[i].members, self._states[i], strict=True)
            ]
            lineups[i] = lineups[i]._replace(members=members, validation_losses=())
            earlier[i] = fit_of(trained[i])
        self._run(run, lineups, Folds(), earlier)

    def _run(
        self,
        run: Run,
        lineups: dict[int, BlendPlan],
        unused: Folds,
        earlier: dict[int, Fit],
    ) -> dict[int, list[TrainState]]:
        encoder = self.data.encoder
        jobs = {
            i: [
                each.job(
                    encoder, derive(self.seeds[i], i in earlier, k), self._place(i)
                )._replace(unused=unused)
                for k, each in enumerate(lineup.members)
            ]
            for i, lineup in lineups.items()
        }

        def by_member(states: list[TrainState]) -> dict[int, list[TrainState]]:
            rest = iter(states)
            return {i: [*islice(rest, len(own))] for i, own in jobs.items()}

        def members(states: list[TrainState]) -> Networks:
            fitted = {}
            for i, own in by_member(states).items():
                was = earlier.get(i)
                fit = build_fit(jobs[i], own, lineups[i], encoder, self.seeds[i], was)
                fit = replace(fit, resolved=(was or fit).resolved)
                fitted[i] = with_fit(self.members[i], fit)
            return fitted

        flat = [job for own in jobs.values() for job in own]
        callbacks = self._callbacks(Use.MEMBER, bool(unused), *lineups)
        states = run(flat, self.data, callbacks, members)
        for job, state in zip(flat, states, strict=True):
            require_useful(state, encoder.target.baseline()[1], job.config)
        return by_member(states)

    def add_trends_and_importances(
        self, trained: Mapping[int, WNNClassifier]
    ) -> Networks:
        """Find the trends and importances of those that are in this group."""
        own = {i: member for i, member in trained.items() if i in self.members}
        samples = {
            p: self.data.sample(SAMPLE_ROWS, p) for p in {*map(self._place, own)}
        }
        calls = [(fit_of(m), samples[self._place(i)]) for i, m in own.items()]
        fits = self.data.executor.local.map(add_trends_and_importances, calls)
        return {i: with_fit(own[i], fit) for i, fit in zip(own, fits, strict=True)}


def _count_refit_passes(n_passes: int) -> int:
    return ceil(n_passes * defaults.REFIT_PASSES)


def _carry_on(candidate: Candidate, state: TrainState) -> Candidate:
    """Plan a few gentle passes more, held back as hard as the last was."""
    config = replace(
        candidate.config.scaled(defaults.REFIT_RATE, state.decay_factor),
        max_iter=_count_refit_passes(len(state.losses)),
        held_fraction=0.0,
        patience=None,
        controls_decay=False,
    )
    return candidate._replace(config=config, network=state.result)
