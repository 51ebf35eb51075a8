"""Train network members side by side, over shards that they share."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

from .._data.encoding import Encoding
from .._data.pairing import Dataset
from .._data.runners import Handle
from .._data.summaries import Summary
from .._training.checkpoints import Checkpoint
from .._training.fitting import conclude, plan_shards, start_encoding, start_model
from .._training.mixing import encode_blocks, require_memory
from .._training.model import Fit
from .._training.passes import Run, run_passes
from .._training.progress import show_progress
from .._training.recipe import Recipe, choose_recipe
from .._training.rounds import Course, Replica
from .._training.seeds import derive, draw_seed
from .sampling import Share
from .variety import VARIATIONS, paced

REFIT_PASSES = 0.25  # Of those that a member has made.
REFIT_RATE = 0.5  # Of its first learning rate.


@dataclass
class _Trainee:
    """One member's training."""

    member: Any
    share: Share
    encoding: Encoding
    recipe: Recipe
    seed: int
    run: Run
    checkpoint: Checkpoint | None = None

    @property
    def needs(self) -> Hashable:
        """What the shards depend on; members that agree on it share them."""
        return id(self.encoding), self.recipe.held_fraction, self.recipe.mix

    def finish(self) -> Any:
        member = copy.copy(self.member)
        previous = self.member._fit
        fit = conclude(self.run, self.encoding, self.recipe, self.seed, previous)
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

    def train(self, members: Sequence, shares: Sequence[Share]) -> list:
        """Give trained copies of new members."""
        encodings: dict[Hashable, Encoding] = {}
        trainees = []
        for member, share, variation in zip(members, shares, cycle(VARIATIONS)):
            key = member.scaling, repr(member.class_weight)
            if key not in encodings:
                encodings[key] = start_encoding(member, share, self.summary)
            seed = draw_seed(member.random_state)
            model = start_model(member, encodings[key], self.summary, seed)
            validated = self.validation is not None
            recipe = choose_recipe(
                member, model, share.sizes, validated, self.summary.evenness
            )
            if self.varied:
                n_inputs = model.network.architecture.n_inputs
                recipe = variation.apply(recipe, sum(share.sizes), n_inputs)
            run = Run(Replica(model.network), model.network)
            trainees.append(_Trainee(member, share, model.encoding, recipe, seed, run))
        return self._teach(trainees)

    def refit(self, members: Sequence, shares: Sequence[Share]) -> list:
        """Give copies of trained members that have carried on, briefly."""
        trainees = []
        for member, share in zip(members, shares, strict=True):
            fit: Fit = member._fit
            recipe = choose_recipe(member, fit.model, share.sizes, False)
            n_passes = max(1, round(fit.n_iter * REFIT_PASSES))
            recipe = replace(recipe, max_iter=n_passes, held_fraction=0, patience=None)
            rate = member.learning_rate_init_ * REFIT_RATE
            recipe = paced(recipe, rate, member.weight_decay_)
            run = Run(Replica(fit.model.network), fit.model.network)
            encoding = fit.model.encoding
            trainees.append(_Trainee(member, share, encoding, recipe, fit.seed, run))
        return self._teach(trainees)

    def _teach(self, trainees: Sequence[_Trainee]) -> list:
        groups: dict[Hashable, list[_Trainee]] = {}
        for trainee in trainees:
            self._resume(trainee)
            groups.setdefault(trainee.needs, []).append(trainee)
        for group in groups.values():
            self._run(group)
        return [trainee.finish() for trainee in trainees]

    def _resume(self, trainee: _Trainee) -> None:
        if (directory := trainee.member.checkpoint) is None:
            return
        network = trainee.run.best
        facts = [network.architecture, network.state, trainee.recipe]
        facts += [self.seed, trainee.seed]
        datasets = [d for d in (trainee.share, self.validation) if d is not None]
        trainee.checkpoint = Checkpoint(directory, datasets, trainee.encoding, facts)
        _, trainee.run = trainee.checkpoint.read() or (None, trainee.run)

    def _make_shards(
        self, group: Sequence[_Trainee]
    ) -> tuple[dict[Share, list[Handle]], list[Handle]]:
        """Give each share's shards, and those to validate on, from one reading."""
        runner, encoding = group[0].share.runner, group[0].encoding
        recipe = max((t.recipe for t in group), key=lambda recipe: recipe.n_replicas)
        require_memory(runner, 4 * self.summary.n_rows * encoding.n_features)
        plans = {}
        for share in dict.fromkeys(trainee.share for trainee in group):
            summary = self.summary._replace(sizes=share.sizes)
            plans[share] = plan_shards(share, summary, encoding, recipe, self.seed)
        kept = runner.persist([shard for plan in plans.values() for shard in plan])
        waiting = iter(kept)
        shards = {share: [*islice(waiting, len(plan))] for share, plan in plans.items()}
        if self.validation is None:
            return shards, kept if recipe.held_fraction else []
        held = encode_blocks(self.validation, encoding, 1, False, self.seed)
        return shards, runner.persist(held)

    def _run(self, group: Sequence[_Trainee]) -> None:
        """Take members that can share shards through their passes."""
        shards, validating = self._make_shards(group)
        # A lockstep needs all at the same pass, which an interruption can upset.
        cohorts: dict[int, list[_Trainee]] = {}
        for trainee in group:
            cohorts.setdefault(len(trainee.run.losses), []).append(trainee)
        for cohort in cohorts.values():
            courses = [
                Course(t.recipe, shards[t.share], derive(t.seed, t.recipe.max_iter))
                for t in cohort
            ]
            runs = [trainee.run for trainee in cohort]
            passes = run_passes(cohort[0].share.runner, courses, runs, validating)
            if self.verbose:
                total = max(trainee.recipe.max_iter for trainee in cohort)
                n_rows = sum(sum(trainee.share.sizes) for trainee in cohort)
                passes = show_progress(passes, total, n_rows)
            for runs in passes:
                for trainee, run in zip(cohort, runs, strict=True):
                    if trainee.checkpoint is not None and run is not trainee.run:
                        trainee.checkpoint.write(trainee.seed, run)
                    trainee.run = run
