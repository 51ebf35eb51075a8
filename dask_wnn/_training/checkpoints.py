"""A fit's progress on disk, under a fingerprint of its data and parameters."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.containers import as_floats
from .._data.dataset import Block, Dataset
from .._data.labels import distinct_labels
from .._data.schema import Schema
from .._io import archive, files
from .._io.format.network import pack_network, unpack_network
from .._model.encoder import Encoder
from .._model.objectives import ClassObjective
from .callbacks import Callback
from .jobs import TrainingJob, TrainState


def _digest_block(block: Block, schema: Schema, labelled: bool) -> bytes:
    digest = hashlib.sha256()
    for rows in schema.pieces(block.X):
        table, y = schema.read(block.X, rows), block.y[rows]
        arrays = [table.numbers.astype(np.float64), table.key_hashes()]
        if (bag := table.bag) is not None:
            arrays += [bag.indptr, bag.indices, bag.data]
        if labelled:
            codes, labels = distinct_labels(y)
            digest.update(repr(labels.tolist()).encode())
            arrays.append(codes)
        else:
            arrays.append(as_floats(y, "y"))
        for array in arrays:
            digest.update(array.tobytes())
    for extra in block.weights, block.groups:
        digest.update(b"none" if extra is None else extra.tobytes())
    return digest.digest()


def _digest_all(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, _digest_all(np.ascontiguousarray(value).tobytes())
    return [*map(_describe, value)] if isinstance(value, list) else value


class Checkpoint:
    """The file for one fit. Other fits' files in the directory are never opened.

    It holds the seed, and the states of each of the fit's calls of ``train`` so far.
    """

    def __init__(
        self,
        directory: Any,
        datasets: Sequence[Dataset],
        encoder: Encoder,
        facts: list,
        seed: int,
    ) -> None:
        """``facts`` holds all else that the result depends on, but for the seed."""
        labelled = isinstance(encoder.target, ClassObjective)
        digests = [
            data.reduce(_digest_block, _digest_all, encoder.schema, labelled)
            for data in datasets
        ]
        facts = [archive.VERSION, encoder.layout_digest, *facts]
        name = _digest_all(*digests, repr(_describe(facts)).encode()).hex()
        self.path = files.join(directory, f"{name[:32]}.checkpoint")
        files.make_parent(self.path)
        stored = archive.read(self.path) if files.exists(self.path) else {}
        self.seed: int = stored.get("seed", seed)
        self._stages: dict[int, list] = stored.get("stages", {})

    def stage(self, number: int) -> Callback:
        """Give the callback that resumes, and stores, one call of ``train``."""
        return _Stage(self, number)

    def read(self, stage: int) -> list[TrainState] | None:
        packed = self._stages.get(stage)
        return None if packed is None else [*map(_unpack_state, packed)]

    def write(self, stage: int, states: Sequence[TrainState]) -> None:
        self._stages[stage] = [*map(_pack_state, states)]
        archive.write(self.path, {"seed": self.seed, "stages": self._stages})


class _Stage(Callback):
    def __init__(self, checkpoint: Checkpoint, number: int) -> None:
        self.checkpoint, self.number = checkpoint, number

    def on_start(
        self, jobs: Sequence[TrainingJob], states: list[TrainState]
    ) -> list[TrainState]:
        return self.checkpoint.read(self.number) or states

    def on_pass_end(
        self, jobs: Sequence[TrainingJob], states: list[TrainState]
    ) -> list[TrainState]:
        self.checkpoint.write(self.number, states)
        return states


def _pack_state(state: TrainState) -> dict:
    return vars(state) | {
        "network": pack_network(state.network),
        "best": state.best and pack_network(state.best),
    }


def _unpack_state(state: dict) -> TrainState:
    network = unpack_network(state["network"])
    best = state["best"] and unpack_network(state["best"])
    return replace(TrainState(**state), network=network, best=best)
