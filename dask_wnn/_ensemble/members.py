"""The untrained members, from the ``estimator`` parameter."""

from typing import Any

from sklearn.base import clone

from .._estimators.classifier import WNNClassifier
from .._estimators.validation import CLASSIFIER_RULES, check_parameters
from .._training.seeds import Use, derive
from .variety import VARIATIONS

N_MEMBERS = 10


def is_network(member: Any) -> bool:
    """Tell whether this is our own network. A subclass may have its own ``fit``."""
    return type(member) is WNNClassifier


def prototypes(estimator: Any) -> list:
    """List the estimators that the members are copies of, in turn."""
    if estimator is None:
        return [WNNClassifier(activation=each.activation) for each in VARIATIONS]
    return list(estimator) if isinstance(estimator, list | tuple) else [estimator]


def count_members(estimator: Any, n_estimators: int | None) -> int:
    """Resolve ``n_estimators``."""
    if not isinstance(estimator, list | tuple):
        return n_estimators or N_MEMBERS
    if n_estimators is not None and n_estimators < len(estimator):
        raise ValueError(
            f"n_estimators is {n_estimators}, but estimator lists {len(estimator)} "
            "members; raise it, or leave it at None."
        )
    return n_estimators or len(estimator)


def make_members(estimator: Any, n_estimators: int | None, seed: int) -> list:
    """Copy the prototypes in turn, each copy with its own seeds.

    A list describes particular members, so a seed set there holds for its first copy.
    """
    originals, members = prototypes(estimator), []
    n_listed = len(originals) if isinstance(estimator, list | tuple) else 0
    for i in range(count_members(estimator, n_estimators)):
        member = clone(originals[i % len(originals)])
        if is_network(member):
            check_parameters(member, CLASSIFIER_RULES)
        seeds = {
            name: derive(seed, Use.MEMBER, i, place) % 2**31
            for place, (name, value) in enumerate(sorted(member.get_params().items()))
            if name.split("__")[-1] == "random_state"
            and (value is None or i >= n_listed)
        }
        members.append(member.set_params(**seeds))
    return members
