"""What each parameter may be."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._kernels.activations import ACTIVATIONS
from .._kernels.optimizers import SOLVERS
from .._training.config import SCHEDULES
from .._training.presets import PRESETS


class Rule(NamedTuple):
    """A test of a value, and its wording for an error."""

    accepts: Callable[[Any], Any]
    wording: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wording} or {other.wording}",
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        lambda value: (value is None or isinstance(value, str)) and value in options,
        ", ".join(map(repr, options)),
    )


def number(holds: Callable[[Any], Any], wording: str, whole: bool = False) -> Rule:
    kinds = (int, np.integer) if whole else (int, float, np.integer, np.floating)
    return Rule(
        lambda value: (
            isinstance(value, kinds) and type(value) is not bool and holds(value)
        ),
        f"{'an integer' if whole else 'a number'} {wording}",
    )


def each(rule: Rule) -> Rule:
    def accepts(value: Any) -> bool:
        is_list = isinstance(value, tuple | list) or np.ndim(value) == 1
        return is_list and len(value) > 0 and all(map(rule.accepts, value))

    return rule | Rule(accepts, "a sequence with one for each hidden layer")


def instance(kind: Any, wording: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind), wording)


AUTO, NONE = one_of("auto"), one_of(None)
FLAG = instance(bool | np.bool_, "True, False")
COUNT = number(lambda value: value >= 1, "of at least 1", whole=True)
SHARE = number(lambda value: 0 <= value < 1, "in [0, 1)")
FRACTION = number(lambda value: 0 < value < 1, "in (0, 1)")
NON_NEGATIVE = number(lambda value: 0 <= value < np.inf, "of at least 0")
_WEIGHTS = Rule(
    lambda value: (
        isinstance(value, dict) and all(map(NON_NEGATIVE.accepts, value.values()))
    ),
    "a dict from class to a weight of at least 0",
)

COMMON_RULES = {
    "n_jobs": NONE | number(lambda value: value != 0, "other than 0", whole=True),
    "random_state": NONE
    | number(lambda value: 0 <= value < 2**32, "in [0, 2**32)", whole=True)
    | instance(np.random.RandomState, "a RandomState"),
    "verbose": FLAG | number(lambda value: value >= 0, "of at least 0", whole=True),
    "validation_fraction": FRACTION,
}
NETWORK_RULES = COMMON_RULES | {
    "hidden_layer_sizes": AUTO | each(COUNT),
    "activation": AUTO | each(one_of(*ACTIVATIONS)),
    "n_members": AUTO | COUNT,
    "preset": one_of("auto", *PRESETS),
    "skip_connection": FLAG,
    "scaling": one_of("robust", None),
    "n_ramps": AUTO | number(lambda value: 0 <= value <= 64, "from 0 to 64", True),
    "solver": one_of(*SOLVERS),
    "learning_rate_init": AUTO | number(lambda value: 0 < value < np.inf, "above 0"),
    "learning_rate": one_of(*SCHEDULES)._replace(
        wording=f"one of {SCHEDULES}, since the rate itself is learning_rate_init"
    ),
    "momentum": AUTO | SHARE,
    "batch_size": AUTO | COUNT,
    "max_iter": AUTO | COUNT,
    "weight_decay": AUTO | NON_NEGATIVE,
    "dropout": AUTO | each(SHARE),
    "early_stopping": AUTO | FLAG,
    "n_iter_no_change": AUTO | COUNT,
    "tol": NON_NEGATIVE,
    "n_replicas": one_of("auto", "partitions") | COUNT,
    "mix_partitions": FLAG,
    "averaging": one_of("momentum", "plain"),
    "checkpoint": NONE | instance(str | os.PathLike, "a directory's path"),
    "warm_start": FLAG,
}
CLASSIFIER_RULES = NETWORK_RULES | {"class_weight": one_of(None, "balanced") | _WEIGHTS}


_IMMUTABLE = str | int | float | tuple | None
_passed: dict[tuple, Any] = {}  # So that partial_fit does not repeat every test.


def check_parameters(owner: Any, rules: dict[str, Rule]) -> None:
    """Raise for the first of the owner's attributes that breaks its rule."""
    for name, (accepts, wording) in rules.items():
        value = getattr(owner, name)
        if _passed.get((name, accepts), _passed) is value:
            continue
        if not accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {type(owner).__name__} must be {wording}; "
                f"got {value!r}."
            )
        if isinstance(value, _IMMUTABLE):
            _passed[name, accepts] = value
