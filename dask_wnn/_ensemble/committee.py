"""Trained members, asked together."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import Features, take_rows, to_external
from .._data.schema import Schema
from .._model.objectives import ClassObjective
from .._model.predictor import Model
from .._parallel.executors import Executor
from .combining import combine
from .members import is_network


class SharedEncoder(NamedTuple):
    """The part of an encoding that members of any kind have in common."""

    schema: Schema
    target: ClassObjective


@dataclass(frozen=True)
class Committee:
    """All that prediction needs. The members are never trained in place."""

    schema: Schema
    target: ClassObjective
    members: tuple
    weights: np.ndarray

    @property
    def encoder(self) -> SharedEncoder:
        return SharedEncoder(self.schema, self.target)

    @cached_property
    def _networks(self) -> list[dict[int, Model]]:
        """The networks by position, in groups that can share encoded rows."""
        groups: dict[Hashable, dict[int, Model]] = {}
        for i, member in enumerate(self.members):
            if is_network(member):
                model = member._model
                groups.setdefault(model.encoder.digest, {})[i] = model
        return list(groups.values())

    @property
    def _row_shape(self) -> tuple[int, ...]:
        # Each label of a multilabel target is a choice between absent and present.
        n_classes = len(self.target.classes)
        return (n_classes, 2) if self.target.seen.multilabel else (n_classes,)

    def pieces(self, X: Features) -> list[slice]:
        """Cut the rows into stretches whose opinions take bounded memory."""
        width = len(self.target.classes) * (1 + len(self.members) // 16)
        return self.schema.pieces(X, width)

    def probabilities(self, X: Features) -> np.ndarray:
        """Give the (members, rows, ..., classes) probabilities."""
        n_rows = len(X)
        probabilities = np.zeros((len(self.members), n_rows, *self._row_shape))
        table = self.schema.read(X) if self._networks else None
        for group in self._networks:
            inputs = next(iter(group.values())).encoder.inputs(table)  # type: ignore[arg-type]
            for i, model in group.items():
                if self.target.seen.multilabel:
                    logits = model.outputs(inputs)
                    probabilities[i] = expit(logits[..., None] * [-1.0, 1.0])
                else:
                    shares = model.respond(inputs, "probabilities")
                    self._place(probabilities[i], shares, model.encoder.target.classes)  # type: ignore[union-attr]
        for i, member in enumerate(self.members):
            if n_rows and not is_network(member):
                self._place(probabilities[i], _ask(member, X), member.classes_)
        return probabilities

    def _place(self, into: np.ndarray, shares: np.ndarray, classes: Any) -> None:
        """Write a member's probabilities under the global classes."""
        if len(classes) == into.shape[1] and (classes == self.target.classes).all():
            into[...] = shares
        else:
            into[:, self.target.classes.searchsorted(classes)] = shares

    def truth(self, y: Any) -> np.ndarray:
        """Give the probabilities of a member that knew the labels."""
        targets, _ = self.target.encode(y)
        if self.target.seen.multilabel:
            targets = targets[..., None]
        return (targets == np.arange(self._row_shape[-1])).astype(float)

    def respond(
        self, X: Features, method: str, combiner: str, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Give "predictions", "probabilities" or "log_probabilities" for rows."""
        multilabel = self.target.seen.multilabel
        finishes: dict[str, Callable] = {
            "probabilities": lambda shares: shares,
            "log_probabilities": np.log,
            "predictions": lambda shares: (
                (shares > 0.5).astype(int)
                if multilabel
                else self.target.classes[shares.argmax(axis=1)]
            ),
        }

        def answer(rows: Features) -> np.ndarray:
            shares = combine(combiner, self.probabilities(rows), self.weights)
            return finishes[method](shares[..., 1] if multilabel else shares)

        pieces = self.pieces(X)
        if len(pieces) < 2:
            return answer(X)
        with Executor(n_jobs) as executor:
            calls = [(take_rows(X, rows),) for rows in pieces]
            return np.concatenate(executor.map(answer, calls))


def _ask(member: Any, X: Features) -> np.ndarray:
    shares = np.asarray(member.predict_proba(to_external(X)))
    if not np.isfinite(shares).all():
        raise ValueError(
            f"A member, {type(member).__name__}, gave probabilities that are not "
            "finite; check its parameters, and that its share of the rows is enough."
        )
    return shares
