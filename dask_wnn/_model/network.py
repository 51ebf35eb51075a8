"""A network's parameters, and the plain functions that train and run it.

Nothing reaches the kernels but through here, where its shape and type are checked.
"""

import math
from collections.abc import Sequence
from ctypes import addressof, c_float
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._kernels.layout import LARGEST_TILE, Architecture, Layout, lay_out
from .._kernels.loops import run_batches, run_forward
from .._kernels.optimizers import GROUP, SETTINGS
from .._kernels.preprocessing import shuffle_runs
from .._kernels.simd import LANES
from .optimizer import OptimizerConfig, spell_out
from .rows import Inputs, Rows

# Random vectors help to tell a few values apart. Among many, most are rare, and
# should read as average until they are trained.
_EMBEDDING_SPREAD, _FEW_VALUES = 0.2, 300
_BAG_SKIP = 1.0  # The bag starts at zero, so its weights on the outputs must not.

_NO_FLOATS, _NO_INTEGERS = np.empty(0, np.float32), np.empty(0, np.int32)
_NO_BAG = _NO_INTEGERS, _NO_INTEGERS, _NO_FLOATS
_NO_SLOTS = _NO_INTEGERS, _NO_INTEGERS, _NO_INTEGERS, _NO_FLOATS
_NO_OUTPUTS = np.empty((0, 0))
_ONE_BATCH = np.array([(2**62,) + (0,) * (len(SETTINGS) - 1)], SETTINGS)
_NO_LEARNING = _ONE_BATCH, np.empty(0, GROUP), _NO_FLOATS, np.empty(0), 0, 0, *_NO_SLOTS
_COUNTING = np.arange(LARGEST_TILE, dtype=np.int32)


@dataclass(frozen=True)
class Network:
    """An architecture, its parameters, and the steps taken.

    ``state`` has the (3, size) dense parameters and their moments. ``tables`` has the
    vectors of the embeddings and the bag, end to end. ``log_decay`` is the logarithm
    of all the weight decay that they have had, which only ``table_change`` reads.
    """

    architecture: Architecture
    state: np.ndarray
    steps: int = 0
    tables: np.ndarray = field(default_factory=lambda: _NO_FLOATS)
    log_decay: float = 0.0

    def __reduce__(self) -> tuple:
        """Leave out the cached arguments."""
        fields = self.architecture, self.state, self.steps, self.tables, self.log_decay
        return Network, fields

    @cached_property
    def _arguments(self) -> tuple:
        """What every kernel takes first, checked."""
        layout, state, tables = self.layout, self.state, self.tables
        _require(state.shape == (3, layout.size), "parameters", state.shape)
        _require(tables.shape == (layout.table_size,), "tables", tables.shape)
        return *layout[:5], _packed(state, np.float32), _packed(tables, np.float32)

    @classmethod
    def zeros(cls, architecture: Architecture, steps: int = 0) -> "Network":
        """Give a network of zeros, to be filled through ``arrays``."""
        layout = lay_out(architecture)
        state = _copy_state(np.broadcast_to(np.float32(0), (3, layout.size)))
        return cls(architecture, state, steps, np.zeros(layout.table_size, np.float32))

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.architecture)

    def array(self, name: str) -> np.ndarray:
        """Give a view of one named parameter array."""
        layout = self.layout
        if name in layout.places:
            return layout.view(self.state[0], name)
        start, shape = layout.table_starts[name], self.architecture.tables[name]
        return self.tables[start : start + math.prod(shape)].reshape(shape)

    def arrays(self) -> dict[str, np.ndarray]:
        """Give a view of each named array, stacked on its moments if it has any."""
        layout = self.layout
        dense = {name: layout.view(self.state, name) for name in layout.places}
        return dense | {name: self.array(name)[None] for name in layout.table_starts}

    def copy(self) -> "Network":
        """Give a network whose arrays may be changed."""
        state, tables = _copy_state(self.state), self.tables.copy()
        return Network(self.architecture, state, self.steps, tables, self.log_decay)

    def effective(self, name: str) -> np.ndarray:
        """Copy a named array as the equations use it.

        Dilations are given as such. Those of the inputs, tables included, are folded
        into the weights.
        """
        array, shape = self.array(name).copy(), self.architecture
        if "dilations" in name:
            return np.exp(array.clip(-shape.dilation_limit, shape.dilation_limit))
        if name in ("weights_0", "skip"):
            widths = [width for _, width in shape.tables.values()]
            tables = self.effective("table_dilations").repeat(widths)
            array /= np.concatenate([self.effective("input_dilations"), tables])
            array[:, shape.unread] = 0
        return array

    def is_finite(self) -> bool:
        """Tell whether the parameters are small enough to give finite outputs."""
        arrays = self.state[0], self.tables
        return all(a.min() > -1e12 and a.max() < 1e12 for a in arrays if a.size)


