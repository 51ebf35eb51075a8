"""A network's parameters, and the plain functions that train and run it.

Nothing reaches the network's kernels but through here.
"""

import math
from collections.abc import Sequence
from ctypes import addressof, c_float
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.layout import LARGEST_TILE, Architecture, Layout, lay_out
from .._kernels.loops import run_batches, run_forward
from .._kernels.optimizers import GROUP, SETTINGS
from .._kernels.preprocessing import shuffle_runs
from .._kernels.simd import LANES
from . import kernel_arguments as checked
from .optimizer import OptimizerConfig, spell_out
from .rows import Inputs, Rows

# Of the sums at the start: units' stay on the wavelet, and outputs near the baseline.
_UNIT_SPREAD, _OUTPUT_SPREAD = 0.5, 0.1
# Random vectors help to tell a few values apart. Among many, most are rare, and
# should read as average until they are trained.
_EMBEDDING_SPREAD, _FEW_VALUES = 0.2, 300
_BAG_SKIP = 1.0  # The bag starts at zero, so its weights on the outputs must not.

_NO_OUTPUTS = np.empty((0, 0))
_ONE_BATCH = np.zeros(1, SETTINGS)
_ONE_BATCH["batch_size"] = 2**62
_NO_LEARNING = (
    _ONE_BATCH,
    np.empty(0, GROUP),
    checked.NO_FLOATS,
    np.empty(0),
    0,
    0,
    *checked.NO_SLOTS,
)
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
    tables: np.ndarray = field(default_factory=lambda: checked.NO_FLOATS)
    log_decay: float = 0.0

    def __reduce__(self) -> tuple:
        """Leave out the cached arguments."""
        fields = self.architecture, self.state, self.steps, self.tables, self.log_decay
        return Network, fields

    @cached_property
    def _arguments(self) -> tuple:
        """What every kernel takes first, checked."""
        layout, state, tables = self.layout, self.state, self.tables
        checked.require(state.shape == (3, layout.size), "parameters", state.shape)
        checked.require(tables.shape == (layout.table_size,), "tables", tables.shape)
        return (
            *layout[:5],
            checked.packed(state, np.float32),
            checked.packed(tables, np.float32),
        )

    @classmethod
    def zeros(cls, architecture: Architecture, steps: int = 0) -> Network:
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

    def copy(self) -> Network:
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

    def plus(self, other: Loss) -> Loss:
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
        spread = _UNIT_SPREAD if i < n_hidden else _OUTPUT_SPREAD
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


def count_steps(n_rows: int, batch_size: int) -> int:
    """Count the batches in one visit of ``n_rows``."""
    return -(-n_rows // batch_size)


def run_sgd(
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
    settings, data = spell_out(shape, optimizer), checked.row_arrays(shape, rows)
    order = np.empty(len(rows if subset is None else subset), np.int32)
    n_steps = count_steps(len(order), optimizer.batch_size)
    checked.require(rates.shape == (n_steps,), "learning rates", rates.shape)
    batch_size = min(optimizer.batch_size, len(order))
    # Neighbours share cache lines; 128 runs are enough to make a batch random.
    shuffle_runs(order, max(1, batch_size // 128), seed)
    order = order if subset is None else checked.positions(rows, subset).take(order)
    layout, (*constants, state, tables) = network.layout, network._arguments
    if not (overwrite and state.flags.writeable and tables.flags.writeable):
        state, tables = _copy_state(state), tables.copy()
    sound, total, weight, log_decay = run_batches(
        *constants,
        state,
        tables,
        checked.scratch(layout),
        *data,
        order,
        *settings,
        checked.packed(rates, np.float64),
        network.steps,
        seed >> 32,
        *checked.slots(layout, batch_size, data[1]),
        _NO_OUTPUTS,
    )
    checked.require_in_range(sound)
    steps, log_decay = network.steps + n_steps, network.log_decay + log_decay
    return Network(shape, state, steps, tables, log_decay), Loss(total, weight)


def _visit(
    network: Network, rows: Rows, order: np.ndarray, results: np.ndarray
) -> Loss:
    data = checked.row_arrays(network.architecture, rows, results is _NO_OUTPUTS)
    sound, total, weight, _ = run_batches(
        *network._arguments,
        checked.scratch(network.layout),
        *data,
        order,
        *_NO_LEARNING,
        results,
    )
    checked.require_in_range(sound)
    return Loss(total, weight)


def evaluate(network: Network, rows: Rows, subset: np.ndarray | None = None) -> Loss:
    """Measure the loss on rows, or on those at ``subset``, without dropout."""
    return _visit(network, rows, checked.positions(rows, subset), _NO_OUTPUTS)


def outputs(
    network: Network, rows: Rows, subset: np.ndarray | None = None
) -> np.ndarray:
    """Give the float64 (rows, outputs) for rows, or for those at ``subset``."""
    order = checked.positions(rows, subset)
    results = np.zeros((len(order), network.architecture.n_outputs))
    _visit(network, rows, order, results)
    return results


def predict_blend(
    networks: Sequence[Network], weights: Sequence[float], inputs: Inputs
) -> np.ndarray:
    """Give the weighted sum of the networks' float64 (rows, outputs)."""
    columns, bag, n_rows = inputs
    columns, scratch = checked.packed(columns, np.float32), checked.NO_FLOATS
    (n_features, room), n_outputs = columns.shape, networks[0].architecture.n_outputs
    results = np.zeros((n_rows, n_outputs))
    for i, network in enumerate(networks):
        shape, layout = network.architecture, network.layout
        fits = n_features == shape.n_features and n_outputs == shape.n_outputs
        checked.require(fits and n_rows <= room, "inputs", columns.shape)
        if len(scratch) < layout.scratch:
            scratch = checked.scratch(layout)
        data = checked.bag_arrays(shape, bag, n_rows)
        rest = scratch, columns, *data, _COUNTING, float(weights[i]), results
        checked.require_in_range(run_forward(*network._arguments + rest))
    return results


def predict(network: Network, inputs: Inputs) -> np.ndarray:
    """Give the float64 (rows, outputs)."""
    return predict_blend((network,), (1.0,), inputs)
