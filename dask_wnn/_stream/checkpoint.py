"""A learner's checkpoint: whether to resume from it, and when and how to replace it.

Every write stores a new random revision, which the learner remembers. A file with
another revision holds someone else's progress.
"""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from .._io import files
from ..persistence import dumps, load, save
from .estimators import is_fitted
from .state import LearnerState

_INCIDENTAL = {"n_jobs", "verbose", "checkpoint", "random_state"}
_FORMER_DEFAULTS = {"activation": "mexican_hat", "momentum": 0.9}


class CheckpointError(ValueError):
    """A checkpoint must not or cannot be written, and trying again will not help."""


def resume(learner: Any) -> LearnerState | None:
    """Read the learner's checkpoint, or make sure that one can be written."""
    path = learner.checkpoint
    system, name = files.locate(path)
    if system.isdir(name):
        raise ValueError(f"checkpoint must name a file, but {path} is a directory.")
    if not files.exists(path):
        files.make_parent(path)
        files.require_writable(path)
        return None
    stored = load(path)
    if type(stored) is not type(learner):
        difference: str | None = "type"
    else:
        difference = _difference(
            stored.estimator, learner.estimator, stored._fit.estimator
        )
    if difference:
        raise ValueError(
            f"{path} holds {stored!r}, not a learner of {learner.estimator!r}: the "
            f"{difference} differs. Read it with dask_wnn.load, or name another "
            "checkpoint."
        )
    if is_fitted(learner.estimator) and _learned(learner.estimator) not in map(
        _learned, (stored.estimator, stored._fit.estimator)
    ):
        raise ValueError(
            f"{path} holds a learner that did not start from this fitted model. To "
            "use the model, name another checkpoint; to carry on from the file, pass "
            "sklearn.base.clone(model)."
        )
    return stored._fit


def _difference(stored: Any, given: Any, trained: Any = None) -> str | None:
    """Name a difference in kind, or in a parameter that decides what is learned.

    A count of members that was left open may be given as what it came to.
    """
    if hasattr(stored, "get_params") or hasattr(given, "get_params"):
        if type(stored) is not type(given):
            return "type of estimator"
        ours, theirs = stored.get_params(deep=False), given.get_params(deep=False)
        members = getattr(trained, "estimators_", ())
        count = getattr(trained, "n_members_", len(members))
        for name in sorted(ours.keys() - _INCIDENTAL):
            if name in ("n_members", "n_estimators") and theirs[name] == count:
                continue
            if _difference(*(_spell_out(name, each[name]) for each in (ours, theirs))):
                return f"parameter {name}"
        return None
    if all(isinstance(value, list | tuple | np.ndarray) for value in (stored, given)):
        differences = map(_difference, stored, given, strict=True)
        is_same = len(stored) == len(given) and not any(differences)
    else:
        is_same = np.ndim(equal := stored == given) == 0 and bool(equal)
    return None if is_same else "value"


def _spell_out(name: str, value: Any) -> Any:
    """Give an earlier release's default for the "auto" that has replaced it."""
    is_auto = isinstance(value, str) and value == "auto"
    return _FORMER_DEFAULTS.get(name, value) if is_auto else value


def _learned(estimator: Any) -> bytes:
    return dumps(estimator.__getstate__()["fit"])


class CheckpointWriter:
    """What one learner has written, beginning with ``n_batches`` at ``path``.

    The methods take the path each time, since a user may change it. ``learner_with``
    gives the learner to store for a state.
    """

    def __init__(self, path: str | os.PathLike | None, n_batches: int) -> None:
        self._saved = path, n_batches
        self._verified: str | os.PathLike | None = None
        self._written: tuple[str | None, Any] = None, None  # Its revision and stamp.

    def is_behind(self, path: str | os.PathLike | None, n_batches: int) -> bool:
        return path is not None and n_batches > 0 and self._saved != (path, n_batches)

    def is_due(self, n_batches: int, every: int) -> bool:
        return n_batches // every > self._saved[1] // every

    def verify(
        self,
        path: str | os.PathLike,
        old: LearnerState,
        new: LearnerState,
        learner_with: Callable,
    ) -> None:
        """Refuse what cannot be saved now, and not a hundred batches on."""
        if self._verified == path:
            return
        with suppress(OSError):  # That may have passed when a checkpoint is due.
            _require_own(path, old, self._written[0])
        with _refusing_unstorable():
            dumps(learner_with(new))
        self._verified = path

    def write(
        self, path: str | os.PathLike, state: LearnerState, learner_with: Callable
    ) -> LearnerState:
        """Replace the checkpoint, and give the state under its new revision."""
        revision, stamp = self._written
        if stamp is None or stamp != files.stamp(path):
            _require_own(path, state, revision)
        if stamp is not None or revision is None:  # A retry keeps the revision.
            revision = uuid.uuid4().hex
        self._written, state = (revision, None), state._replace(revision=revision)
        with _refusing_unstorable():
            save(learner_with(state), path)
        self._written = revision, files.stamp(path)
        self._saved = path, state.n_batches
        return state


@contextmanager
def _refusing_unstorable() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise CheckpointError(f"The learner cannot be saved: {error}") from error


def _require_own(
    path: str | os.PathLike, state: LearnerState, attempted: str | None
) -> None:
    """Refuse to replace progress that ``state`` does not descend from.

    ``attempted`` is the revision of a write that failed, perhaps after it took effect.
    """
    if not files.exists(path):
        return
    try:
        stored = load(path)._fit
    except ValueError as error:
        raise CheckpointError(f"{error} It was left as it is.") from error
    if not (
        isinstance(stored, LearnerState)
        and stored.revision in (state.revision, attempted or state.revision)
        and stored.n_batches <= state.n_batches
    ):
        raise CheckpointError(
            f"{path} holds progress that this learner does not have: it is an older "
            "copy, or another learner writes there. Set its checkpoint to another "
            "path or to None, or create it again to resume from the file."
        )
