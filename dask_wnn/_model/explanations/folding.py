"""Walk from one wide row to another, at a cost that does not grow with each step.

A network's first layer and skip connection are linear. So their sums change by one
term when a column is swapped, and only the later layers need to be run again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..network import Network, predict
from ..predictor import Model
from ..rows import Inputs


class Folded(NamedTuple):
    """A network, as (inputs, sums) weights and a ``head`` that starts from those sums.

    ``sources`` has the row of ``Inputs.columns`` that each input is made from.
    """

    network: Network
    weights: np.ndarray
    sources: np.ndarray
    head: Network

    @classmethod
    def of(cls, network: Network) -> Folded:
        """Split a network that has no bag."""
        shape, weights = network.architecture, first_weights(network)
        plain = {"embeddings": (), "ramps": (), "ignored": ()}
        head = Network.zeros(replace(shape, n_numbers=len(weights), **plain))  # type: ignore[arg-type]
        for name in head.layout.places:
            if name in ("weights_0", "skip"):
                array = head.array(name)
                first = shape.hidden[0] if name == "skip" else 0
                array[:] = np.eye(len(array), len(weights), first)
            elif not name.startswith(("input_", "table_")):
                head.array(name)[:] = network.array(name)
        widths = [width for _, width in shape.embeddings]
        sources = np.concatenate(
            [
                np.arange(shape.n_numbers),
                np.array([ramp.source for ramp in shape.ramps], int),
                np.arange(shape.n_numbers, shape.n_features).repeat(widths),
            ]
        )
        return cls(network, weights.T.astype(float, order="C"), sources, head)

    def _inputs(self, row: np.ndarray) -> np.ndarray:
        """Give what the first layer sees of one column of ``Inputs.columns``."""
        shape = self.network.architecture
        ramps = [
            min(max((row[source] - centre) * gain, -1), 1) - shift
            for source, centre, gain, shift in shape.ramps
        ]
        indices = row[shape.n_numbers : shape.n_features].astype(int)
        vectors = [
            self.network.array(name)[index]
            for name, index in zip(shape.tables, indices, strict=True)
        ]
        return np.concatenate([row[: shape.n_numbers], ramps, *vectors], dtype=float)

    def walk(
        self, start: np.ndarray, end: np.ndarray, ranks: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """Give the outputs after each step. ``ranks`` has each input's step."""
        before, ranks = self._inputs(start), ranks[self.sources]
        origin = np.einsum("i,is->s", before, self.weights)
        sums = origin + _running_sums(
            self.weights, self._inputs(end) - before, ranks, n_steps
        )
        return predict(self.head, Inputs(sums.T.astype(np.float32, "C"), None, n_steps))


def first_weights(network: Network) -> np.ndarray:
    """Give the (units then outputs, inputs) weights of the first layer and the skip."""
    names = ["weights_0", *["skip"] * network.architecture.skip]
    return np.vstack([network.effective(name) for name in names])


def _running_sums(
    weights: np.ndarray, changes: np.ndarray, ranks: np.ndarray, n_steps: int
) -> np.ndarray:
    """Give, for each step, the sum of weight times change over the inputs swapped."""
    places = ranks, np.arange(len(ranks))
    terms = csr_array((changes, places), shape=(n_steps, len(ranks))) @ weights
    return terms.cumsum(axis=0, out=terms)


class FoldedModel(NamedTuple):
    """A model that has no bag, with each of its networks folded."""

    model: Model
    members: tuple[Folded, ...]

    @classmethod
    def of(cls, model: Model) -> FoldedModel:
        return cls(model, tuple(map(Folded.of, model.networks)))

    def walk(
        self, start: np.ndarray, end: np.ndarray, ranks: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """Give the outputs at ``start``, and after each step towards ``end``."""
        model, first = self.model, self.model.encoder.n_features
        outputs = np.zeros((n_steps + 1, model.encoder.target.n_outputs))
        for member, weight in zip(self.members, model.weights, strict=True):
            outputs[1:] += weight * member.walk(start, end, ranks, n_steps)
        if trends := model.encoder.extrapolation:  # A background has none.
            outputs[1:] += _running_sums(
                trends.slopes, end[first:], ranks[first:], n_steps
            )
        # The ends are the model's own, so that contributions add up to the last digit.
        outputs[[0, -1]] = model.outputs(Inputs(np.column_stack([start, end]), None, 2))
        return outputs
