"""Where each parameter, and each piece of scratch space, lies in memory."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .activations import ACTIVATIONS
from .losses import LOSSES
from .simd import LANES


class Ramp(NamedTuple):
    """One more input: clip((x - centre) gain, -1, 1) - shift, for number ``source``."""

    source: int
    centre: float
    gain: float
    shift: float


@dataclass(frozen=True)
class Architecture:
    """The shape of a network and of the rows that it reads.

    A row holds ``n_numbers`` inputs, a level for each embedding, the targets
    and, optionally, a weight. An embedding is (levels, width): a learned table
    whose row for the level joins the inputs. Ramps are worked out tile by tile,
    so they take no room in a row. The inputs are numbers, ramps, then embeddings.
    """

    n_numbers: int
    embeddings: tuple[tuple[int, int], ...]
    hidden: tuple[int, ...]
    activations: tuple[str, ...]
    n_outputs: int
    loss: str
    skip: bool
    ramps: tuple[Ramp, ...] = ()

    @property
    def n_dilated(self) -> int:
        return self.n_numbers + len(self.ramps)

    @property
    def ramps_per_column(self) -> int:
        return len(self.ramps) // max(len({ramp.source for ramp in self.ramps}), 1)

    @property
    def n_inputs(self) -> int:
        return self.n_dilated + sum(width for _, width in self.embeddings)

    @property
    def n_targets(self) -> int:
        return 1 if self.loss == "softmax" else self.n_outputs


def _record(fields: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in fields.split()])


# Fields named for an array are offsets, into the parameters or the scratch space.
LAYER = _record(
    "n_in n_out activation stride weights translations dilations source output slope"
)
TABLE = _record("width entries input")
RAMP = np.dtype([("source", np.int32), *((n, np.float32) for n in Ramp._fields[1:])])
PLAN = _record(
    "n_hidden n_numbers n_dilated n_inputs n_targets loss tile down input_dilations"
    " size gradient shrink inputs extras rows rows_down turned turned_down"
)


class Layout(NamedTuple):
    """An architecture, spelled out for the kernels.

    Parameters form one float32 vector. Weights are (units, inputs), their rows
    padded with zeros to whole vectors. Dilations are stored as logarithms,
    which keeps them positive. In scratch space a tile of rows is held as
    (units, rows), so that every loop runs along the rows.
    """

    plan: np.ndarray
    layers: np.ndarray  # The hidden layers, the output layer, the skip connection.
    tables: np.ndarray
    ramps: np.ndarray
    places: dict[str, tuple[int, tuple[int, ...], tuple[int, ...]]]
    size: int
    scratch: int

    def view(self, parameters: np.ndarray, name: str) -> np.ndarray:
        """Give the named array within (..., size) parameters, without padding."""
        start, padded, shape = self.places[name]
        flat = parameters[..., start : start + padded[0] * padded[1]]
        block = flat.reshape(*parameters.shape[:-1], *padded)
        if len(shape) == 1:
            return block[..., 0, : shape[0]]
        return block[..., : shape[1]]


def whole_vectors(count: int) -> int:
    """Round up to a multiple of the vector length."""
    return -(-count // LANES) * LANES


def cache_friendly(count: int) -> int:
    """Round up to an odd number of vectors: such a stride uses every cache set."""
    return whole_vectors(count) | LANES


class _Arena:
    def __init__(self) -> None:
        self.size = 0

    def take(self, count: int) -> int:
        start = self.size
        self.size += whole_vectors(count)
        return start


def _place_parameters(architecture: Architecture) -> tuple[dict, int]:
    widths = (architecture.n_inputs, *architecture.hidden, architecture.n_outputs)
    shapes: dict[str, tuple[int, ...]] = {
        f"weights_{i}": (n_out, widths[i]) for i, n_out in enumerate(widths[1:])
    }
    if architecture.skip:
        shapes["skip"] = (widths[-1], widths[0])
    shapes |= {f"embedding_{i}": s for i, s in enumerate(architecture.embeddings)}
    shapes |= {f"translations_{i}": (n,) for i, n in enumerate(widths[1:])}
    shapes["input_dilations"] = (architecture.n_dilated,)
    shapes |= {f"dilations_{i}": (n,) for i, n in enumerate(architecture.hidden)}

    arena, places = _Arena(), {}
    for name, shape in shapes.items():
        padded = (shape[0] if len(shape) == 2 else 1, whole_vectors(shape[-1]))
        if name.startswith("embedding"):  # Read one number at a time.
            padded = (shape[0], shape[1])
        places[name] = (arena.take(padded[0] * padded[1]), padded, shape)
    return places, arena.size


@lru_cache(maxsize=256)
def lay_out(architecture: Architecture) -> Layout:
    """Work out the layout, which is the same on every CPU."""
    places, size = _place_parameters(architecture)
    start = {name: place[0] for name, place in places.items()}
    hidden, n_inputs = architecture.hidden, architecture.n_inputs
    # A tile should stay in cache, but each one makes a pass over all the weights.
    tile = 128 if size > 100_000 else 64
    down = cache_friendly(tile)
    scratch = _Arena()

    def take_units(count: int) -> int:
        return scratch.take((count + 8) * down)  # Transposition writes in eights.

    inputs = source = take_units(n_inputs)
    layers, n_in = [], n_inputs
    codes = [ACTIVATIONS.index(name) for name in architecture.activations]
    for i, n_out in enumerate((*hidden, architecture.n_outputs)):
        output = take_units(n_out)
        shape = (n_in, n_out, codes[i] if i < len(hidden) else -1, whole_vectors(n_in))
        owned = [start.get(f"{kind}_{i}", -1) for kind in LAYER.names[4:7]]  # type: ignore[index]
        layers.append((*shape, *owned, source, output, take_units(n_out)))
        n_in, source = n_out, output
    if architecture.skip:
        shape = (n_inputs, architecture.n_outputs, -1, whole_vectors(n_inputs))
        layers.append((*shape, start["skip"], -1, -1, inputs, source, -1))

    tables, position = [], architecture.n_dilated
    for i, (_, width) in enumerate(architecture.embeddings):
        tables.append((width, start[f"embedding_{i}"], position))
        position += width

    n_extras = len(tables) + architecture.n_targets + 1
    rows_down = cache_friendly(n_inputs + n_extras + 8)
    turned_down = cache_friendly(max(hidden))
    plan = (
        *(len(hidden), architecture.n_numbers, architecture.n_dilated, n_inputs),
        *(architecture.n_targets, LOSSES.index(architecture.loss), tile, down),
        *(start["input_dilations"], size),
        *(scratch.take(size), scratch.take(size - start["input_dilations"])),
        *(inputs, take_units(n_extras), scratch.take(tile * rows_down), rows_down),
        *(scratch.take(tile * turned_down), turned_down),
    )
    records = np.array([plan], PLAN), np.array(layers, LAYER), np.array(tables, TABLE)
    ramps = np.array([*architecture.ramps], RAMP)
    return Layout(*records, ramps, places, size, scratch.size)
