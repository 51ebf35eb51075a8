"""Where each parameter, and each piece of scratch space, lies in memory."""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .activations import ACTIVATIONS
from .losses import LOSSES
from .simd import LANES

LARGEST_TILE = 128  # Rows.


class Ramp(NamedTuple):
    """One more input: clip((x - centre) gain, -1, 1) - shift, for number ``source``."""

    source: int
    centre: float
    gain: float
    shift: float


@dataclass(frozen=True)
class Architecture:
    """The shape of a network and of the rows that it reads.

    A row holds ``n_numbers`` inputs, an index for each embedding, the targets and,
    optionally, a weight. Ramps are worked out tile by tile, so they take no room in
    a row. The inputs are numbers, ramps, embeddings, then the bag.

    Embeddings and the bag are tables of (entries, width) learned vectors. An
    embedding gives the vector at the row's index, and the bag the sum of the row's
    sparse entries' vectors, each times its amount. A table of width 0 is not read,
    and the ``ignored`` numbers and their ramps are read as zero. The logarithm of
    a dilation counts for at most ``dilation_limit`` either way.
    """

    n_numbers: int
    embeddings: tuple[tuple[int, int], ...]
    hidden: tuple[int, ...]
    activations: tuple[str, ...]
    n_outputs: int
    loss: str
    skip: bool
    ramps: tuple[Ramp, ...] = ()
    bag: tuple[int, int] = (0, 0)
    ignored: tuple[int, ...] = ()
    loss_parameters: tuple[float, ...] = ()
    dilation_limit: float = 10.0
    ramps_per_column: int = 0  # As asked for; a column may have had room for fewer.

    def __reduce__(self) -> tuple:
        """Leave out the cached values, since hashes differ between processes."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.__reduce__())

    @property
    def n_dilated(self) -> int:
        return self.n_numbers + len(self.ramps)

    @cached_property
    def tables(self) -> dict[str, tuple[int, int]]:
        """Each table's shape, by name, in the order of the inputs."""
        shapes = {f"embedding_{i}": shape for i, shape in enumerate(self.embeddings)}
        return shapes | ({"bag": self.bag} if any(self.bag) else {})

    @cached_property
    def n_inputs(self) -> int:
        return self.n_dilated + sum(width for _, width in self.tables.values())

    @cached_property
    def n_features(self) -> int:
        """Count the numbers and indices in a row."""
        return self.n_numbers + len(self.embeddings)

    @cached_property
    def n_targets(self) -> int:
        """Count the target columns; each has an output for each loss parameter."""
        if self.loss == "softmax":
            return 1
        return self.n_outputs // max(len(self.loss_parameters), 1)

    @property
    def unread(self) -> list[int]:
        """List the inputs that are always zero: ignored numbers, and their ramps."""
        ignored, ramps = {*self.ignored}, enumerate(self.ramps, self.n_numbers)
        return sorted(ignored) + [i for i, ramp in ramps if ramp.source in ignored]


def record(integers: str, floats: str = "") -> np.dtype:
    """Describe a record of int64 fields, then float64 fields."""
    return np.dtype(
        [(name, np.int64) for name in integers.split()]
        + [(name, np.float64) for name in floats.split()]
    )


# Fields named for an array are offsets, into the parameters or the scratch space.
LAYER = record(
    "n_in n_out activation stride weights translations dilations source output slope"
)
# ``number`` counts all tables, and ``first`` the entries of the tables before.
TABLE = record("number n_entries width first vectors input")
RAMP = np.dtype([("source", np.int32), *((n, np.float32) for n in Ramp._fields[1:])])
PLAN = record(
    "n_hidden n_numbers n_dilated n_inputs n_embeddings n_targets loss size tile stride"
    " input_dilations table_dilations table_moments n_loss_parameters widest_table"
    " gradient inverse_dilations inputs extras gains squares"
    " input_slopes n_outputs by_row by_row_stride"
    " transposed transposed_stride table_errors table_errors_stride",
    "dilation_limit",
)


class Layout(NamedTuple):
    """An architecture, spelled out for the kernels.

    Parameters form one float32 vector, and the tables another. Weights are (units,
    inputs), their rows padded with zeros to whole vectors. Dilations are stored as
    logarithms, which keeps them positive. In scratch space a tile of rows is held
    as (units, rows), ``plan.stride`` apart, so that every loop runs along the rows.

    ``constants`` has the loss's parameters, and then a zero for each number or ramp
    that is not read and a one for each that is.
    """

    plan: np.ndarray
    layers: np.ndarray  # The hidden layers, the output layer, the skip connection.
    tables: np.ndarray  # Those that are read.
    ramps: np.ndarray
    constants: np.ndarray
    places: dict[str, tuple[int, tuple[int, ...], tuple[int, ...]]]
    table_starts: dict[str, int]
    size: int
    table_size: int
    n_entries: int
    widest_table: int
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


