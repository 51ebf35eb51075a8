"""A fit's progress on disk, under a fingerprint of its data and parameters."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._data.containers import as_floats
from .._data.dataset import Block, Dataset
from .._data.schema import Schema
from .._io import archive
from .._io.format.network import pack_network, unpack_network
from .._model.encoder import Encoder
from .._model.objectives import ClassObjective, distinct_labels
from .local_sgd import Replica
from .trainer import TrainState


def _digest_block(block: Block, schema: Schema, labelled: bool) -> bytes:
    digest = hashlib.sha256()
    for rows in schema.pieces(block.X):
        table, y = schema.read(block.X, rows), block.y[rows]
        arrays = [table.numbers.astype(np.float64), table.keys]
        if labelled:
            codes, labels = distinct_labels(y)
            digest.update(repr(labels.tolist()).encode())
            arrays.append(codes)
        else:
            arrays.append(as_floats(y, "y"))
        for array in arrays:
            digest.update(array.tobytes())
    if block.weights is not None:
        digest.update(block.weights.tobytes())
    return digest.digest()


def _digest_all(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, _digest_all(np.ascontiguousarray(value).tobytes())
    return [*map(_describe, value)] if isinstance(value, list) else value


class Checkpoint:
    """The file for one fit. Other fits' files in the directory are never opened."""

    def __init__(
        self,
        directory: Any,
        datasets: Sequence[Dataset],
        encoder: Encoder,
        settings: list,
    ) -> None:
        """``settings`` holds all else that the result depends on."""
        labelled = isinstance(encoder.target, ClassObjective)
        digests = [
            data.reduce(_digest_block, _digest_all, encoder.schema, labelled)
            for data in datasets
        ]
        facts = [
            encoder.schema,
            encoder.scaling.inputs,
            encoder.target.class_weights,
        ]
        name = _digest_all(*digests, repr(_describe(facts + settings)).encode()).hex()
        self.path = Path(directory) / f"{name[:32]}.checkpoint"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def read(self) -> tuple[int, TrainState] | None:
        """Give the seed and the run that were stored, if any."""
        if not self.path.exists():
            return None
        state = archive.read(self.path)
        network, best = (unpack_network(state[key]) for key in ("network", "best"))
        velocity = None
        if state["velocity"] is not None:
            velocity = np.zeros_like(network.state[0])
            for name, array in state["velocity"].items():
                network.layout.view(velocity, name)[...] = array
        curves = (tuple(state[key].tolist()) for key in ("losses", "validation_losses"))
        return state["seed"], TrainState(Replica(network, velocity), best, *curves)

    def write(self, seed: int, run: TrainState) -> None:
        """Store the run after a pass."""
        network, velocity = run.replica[:2]
        layout = network.layout
        state = {
            "seed": seed,
            "network": pack_network(network),
            "best": pack_network(run.best),
            "velocity": None
            if velocity is None
            else {name: layout.view(velocity, name) for name in layout.places},
            "losses": np.array(run.losses),
            "validation_losses": np.array(run.validation_losses),
        }
        archive.write(self.path, state)
