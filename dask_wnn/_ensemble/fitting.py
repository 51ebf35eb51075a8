"""An ensemble's fit, from paired data to the kept members."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import unite_labels
from .._data.summaries import Summary, infer_schema, summarise_data
from .._model.objectives import ClassCounts, ClassObjective
from .._training.fitting import require_classes, summarise_validation
from .._training.seeds import draw_seed
from .committee import Committee
from .external import check_external, train_external
from .members import is_network, make_members, prototypes
from .networks import NetworkTrainer
from .sampling import LabelCounts, StratifiedSplit, Subset, count_labels
from .selection import Selection, select

HELD_SHARE, HELD_ROWS = 0.1, 10_000  # The most that "auto" holds out.
REFIT_SHARE = 0.02  # Fewer held-out rows than this are not worth a refit.
RESTART_ROWS = 2000  # On fewer, a brief refit takes too few steps, so start afresh.
PART_ROWS = 1_000_000  # From this size on, a part teaches about as much as the whole.
WHOLE_BYTES = 2**30  # The most that "auto" gives to each member of another library.


class EnsembleFit(NamedTuple):
    """The kept members, and how they came to be."""

    model: Committee
    selection: Selection
    sampling: str
    seed: int
    n_rows: int


def _draw_seed(settings: Any) -> int:
    networks = filter(is_network, prototypes(settings.estimator))
    if settings.random_state is None and any(
        n.checkpoint is not None for n in networks
    ):
        return 0  # A checkpoint resumes only if the same rows are held out.
    return draw_seed(settings.random_state)


def _choose_sampling(
    settings: Any, members: Sequence, label_counts: LabelCounts
) -> str:
    if settings.sampling != "auto":
        return settings.sampling
    too_large = label_counts.n_bytes > WHOLE_BYTES and not all(map(is_network, members))
    plenty = label_counts.n_rows >= PART_ROWS * len(members)
    return "partition" if too_large or plenty else "reorder"


def _choose_fraction(
    settings: Any, label_counts: LabelCounts, validated: bool
) -> float:
    if validated:
        return 0.0
    if settings.validation_fraction == "auto":
        return min(HELD_SHARE, HELD_ROWS / label_counts.n_rows)
    return float(settings.validation_fraction)


def train_by_kind(
    members: Sequence, shares: Sequence[Subset], networks: Callable, others: Callable
) -> tuple:
    """Call ``networks(members, shares)`` and ``others`` on theirs; keep the order."""
    trained: dict[int, Any] = {}
    for kind, train in (False, others), (True, networks):
        if places := [i for i, m in enumerate(members) if is_network(m) == kind]:
            results = train([members[i] for i in places], [shares[i] for i in places])
            trained.update(zip(places, results, strict=True))
    return tuple(trained[i] for i in range(len(members)))


def _code(labels: ClassCounts, members: Sequence) -> ClassObjective:
    """Weigh the classes as the members do, if they all agree."""
    wishes = [m.class_weight if is_network(m) else None for m in members]
    agreed = all(wish == wishes[0] for wish in wishes)
    return ClassObjective.fit(labels, wishes[0] if agreed else None)


def fit(settings: Any, data: Dataset, validation: Dataset | None) -> EnsembleFit:
    """Take paired data through the four phases.

    ``settings`` has the ensemble's parameters as attributes.
    """
    seed = _draw_seed(settings)
    members = make_members(settings.estimator, settings.n_estimators, seed)

    # Summarise, for the networks' scaling.
    label_counts, schema = count_labels(data), infer_schema(data)
    summary = Summary((), target=label_counts.labels)
    networks = [member._params for member in members if is_network(member)]
    require_classes(summary, networks)
    check_external(
        [member for member in members if not is_network(member)], label_counts
    )
    if validation is not None:
        _check_validation(validation, label_counts.labels)
    if networks:
        summary = summarise_data(data, networks[0].task)
        if validation is not None:
            summarise_validation(networks[0], validation, schema)

    # Reorder.
    sampling = _choose_sampling(settings, members, label_counts)
    n_parts = len(members) if sampling == "partition" else 1
    fraction = _choose_fraction(settings, label_counts, validation is not None)
    split = StratifiedSplit(data, label_counts, n_parts, fraction, seed)
    held = split.held() if split.n_held else validation
    _check_rows(settings, split, held)

    # Train.
    varied = settings.estimator is None
    trainer = NetworkTrainer(summary, validation, seed, settings.verbose, varied)
    others = partial(train_external, label_counts=label_counts, seed=seed)
    shares = split.shares(range(len(members)))
    trained = train_by_kind(members, shares, trainer.train, others)

    # Decorrelate.
    selection = Selection.everyone(len(members))
    target = _code(label_counts.labels, members)
    committee = Committee(schema, target, trained, selection.weights)
    if held is not None:
        threshold = 1.0 if settings.threshold is None else settings.threshold
        selection = select(committee, held, threshold)
    numbers = np.flatnonzero(selection.selected)
    kept = tuple(trained[i] for i in numbers)
    refit = fraction > REFIT_SHARE if settings.refit == "auto" else settings.refit
    if refit and split.n_held and label_counts.n_rows < RESTART_ROWS:
        shares = split.shares(range(len(members)), with_held=True)
        trained = train_by_kind(members, shares, trainer.train, others)
        kept = tuple(trained[i] for i in numbers)
    elif refit and split.n_held:
        shares = split.shares(numbers, with_held=True)
        kept = train_by_kind(kept, shares, trainer.refit, others)
    committee = Committee(schema, target, kept, selection.weights)
    return EnsembleFit(committee, selection, sampling, seed, label_counts.n_rows)


def _check_validation(validation: Dataset, labels: ClassCounts) -> None:
    try:
        require_known(count_labels(validation).labels, labels)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from error


def require_known(found: ClassCounts, known: ClassCounts, advice: str = "") -> None:
    """Refuse labels that have no column among the known ones."""
    unite_labels(found.classes, known.classes)
    if new := sorted(set(found.classes.tolist()) - set(known.classes.tolist())):
        raise ValueError(
            f"The label {new[0]!r} is not among the training classes.{advice}"
        )


def _check_rows(settings: Any, split: StratifiedSplit, held: Dataset | None) -> None:
    n_rows = split.label_counts.n_rows - split.n_held
    if n_rows < 2 * split.n_parts and split.n_parts > 1:
        raise ValueError(
            f"{n_rows} rows are too few to partition among {split.n_parts} "
            "members; lower n_estimators, or use sampling='reorder'."
        )
    wishes = {
        f"threshold={settings.threshold}": settings.threshold not in ("auto", None, 1),
        "combiner='weighted'": settings.combiner == "weighted",
    }
    for wish, is_made in wishes.items():
        if is_made and held is None:
            raise ValueError(
                f"{wish} needs held-out rows, and no class has enough to spare one; "
                "raise validation_fraction, or pass X_val and y_val."
            )
