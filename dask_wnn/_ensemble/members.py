"""The ensemble's parameters, and the untrained members that they describe."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.base import clone

from .._estimators.classifier import WNNClassifier
from .._estimators.online import check_estimator
from .._model.objectives import Classification
from .._training.seeds import Use, derive
from .defaults import N_MEMBERS


class EnsembleParams(NamedTuple):
    """The parameters of the same names, checked. Some may still be "auto"."""

    task: Classification
    estimator: Any
    n_estimators: int | None
    sampling: str
    threshold: float | str | None
    combiner: str
    validation_fraction: float | str
    refit: bool | str
    random_state: Any


def is_network(member: Any) -> bool:
    """Tell whether this is our own network. A subclass may have its own ``fit``."""
    return type(member) is WNNClassifier


def by_kind(members: Mapping[int, Any]) -> tuple[dict[int, Any], dict[int, Any]]:
    """Give the networks and the other members, by their numbers."""
    networks = {i: member for i, member in members.items() if is_network(member)}
    return networks, {i: member for i, member in members.items() if i not in networks}


def prototypes(estimator: Any) -> list:
    """List the estimators that the members are copies of, in turn."""
    if estimator is None:
        return [WNNClassifier(early_stopping=False)]
    return list(estimator) if isinstance(estimator, list | tuple) else [estimator]


def make_members(params: EnsembleParams, seed: int) -> dict[int, Any]:
    """Copy the prototypes in turn, each copy with its own seeds, and number them.

    A list describes particular members, so a seed set there holds for its first copy.
    """
    originals, members = prototypes(params.estimator), {}
    n_listed = len(originals) if isinstance(params.estimator, list | tuple) else 0
    n_members = params.n_estimators or n_listed or N_MEMBERS
    if n_members < n_listed:
        raise ValueError(
            f"n_estimators is {n_members}, but estimator lists {n_listed} "
            "members; raise it, or leave it at None."
        )
    for i in range(n_members):
        member = clone(originals[i % len(originals)])
        own = {
            name: derive(seed, Use.MEMBER, i, place) % 2**31
            for place, (name, value) in enumerate(sorted(member.get_params().items()))
            if name.split("__")[-1] == "random_state"
            and (value is None or i >= n_listed)
        }
        if is_network(member):
            check_estimator(member)
            own["n_members"] = 1 if member.n_members == "auto" else member.n_members
        members[i] = member.set_params(**own)
    return members