class Loss(NamedTuple):
    """A weighted sum of rows' losses, and the sum of their weights."""

    total: float = 0.0
    weight: float = 0.0

    def plus(self, other: "Loss") -> "Loss":
        return Loss(self.total + other.total, self.weight + other.weight)

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else float("nan")


def _copy_state(state: np.ndarray) -> np.ndarray:
    """Copy floats to where a cache line starts."""
    block = np.empty(state.size + LANES, np.float32)
    offset = -addressof(c_float.from_buffer(block)) % (4 * LANES)  # type: ignore[arg-type]
    copy = np.ndarray(state.shape, np.float32, block, offset)  # type: ignore[var-annotated]
    copy[...] = state
    return copy


def initialise(architecture: Architecture, seed: int) -> Network:
    """Draw weights that keep each unit's sum within the wavelet's support."""
    network, rng = Network.zeros(architecture), np.random.default_rng(seed)

    def draw(array: np.ndarray, deviation: float) -> None:
        array[...] = (rng.random(array.shape, np.float32) - 0.5) * (deviation * 12**0.5)

    unread, n_hidden = architecture.unread, len(architecture.hidden)
    n_read = max(architecture.n_inputs - len(unread), 1)
    for i, n_in in enumerate((n_read, *architecture.hidden)):
        spread = 0.5 if i < n_hidden else 0.1
        draw(network.array(f"weights_{i}"), spread / n_in**0.5)
        if i < n_hidden:
            draw(network.array(f"translations_{i}"), 3**-0.5)
    network.array("weights_0")[:, unread] = 0
    for i in range(len(architecture.embeddings)):
        table = network.array(f"embedding_{i}")
        draw(table, _EMBEDDING_SPREAD * min(1, _FEW_VALUES / len(table)))
        table[0] = 0  # Index 0 is for values never seen.
    if architecture.skip and (width := architecture.bag[1]):
        draw(network.array("skip")[:, -width:], _BAG_SKIP / width**0.5)
    return network


def _packed(array: np.ndarray, dtype: type) -> np.ndarray:
    """Repair an array that is strided, or came over the network at an odd address."""
    flags = array.flags
    if flags.aligned and flags.c_contiguous and array.dtype == dtype:
        return array
    return array.astype(dtype, "C", "same_kind")


def _require(holds: bool, what: str, found: Any) -> None:
    if not holds:
        raise ValueError(f"The network cannot use {what} of shape {found}.")


def _require_sound(sound: bool) -> None:
    if not sound:
        raise IndexError("A row, a category or a sparse entry is out of range.")


def _scratch(layout: Layout) -> np.ndarray:
    return np.empty(layout.scratch, np.float32)


def _bag_arguments(shape: Architecture, bag: csr_array | None, n_rows: int) -> tuple:
    n_entries, width = shape.bag
    if not width:
        return _NO_BAG
    if bag is None or bag.format != "csr":
        raise ValueError("The network needs a bag of entries, as a CSR matrix.")
    starts, indices, amounts = bag.indptr, bag.indices, bag.data
    _require(
        bag.shape == (n_rows, n_entries)
        and len(starts) == n_rows + 1
        and len(indices) == len(amounts) < 2**31,
        "a bag",
        bag.shape,
    )
    starts, indices = _packed(starts, np.int32), _packed(indices, np.int32)
    return starts, indices, _packed(amounts, np.float32)


def _row_arguments(shape: Architecture, rows: Rows, labelled: bool = True) -> tuple:
    dense, full = rows.dense, shape.n_features + shape.n_targets
    least = full if labelled else shape.n_features
    fits = dense.ndim == 2 and least <= dense.shape[1] <= full + 1
    _require(fits and len(dense) < 2**31, "rows", dense.shape)
    return _packed(dense, np.float32), *_bag_arguments(shape, rows.bag, len(dense))


def _positions(rows: Rows, subset: np.ndarray | None) -> np.ndarray:
    if subset is None:
        return np.arange(len(rows), dtype=np.int32)
    _require(subset.ndim == 1 and subset.dtype.kind in "iu", "positions", subset.shape)
    if subset.dtype != np.int32:
        _require_sound(((subset >= 0) & (subset < len(rows))).all())
    return _packed(subset, np.int32)