def _check(shape: Architecture) -> None:
    """Refuse an architecture that would lead the kernels outside their arrays."""
    sources = [*shape.ignored, *(ramp.source for ramp in shape.ramps)]
    tables = shape.tables.values()
    rules = {
        "layers": len(shape.hidden) == len(shape.activations) > 0
        and min(shape.n_inputs, *shape.hidden, shape.n_outputs) > 0,
        "numbers": shape.n_numbers >= 0
        and all(0 <= source < shape.n_numbers for source in sources)
        and np.isfinite(shape.ramps).all(),
        "tables": all(n >= 0 and width >= 0 for n, width in tables)
        and all(0 < n <= 2**24 for n, _ in shape.embeddings)  # Exact in float32.
        and sum(n for n, _ in tables) < 2**31,
        "outputs": shape.n_outputs % max(len(shape.loss_parameters), 1) == 0,
        "dilations": 0 < shape.dilation_limit < 40,
    }
    for part, holds in rules.items():
        if not holds:
            raise ValueError(f"The network's {part} are inconsistent.")


def _place_parameters(architecture: Architecture) -> tuple[dict, int]:
    widths = (architecture.n_inputs, *architecture.hidden, architecture.n_outputs)
    shapes: dict[str, tuple[int, ...]] = {
        f"weights_{i}": (n_out, widths[i]) for i, n_out in enumerate(widths[1:])
    }
    if architecture.skip:
        shapes["skip"] = (widths[-1], widths[0])
    shapes |= {f"translations_{i}": (n,) for i, n in enumerate(widths[1:])}
    shapes["input_dilations"] = (architecture.n_dilated,)
    shapes["table_dilations"] = (len(architecture.tables),)
    shapes |= {f"dilations_{i}": (n,) for i, n in enumerate(architecture.hidden)}
    shapes["table_moments"] = (len(architecture.tables),)  # Only the second is used.

    arena, places = _Arena(), {}
    for name, shape in shapes.items():
        padded = (shape[0] if len(shape) == 2 else 1, whole_vectors(shape[-1]))
        places[name] = (arena.take(padded[0] * padded[1]), padded, shape)
    return places, arena.size


def _place_tables(architecture: Architecture) -> tuple[np.ndarray, dict, int]:
    """Pack the tables end to end, with room to read a whole vector at the last."""
    tables, starts, size, first, position = [], {}, 0, 0, architecture.n_dilated
    for number, (name, (n_entries, width)) in enumerate(architecture.tables.items()):
        starts[name] = size
        if width:
            tables.append((number, n_entries, width, first, size, position))
            first += n_entries
        size, position = size + n_entries * width, position + width
    return np.array(tables, TABLE), starts, size and whole_vectors(size) + LANES


def _list_constants(architecture: Architecture) -> tuple[np.ndarray, np.ndarray, int]:
    """Give the ramps, the constants, and the room there for the loss's parameters."""
    given = architecture.loss_parameters
    room = whole_vectors(max(len(given), architecture.n_outputs))
    constants = np.zeros(room + whole_vectors(architecture.n_dilated), np.float32)
    constants[: len(given)] = given
    is_read = constants[room : room + architecture.n_dilated]
    is_read[:] = 1
    is_read[architecture.unread] = 0
    return np.array([*architecture.ramps], RAMP), constants, room


@lru_cache(maxsize=256)
def lay_out(architecture: Architecture) -> Layout:
    """Work out the layout, which is the same on every CPU."""
    _check(architecture)
    places, size = _place_parameters(architecture)
    tables, table_starts, table_size = _place_tables(architecture)
    ramps, constants, n_loss_parameters = _list_constants(architecture)
    start = {name: place[0] for name, place in places.items()}
    hidden, n_inputs = architecture.hidden, architecture.n_inputs
    # A tile should stay in cache, but each one makes a pass over all the weights.
    tile = LARGEST_TILE if size > 20_000 else 64
    stride = cache_friendly(tile)
    scratch = _Arena()

    def take_units(count: int) -> int:
        return scratch.take((count + 8) * stride)  # Transposition writes in eights.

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

    n_embeddings = len(architecture.embeddings)
    widest_table = whole_vectors(int(tables["width"].max(initial=0)))
    plan = {
        "n_hidden": len(hidden),
        "n_numbers": architecture.n_numbers,
        "n_dilated": architecture.n_dilated,
        "n_inputs": n_inputs,
        "n_embeddings": n_embeddings,
        "n_targets": architecture.n_targets,
        "loss": LOSSES.index(architecture.loss),
        "n_loss_parameters": n_loss_parameters,
        "widest_table": widest_table,
        "dilation_limit": architecture.dilation_limit,
        "size": size,
        "tile": tile,
        "stride": stride,
        "inputs": inputs,
        "extras": take_units(n_embeddings + architecture.n_targets + 1),
        "gains": take_units(len(tables)),
        "input_slopes": scratch.take(n_inputs),
        "squares": scratch.take(len(tables)),
        "n_outputs": architecture.n_outputs,
        "inverse_dilations": scratch.take(size - start["input_dilations"]),
    }
    for name, width in {
        "by_row": n_inputs + LANES,
        "transposed": max(hidden),
        "table_errors": n_inputs - architecture.n_dilated + LANES,
    }.items():
        plan[f"{name}_stride"] = cache_friendly(width)
        plan[name] = scratch.take(tile * cache_friendly(width))
    plan["gradient"] = scratch.take(size)
    values = tuple((start | plan)[name] for name in PLAN.names)  # type: ignore[union-attr]
    return Layout(
        np.array([values], PLAN),
        np.array(layers, LAYER),
        tables,
        ramps,
        constants,
        places,
        table_starts,
        size,
        table_size,
        int(tables["n_entries"].sum()),
        widest_table,
        scratch.size + LANES,
    )
