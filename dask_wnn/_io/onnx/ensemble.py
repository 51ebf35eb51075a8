"""Combine the probabilities of an ensemble's networks."""

from collections.abc import Callable, Hashable
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..._data.schema import Schema
from ..._model.objectives import ClassObjective
from ..._model.predictor import Model
from .columns import Columns
from .encoder import Encoded, encode
from .graph import Tensor, join
from .network import raw_outputs
from .objectives import expit, probabilities


class Ensemble(NamedTuple):
    """Models, and the rule that combines them.

    A model may have an earlier form of ``schema``, and so read only its first places.
    No support is below ``floor``, and a vote's ties go by ``tie_break`` times the mean.
    """

    schema: Schema
    target: ClassObjective
    models: tuple[Model, ...]
    weights: np.ndarray
    combiner: str
    floor: float
    tie_break: float


def _mean(opinions: list[Tensor]) -> Tensor:
    return reduce(add, opinions) / len(opinions)


def _median(opinions: list[Tensor], ensemble: Ensemble) -> Tensor:
    size = len(opinions)
    ordered = join([each.along("Unsqueeze", 2) for each in opinions], 2).sort(size, 2)
    return _mean([ordered.take(i, 2) for i in ((size - 1) // 2, size // 2)])


def _product(opinions: list[Tensor], ensemble: Ensemble) -> Tensor:
    logs = [each.at_least(ensemble.floor).apply("Log") for each in opinions]
    return _mean(logs).apply("Exp")


def _vote(opinions: list[Tensor], ensemble: Ensemble) -> Tensor:
    target = ensemble.target
    choices = np.arange(2 if target.seen.multilabel else len(target.classes))
    votes = (o.argmax(True).equals(choices).astype(np.float64) for o in opinions)
    return reduce(add, votes) + _mean(opinions) * ensemble.tie_break


def _weighted(opinions: list[Tensor], ensemble: Ensemble) -> Tensor:
    pairs = zip(opinions, ensemble.weights, strict=True)
    return reduce(add, (opinion * weight for opinion, weight in pairs))


_COMBINERS: dict[str, Callable[[list[Tensor], Ensemble], Tensor]] = {
    "mean": lambda opinions, _: _mean(opinions),
    "median": _median,
    "max": lambda opinions, _: reduce(Tensor.at_least, opinions),
    "min": lambda opinions, _: reduce(Tensor.at_most, opinions),
    "product": _product,
    "vote": _vote,
    "weighted": _weighted,
}


def _opinion(target: ClassObjective, model: Model, encoded: Encoded) -> Tensor:
    """Give (choices, options): a row chooses a class, and a label absent or present."""
    logits, own = raw_outputs(model, encoded), model.encoder.target
    assert isinstance(own, ClassObjective)
    if target.seen.multilabel:
        return expit(logits.along("Reshape", -1, 1) * [-1, 1])
    shares = probabilities(own, logits)
    if np.array_equal(own.classes, target.classes):
        return shares
    known = np.isin(target.classes, own.classes)
    return shares.take(own.classes.searchsorted(target.classes) * known) * known


def combine(ensemble: Ensemble, columns: Columns) -> Tensor:
    """Give the ensemble's (rows, classes or labels) probabilities."""
    shared: dict[Hashable, Encoded] = {}
    target, opinions = ensemble.target, []
    for model in ensemble.models:
        if (key := model.encoder.digest) not in shared:
            shared[key] = encode(model.encoder, columns)
        opinions.append(_opinion(target, model, shared[key]))
    support = _COMBINERS[ensemble.combiner](opinions, ensemble).at_least(ensemble.floor)
    shares = support / support.along("ReduceSum", 1)
    if target.seen.multilabel:
        return shares.take(1).along("Reshape", -1, len(target.classes))
    return shares
