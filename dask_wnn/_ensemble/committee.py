"""Predict with trained members, and combine their probabilities."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._data.containers import Features, take_rows, to_external
from .._data.schema import Schema
from .._estimators.member import fit_of
from .._model.objectives import ClassObjective
from .._model.predictor import Model, join_pieces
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
    def models(self) -> tuple[Model | None, ...]:
        """Each member's model, or None for a member of another library."""
        return tuple(fit_of(m).model if is_network(m) else None for m in self.members)

    @cached_property
    def _networks(self) -> list[dict[int, Model]]:
        """The networks by position, in groups that can share encoded rows."""
        groups: dict[Hashable, dict[int, Model]] = {}
        for i, model in enumerate(self.models):
            if model is not None:
                groups.setdefault(model.encoder.digest, {})[i] = model
        return list(groups.values())

    @property
    def _row_shape(self) -> tuple[int, ...]:
        # Each label of a multilabel target is a choice between absent and present.
        n_classes = len(self.target.classes)
        return (n_classes, 2) if self.target.seen.multilabel else (n_classes,)

    def pieces(self, X: Features) -> list[slice]:
        """Cut the rows into stretches whose probabilities take bounded memory."""
        width = len(self.target.classes) * (1 + len(self.members) // 16)
        return self.schema.pieces(X, width)

    def probabilities(self, X: Features) -> np.ndarray:
        """Give the (members, rows, ..., classes) probabilities."""
        n_rows = len(X)
        probabilities = np.zeros((len(self.members), n_rows, *self._row_shape))
        table = self.schema.read(X) if self._networks else X
        for group in self._networks:
            # A member that sat out the latest batch may have an earlier schema.
            encoder = next(iter(group.values())).encoder
            inputs = encoder.inputs(encoder.schema.read(table))
            for i, model in group.items():
                if self.target.seen.multilabel:
                    logits = model.outputs(inputs)
                    probabilities[i] = expit(logits[..., None] * [-1.0, 1.0])
                else:
                    shares = model.predict(inputs, "probabilities")
                    self._place(probabilities[i], shares, model.encoder.target.classes)  # type: ignore[union-attr]
        for i, member in enumerate(self.members):
            if n_rows and not is_network(member):
                self._place(
                    probabilities[i],
                    _external_probabilities(member, X),
                    member.classes_,
                )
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

    def predict(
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

        def answer(rows: slice | None) -> np.ndarray:
            piece = X if rows is None else take_rows(X, rows)
            shares = combine(combiner, self.probabilities(piece), self.weights)
            return finishes[method](shares[..., 1] if multilabel else shares)

        return join_pieces(answer, self.pieces(X), len(X), n_jobs)


def _external_probabilities(member: Any, X: Features) -> np.ndarray:
    shares = np.asarray(member.predict_proba(to_external(X)))
    if not np.isfinite(shares).all():
        raise ValueError(
            f"A member, {type(member).__name__}, gave probabilities that are not "
            "finite; check its parameters, and that its share of the rows is enough."
        )
    return shares
