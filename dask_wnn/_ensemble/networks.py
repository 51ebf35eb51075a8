"""Train network members side by side, over shards that they share."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

from .._data.dataset import Dataset
from .._data.summaries import Summary
from .._model.encoder import Encoder
from .._model.fit import Fit
from .._parallel.executors import Handle
from .._training.checkpoints import Checkpoint
from .._training.config import TrainingConfig, choose_config
from .._training.fitting import conclude, plan_shards, start_encoder, start_model
from .._training.local_sgd import Replica, TrainingJob
from .._training.progress import show_progress
from .._training.seeds import derive, draw_seed
from .._training.shards import encode_blocks, require_memory
from .._training.trainer import TrainState, run_passes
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
    run: TrainState
    checkpoint: Checkpoint | None = None

    @property
    def needs(self) -> Hashable:
        """What the shards depend on; members that agree on it share them."""
        return id(self.encoder), self.config.held_fraction, self.config.mix

    def finish(self) -> Any:
        member = copy.copy(self.member)
        previous = self.member._fit
        fit = conclude(self.run, self.encoder, self.config, self.seed, previous)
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
            run = TrainState(Replica(model.network), model.network)
            trainees.append(_Trainee(member, share, model.encoder, config, seed, run))
        return self._teach(trainees)

    def refit(self, members: Sequence, shares: Sequence[Subset]) -> list:
        """Give copies of trained members that have carried on, briefly."""
        trainees = []
        for member, share in zip(members, shares, strict=True):
            fit: Fit = member._fit
            config = choose_config(member._params, fit.model, share.sizes, False)
            n_passes = max(1, round(fit.n_iter * REFIT_PASSES))
            config = replace(config, max_iter=n_passes, held_fraction=0, patience=None)
            rate = member.learning_rate_init_ * REFIT_RATE
            config = paced(config, rate, member.weight_decay_)
            run = TrainState(Replica(fit.model.network), fit.model.network)
            encoder = fit.model.encoder
            trainees.append(_Trainee(member, share, encoder, config, fit.seed, run))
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
        facts = [network.architecture, network.state, trainee.config]
        facts += [self.seed, trainee.seed]
        datasets = [d for d in (trainee.share, self.validation) if d is not None]
        trainee.checkpoint = Checkpoint(directory, datasets, trainee.encoder, facts)
        _, trainee.run = trainee.checkpoint.read() or (None, trainee.run)

    def _make_shards(
        self, group: Sequence[_Trainee]
    ) -> tuple[dict[Subset, list[Handle]], list[Handle]]:
        """Give each share's shards, and those to validate on, from one reading."""
        executor, encoder = group[0].share.executor, group[0].encoder
        config = max((t.config for t in group), key=lambda config: config.n_replicas)
        require_memory(executor, 4 * self.summary.n_rows * encoder.n_features)
        plans = {}
        for share in dict.fromkeys(trainee.share for trainee in group):
            summary = self.summary._replace(sizes=share.sizes)
            plans[share] = plan_shards(share, summary, encoder, config, self.seed)
        kept = executor.persist([shard for plan in plans.values() for shard in plan])
        waiting = iter(kept)
        shards = {share: [*islice(waiting, len(plan))] for share, plan in plans.items()}
        if self.validation is None:
            return shards, kept if config.held_fraction else []
        held = encode_blocks(self.validation, encoder, 1, False, self.seed)
        return shards, executor.persist(held)

    def _run(self, group: Sequence[_Trainee]) -> None:
        """Take members that can share shards through their passes."""
        shards, validating = self._make_shards(group)
        # A lockstep needs all at the same pass, which an interruption can upset.
        cohorts: dict[int, list[_Trainee]] = {}
        for trainee in group:
            cohorts.setdefault(len(trainee.run.losses), []).append(trainee)
        for cohort in cohorts.values():
            jobs = [
                TrainingJob(
                    t.config, shards[t.share], derive(t.seed, t.config.max_iter)
                )
                for t in cohort
            ]
            runs = [trainee.run for trainee in cohort]
            passes = run_passes(cohort[0].share.executor, jobs, runs, validating)
            if self.verbose:
                total = max(trainee.config.max_iter for trainee in cohort)
                n_rows = sum(sum(trainee.share.sizes) for trainee in cohort)
                passes = show_progress(passes, total, n_rows)
            for runs in passes:
                for trainee, run in zip(cohort, runs, strict=True):
                    if trainee.checkpoint is not None and run is not trainee.run:
                        trainee.checkpoint.write(trainee.seed, run)
                    trainee.run = run