def _slots(layout: Layout, batch_size: int, bag_starts: np.ndarray) -> tuple:
    """Make room for the gradient of as many entries as one batch can touch."""
    if not layout.widest_table:
        return _NO_SLOTS
    per_row = len(layout.tables)
    if len(bag_starts):
        per_row += int(np.diff(bag_starts).max(initial=0))
    count = min(layout.n_entries, batch_size * per_row)
    sizes = layout.n_entries, len(layout.tables), count
    sums = np.zeros(count * layout.widest_table, np.float32)
    return *(np.zeros(size, np.int32) for size in sizes), sums


def count_steps(n_rows: int, batch_size: int) -> int:
    """Count the batches in one visit of ``n_rows``."""
    return -(-n_rows // batch_size)


def train(
    network: Network,
    rows: Rows,
    optimizer: OptimizerConfig,
    rates: np.ndarray,
    seed: int,
    subset: np.ndarray | None = None,
    overwrite: bool = False,
) -> tuple[Network, Loss]:
    """Visit the rows once, in random order, with one of ``rates`` for each batch.

    ``subset`` has the int32 positions of the rows to visit, if those are not all.
    With ``overwrite`` the result may take over the network's arrays, which saves a
    copy: nobody else may hold them.
    """
    shape = network.architecture
    settings, data = spell_out(shape, optimizer), _row_arguments(shape, rows)
    order = np.empty(len(rows if subset is None else subset), np.int32)
    n_steps = count_steps(len(order), optimizer.batch_size)
    _require(rates.shape == (n_steps,), "learning rates", rates.shape)
    batch_size = min(optimizer.batch_size, len(order))
    # Neighbours share cache lines; 128 runs are enough to make a batch random.
    shuffle_runs(order, max(1, batch_size // 128), seed)
    order = order if subset is None else _positions(rows, subset)[order]
    layout, (*constants, state, tables) = network.layout, network._arguments
    if not (overwrite and state.flags.writeable and tables.flags.writeable):
        state, tables = _copy_state(state), tables.copy()
    sound, total, weight, log_decay = run_batches(
        *(*constants, state, tables, _scratch(layout), *data, order, *settings),
        *(_packed(rates, np.float64), network.steps, seed >> 32),
        *(*_slots(layout, batch_size, data[1]), _NO_OUTPUTS),
    )
    _require_sound(sound)
    steps, log_decay = network.steps + n_steps, network.log_decay + log_decay
    return Network(shape, state, steps, tables, log_decay), Loss(total, weight)


def _visit(
    network: Network, rows: Rows, order: np.ndarray, results: np.ndarray
) -> Loss:
    data = _row_arguments(network.architecture, rows, results is _NO_OUTPUTS)
    sound, total, weight, _ = run_batches(
        *network._arguments,
        _scratch(network.layout),
        *data,
        order,
        *_NO_LEARNING,
        results,
    )
    _require_sound(sound)
    return Loss(total, weight)


def evaluate(network: Network, rows: Rows, subset: np.ndarray | None = None) -> Loss:
    """Measure the loss on rows, or on those at ``subset``, without dropout."""
    return _visit(network, rows, _positions(rows, subset), _NO_OUTPUTS)


def outputs(
    network: Network, rows: Rows, subset: np.ndarray | None = None
) -> np.ndarray:
    """Give the float64 (rows, outputs) for rows, or for those at ``subset``."""
    order = _positions(rows, subset)
    results = np.zeros((len(order), network.architecture.n_outputs))
    _visit(network, rows, order, results)
    return results


def predict_blend(
    networks: Sequence[Network], weights: Sequence[float], inputs: Inputs
) -> np.ndarray:
    """Give the weighted sum of the networks' float64 (rows, outputs)."""
    columns, bag, n_rows = inputs
    columns, scratch = _packed(columns, np.float32), _NO_FLOATS
    (n_features, room), n_outputs = columns.shape, networks[0].architecture.n_outputs
    results = np.zeros((n_rows, n_outputs))
    for i, network in enumerate(networks):
        shape, layout = network.architecture, network.layout
        fits = n_features == shape.n_features and n_outputs == shape.n_outputs
        _require(fits and n_rows <= room, "inputs", columns.shape)
        if len(scratch) < layout.scratch:
            scratch = _scratch(layout)
        data = _bag_arguments(shape, bag, n_rows)
        rest = scratch, columns, *data, _COUNTING, float(weights[i]), results
        _require_sound(run_forward(*network._arguments + rest))
    return results


def predict(network: Network, inputs: Inputs) -> np.ndarray:
    """Give the float64 (rows, outputs)."""
    return predict_blend((network,), (1.0,), inputs)
