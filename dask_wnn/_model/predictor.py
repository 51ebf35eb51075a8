"""A trained model: an encoding and a network. It is immutable."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.containers import Features
from .._parallel.executors import Executor
from .encoder import Encoder
from .network import Network, predict


@dataclass(frozen=True)
class Model:
    """All that prediction needs."""

    encoder: Encoder
    network: Network

    def outputs(self, columns: np.ndarray, n_rows: int) -> np.ndarray:
        """Give the network's float64 outputs for encoded columns."""
        outputs = np.empty((n_rows, self.network.architecture.n_outputs))
        predict(self.network, columns, outputs)
        return outputs

    def respond(self, columns: np.ndarray, n_rows: int, method: str) -> np.ndarray:
        """Give the outputs as the named method of the target's coding reads them."""
        return getattr(self.encoder.target, method)(self.outputs(columns, n_rows))


def respond_in_pieces(
    X: Features, model: Any, method: str, n_jobs: int | None = 1
) -> np.ndarray:
    """Encode rows and call ``model.respond``, a bounded piece at a time."""
    encoder = model.encoder
    spare: dict[int, np.ndarray] = {}

    def respond(rows: slice | None) -> np.ndarray:
        table, thread = encoder.schema.read(X, rows), threading.get_ident()
        spare[thread] = encoder.columns(table, spare.get(thread))
        return model.respond(spare[thread], len(table), method)

    pieces = encoder.schema.pieces(X, encoder.target.n_outputs)
    if len(pieces) < 2:
        return respond(None)
    template = respond(slice(0, 1))
    result = np.empty((len(X), *template.shape[1:]), template.dtype)

    def fill(rows: slice) -> None:
        result[rows] = respond(rows)

    with Executor(n_jobs) as executor:
        executor.map(fill, [(rows,) for rows in pieces])
    return result


@dataclass(frozen=True)
class Fit:
    """A model, and the record of its training.

    ``resolved`` has the values taken for "auto" parameters. ``unsummarised``
    counts the rows learned online since the encoding last looked at the data.
    """

    model: Model
    seed: int
    resolved: dict
    n_iter: int = 0
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()
    unsummarised: int = 0
