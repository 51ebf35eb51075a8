"""A trained model: an encoder and its networks. It is immutable."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.containers import Features
from .._parallel.executors import Executor
from .encoder import Encoder
from .network import Network, predict_blend
from .rows import Inputs


@dataclass(frozen=True)
class Model:
    """All that prediction needs."""

    encoder: Encoder
    networks: tuple[Network, ...]
    weights: tuple[float, ...] = (1.0,)

    @property
    def network(self) -> Network:
        """The leading member, which has the greatest weight."""
        return self.networks[0]

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Give float64 (rows, outputs): the networks' weighted mean, plus trends."""
        columns, bag, n_rows = inputs
        n_features, beyond = self.encoder.n_features, self.encoder.extrapolation
        features = Inputs(columns[:n_features], bag, n_rows)
        outputs = predict_blend(self.networks, self.weights, features)
        if beyond and len(columns) > n_features:
            beyond.add_trends(columns[n_features:], outputs)
        return outputs

    def predict(self, inputs: Inputs, method: str) -> np.ndarray:
        """Give the outputs as the named method of the objective reads them."""
        return getattr(self.encoder.target, method)(self.outputs(inputs))


def predict_in_pieces(
    X: Features, model: Any, method: str, n_jobs: int | None = 1
) -> np.ndarray:
    """Encode rows and call ``model.predict``, a bounded piece at a time."""
    encoder = model.encoder
    spare: dict[int, Inputs] = {}

    def predict(rows: slice | None) -> np.ndarray:
        table, thread = encoder.schema.read(X, rows), threading.get_ident()
        spare[thread] = encoder.inputs(table, spare.get(thread))
        return model.predict(spare[thread], method)

    pieces = encoder.schema.pieces(X, encoder.target.n_outputs)
    return join_pieces(predict, pieces, len(X), n_jobs)


def join_pieces(
    predict: Callable, pieces: list[slice], n_rows: int, n_jobs: int | None
) -> np.ndarray:
    """Fill one array with ``predict(rows)`` for each piece. None means all rows."""
    if len(pieces) < 2:
        return predict(None)
    template = predict(slice(0, 1))
    result = np.empty((n_rows, *template.shape[1:]), template.dtype)

    def fill(rows: slice) -> None:
        result[rows] = predict(rows)

    with Executor(n_jobs) as executor:
        executor.map(fill, [(rows,) for rows in pieces])
    return result
