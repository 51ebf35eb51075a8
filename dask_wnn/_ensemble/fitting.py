"""An ensemble's fit, from paired data to the kept members."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import unite_labels
from .._data.split import Folds, StratifiedSplit, persisted
from .._data.summaries import Summary, summarise_data
from .._estimators.member import params_of
from .._model.encoder import Encoder
from .._model.objectives import ClassCounts, ClassObjective
from .._training.callbacks import Callback
from .._training.data import TrainingData
from .._training.fitting import checking_validation, require_classes
from .._training.holdout import HoldOut
from .._training.jobs import TrainingJob, TrainState
from .._training.progress import Listener, Reporter
from .._training.seeds import Use, derive, draw_seed
from .._training.trainer import train
from . import defaults
from .committee import Committee
from .external import check_external, count_bytes, require_room, train_external
from .members import EnsembleParams, by_kind, is_network, make_members, prototypes
from .networks import NetworkGroup, Training, group_by_encoding
from .sampling import Reserve, Sampler
from .selection import Selection, select


class EnsembleFit(NamedTuple):
    """The kept members, and how they came to be."""

    model: Committee
    selection: Selection
    sampling: str
    seed: int
    n_rows: int


def fit(
    params: EnsembleParams,
    data: Dataset,
    validation: Dataset | None,
    listeners: Sequence[Listener] = (),
) -> EnsembleFit:
    """Train members on reordered rows, and keep those that are not redundant."""
    seed = _draw_seed(params)
    members = make_members(params, seed)
    networks, others = by_kind(members)

    # Summarise, and sample.
    summary = summarise_data(data, params.task)
    require_classes(summary, [*map(params_of, networks.values())])
    check_external(others.values(), summary)
    validation = validation and _check_validation(params, validation, summary)
    target = _agree_on_target(params, summary.target, members.values())
    sampling, data = _choose_sampling(params, data, summary, members)
    n_parts = len(members) if sampling == "partition" else 1
    fraction = 0.0 if validation else _choose_fraction(params, summary.n_rows)
    sampler = _sample(data, summary, target, n_parts, fraction, seed)
    held = sampler.held or validation
    if held is None:
        _refuse_selection(params)

    # Train.
    training = Training(summary, sampler, validation, params.task.names, seed)
    is_default = params.estimator is None
    groups = [
        NetworkGroup(group, training, is_default)
        for group in group_by_encoding(networks)
    ]
    wish = fraction > defaults.REFIT_SHARE if params.refit == "auto" else params.refit
    refits = bool(wish and sampler.held)
    # The trials chose the default members for one whole schedule, and no more.
    restarts = is_default or summary.n_rows < defaults.RESTART_ROWS * n_parts
    for listener in listeners:
        listener.start(sum(group.count_passes(refits, restarts) for group in groups))
    state = _State(summary, target, sampling, seed, len(members), listeners)
    state.members = train_external(others, sampler, seed)
    for group in groups:
        if not state.has_stopped:
            group.train(state.run)

    # Select.
    if held is not None and not state.has_stopped:
        state.select(held, 1.0 if params.threshold is None else params.threshold)

    # Refit.
    if refits and not state.has_stopped:
        kept = {i: member for i, member in others.items() if i in state.members}
        state.members |= train_external(kept, sampler, seed, with_held=True)
    for group in groups:
        if refits and not state.has_stopped:
            group.refit(state.run, state.members, restarts)
        state.members |= group.add_trends_and_importances(state.members)
    return state.result(state.members)


@dataclass
class _State:
    """The members that have been trained and not dropped, by their numbers."""

    summary: Summary
    target: ClassObjective
    sampling: str
    seed: int
    n_members: int
    listeners: Sequence[Listener]
    members: dict[int, Any] = field(default_factory=dict)
    selection: Selection | None = None
    has_stopped: bool = False

    def run(
        self,
        jobs: list[TrainingJob],
        data: TrainingData,
        callbacks: list[Callback],
        build_fit: Callable[[list[TrainState]], dict],
    ) -> list[TrainState]:
        """Train networks, and tell the listeners of each pass."""
        reporter = Reporter(
            self.listeners,
            lambda states: self.result(self.members | build_fit(states)),
            self.summary.n_rows // len(data.parts),
        )
        states = train(jobs, data, callbacks + [reporter] * bool(self.listeners))
        self.members = self.members | build_fit(states)
        self.has_stopped = reporter.has_stopped
        return states

    def select(self, held: Dataset, threshold: float | str) -> None:
        self.selection = select(self.result(self.members).model, held, threshold)
        selected = self.selection.selected
        self.members = {i: member for i, member in self.members.items() if selected[i]}

    def result(self, members: dict[int, Any]) -> EnsembleFit:
        is_trained = np.isin(np.arange(self.n_members), [*members])
        selection = self.selection or Selection.untested(is_trained)
        kept = tuple(members[i] for i in sorted(members))
        model = Committee(self.summary.schema, self.target, kept, selection.weights)
        return EnsembleFit(
            model, selection, self.sampling, self.seed, self.summary.n_rows
        )


def _draw_seed(params: EnsembleParams) -> int:
    networks = filter(is_network, prototypes(params.estimator))
    has_checkpoint = any(each.checkpoint is not None for each in networks)
    # A checkpoint resumes only if the same rows are held out.
    is_fixed = has_checkpoint and params.random_state is None
    return 0 if is_fixed else draw_seed(params.random_state)


def _agree_on_target(
    params: EnsembleParams, seen: ClassCounts, members: Collection
) -> ClassObjective:
    """Weigh the classes as the members do, if they all agree."""
    first, *rest = (m.class_weight if is_network(m) else None for m in members)
    class_weight = first if all(each == first for each in rest) else None
    return params.task._replace(class_weight=class_weight).objective(seen)


def _choose_sampling(
    params: EnsembleParams, data: Dataset, summary: Summary, members: dict[int, Any]
) -> tuple[str, Dataset]:
    """Resolve ``sampling``, and keep the raw rows if any member needs them."""
    other = next(iter(by_kind(members)[1].values()), None)
    n_bytes, sampling = 0 if other is None else count_bytes(data), params.sampling
    if sampling == "auto":
        are_plenty = summary.n_rows >= defaults.PART_ROWS * len(members)
        is_large = are_plenty or n_bytes > defaults.WHOLE_BYTES
        sampling = "partition" if is_large else "reorder"
    if other is None or data.block is not None:
        return sampling, data
    n_parts = len(members) if sampling == "partition" else 1
    require_room(data.executor, other, n_bytes / n_parts)
    return sampling, persisted(data)


def _choose_fraction(params: EnsembleParams, n_rows: int) -> float:
    if params.validation_fraction == "auto":
        return min(defaults.HELD_SHARE, defaults.HELD_ROWS / n_rows)
    return float(params.validation_fraction)


def _sample(
    data: Dataset,
    summary: Summary,
    target: ClassObjective,
    n_parts: int,
    fraction: float,
    seed: int,
) -> Sampler:
    if n_parts > 1 and summary.n_rows < 2 * n_parts:
        raise ValueError(
            f"{summary.n_rows} rows are too few to partition among {n_parts} "
            "members; lower n_estimators, or use sampling='reorder'."
        )
    split = StratifiedSplit(summary.sizes, n_parts, derive(seed, Use.DEAL))
    if not fraction:
        return Sampler(data, split, target)
    # With the networks' own seed, the folds that they validate on would be these rows.
    holdout = HoldOut(derive(seed, Use.FOLD, 1), np.count_nonzero(summary.sizes) == 1)
    encoder = Encoder.fit(summary, target, True).without_statistics()
    return Sampler(
        data, split, target, Reserve(holdout, encoder, Folds.share(fraction))
    )


def _check_validation(
    params: EnsembleParams, validation: Dataset, summary: Summary
) -> Dataset:
    """Check the validation rows before any training, and keep them."""
    with checking_validation():
        found = summarise_data(validation, params.task, summary.schema, grow=False)
        require_known(found.target, summary.target)
    return persisted(validation)


def require_known(found: ClassCounts, known: ClassCounts, advice: str = "") -> None:
    """Refuse labels that have no column among the known ones."""
    unite_labels(found.classes, known.classes)
    if new := sorted(set(found.classes.tolist()) - set(known.classes.tolist())):
        raise ValueError(
            f"The label {new[0]!r} is not among the training classes.{advice}"
        )


def _refuse_selection(params: EnsembleParams) -> None:
    """Refuse parameters that mean nothing without held-out rows."""
    needs = {
        f"threshold={params.threshold}": params.threshold not in ("auto", None, 1),
        "combiner='weighted'": params.combiner == "weighted",
    }
    for parameter, needs_rows in needs.items():
        if needs_rows:
            raise ValueError(
                f"{parameter} needs held-out rows, and none could be spared; "
                "raise validation_fraction, or pass X_val and y_val."
            )
