"""A network's parameters, and the plain functions that train and run it."""

from ctypes import addressof, c_float
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._kernels.forward import DILATION_LIMIT
from .._kernels.layout import Architecture, Layout, lay_out
from .._kernels.loops import run_batches, run_forward
from .._kernels.optimizers import GROUP, SOLVERS
from .._kernels.preprocessing import shuffle_runs
from .._kernels.simd import LANES
from .rows import Inputs, Rows

_CALM_INPUTS = 80
_NO_RATES, _NO_GROUPS = np.empty(0), np.empty(0, GROUP)
_NO_DROPOUT = np.empty(0, np.float32)


@dataclass(frozen=True)
class Network:
    """An architecture, its (3, size) parameters and moments, and the steps taken."""

    architecture: Architecture
    state: np.ndarray
    steps: int = 0

    @property
    def layout(self) -> Layout:
        return lay_out(self.architecture)

    def array(self, name: str) -> np.ndarray:
        """Give a view of one named parameter array."""
        return self.layout.view(self.state[0], name)

    def arrays(self) -> dict[str, np.ndarray]:
        """Give a view of each named array, stacked on its moments if it has any."""
        layout = self.layout
        return {name: layout.view(self.state, name) for name in layout.places}

    def copy(self) -> "Network":
        """Give a network whose arrays may be changed."""
        return replace(self, state=self.state.copy())

    @classmethod
    def zeros(cls, architecture: Architecture, steps: int = 0) -> "Network":
        """Give a network of zeros, to be filled through ``arrays``."""
        state = np.zeros((3, lay_out(architecture).size), np.float32)
        return cls(architecture, state, steps)

    def effective(self, name: str) -> np.ndarray:
        """Copy a named array as the equations use it.

        Dilations are given as such, and the inputs' are folded into the weights.
        """
        array = self.array(name).copy()
        if "dilations" in name:
            return np.exp(array.clip(-DILATION_LIMIT, DILATION_LIMIT))
        if name in ("weights_0", "skip"):
            array[:, : self.architecture.n_dilated] /= self.effective("input_dilations")
        return array

    def is_finite(self) -> bool:
        """Tell whether the parameters are small enough to give finite outputs."""
        return bool(np.abs(self.state[0]).max() < 1e12)


class OptimizerConfig(NamedTuple):
    """How a network learns, the learning rate aside.

    With ``linear_first``, the skip connection learns faster than the units, and
    decays less. So it takes a linear trend, which then holds outside the data too.
    """

    solver: str
    batch_size: int
    momentum: float
    weight_decay: float
    dropout: tuple[float, ...]
    dilate_inputs: bool
    linear_first: bool = False


class Loss(NamedTuple):
    """A weighted sum of rows' losses, and the sum of their weights."""

    total: float = 0.0
    weight: float = 0.0

    def plus(self, other: "Loss") -> "Loss":
        return Loss(self.total + other.total, self.weight + other.weight)

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else float("nan")


def _empty(size: int) -> np.ndarray:
    """Allocate floats that start on a cache line."""
    block = np.empty(size + LANES, np.float32)
    start = -addressof(c_float.from_buffer(block)) // 4 % LANES  # type: ignore[arg-type]
    return block[start : start + size]


def _aligned(array: np.ndarray) -> np.ndarray:
    """Repair an array that came over the network at an odd address."""
    return array if array.flags.aligned else array.copy()


def initialise(architecture: Architecture, seed: int) -> Network:
    """Draw weights that keep each unit's sum within the wavelet's support."""
    layout, rng = lay_out(architecture), np.random.default_rng(seed)
    network = Network(architecture, np.zeros((3, layout.size), np.float32))

    def draw(name: str, deviation: float) -> None:
        array = network.array(name)
        array[...] = (rng.random(array.shape, np.float32) - 0.5) * (deviation * 12**0.5)

    n_hidden = len(architecture.hidden)
    for i, n_in in enumerate((architecture.n_inputs, *architecture.hidden)):
        spread = 0.5 if i < n_hidden else 0.1
        draw(f"weights_{i}", spread / n_in**0.5)
        if i < n_hidden:
            draw(f"translations_{i}", 3**-0.5)
    for i in range(len(architecture.embeddings)):
        draw(f"embedding_{i}", 0.3)
        network.array(f"embedding_{i}")[0] = 0  # Level 0 is for values never seen.
    return network


def _factors(
    architecture: Architecture, optimizer: OptimizerConfig
) -> dict[str, tuple]:
    """Give the factors on the rate and on the weight decay, where they are not one."""
    # Adam moves every weight about equally far, so a sum of many moves too fast.
    adaptive = optimizer.solver != "sgd"
    calm = min(1.0, _CALM_INPUTS / architecture.n_inputs) if adaptive else 1.0
    lead = 6.0 if optimizer.linear_first else 1.0
    return {
        "weights_0": (calm**0.7, 2 / calm**0.35),  # Noise is stopped best here.
        f"weights_{len(architecture.hidden)}": (1.0, 0.3),
        "skip": (calm * lead, 0.3 / (calm * lead)),
        "input_dilations": (3.0 * (adaptive and optimizer.dilate_inputs), 0.0),
    }


@lru_cache(maxsize=256)
def _groups(architecture: Architecture, optimizer: OptimizerConfig) -> np.ndarray:
    layout, factors = lay_out(architecture), _factors(architecture, optimizer)
    _, *stops = *(place[0] for place in layout.places.values()), layout.size
    groups: list[tuple] = []
    for (name, (start, _, _)), stop in zip(layout.places.items(), stops, strict=True):
        decays = name.startswith(("weights", "embedding"))
        pace, decay = factors.get(name, (1.0, float(decays)))
        decay *= optimizer.weight_decay
        if len(groups) > len(layout.layers) and groups[-1][2:] == (pace, decay):
            start = groups.pop()[0]
        groups.append((start, stop - start, pace, decay))
    return np.array(groups, GROUP)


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
) -> tuple[Network, Loss]:
    """Visit the rows once, in random order, with one of ``rates`` for each batch.

    ``subset`` has the int32 positions of the rows to visit, if those are not all.
    """
    layout = network.layout
    state = _empty(3 * layout.size).reshape(3, -1)
    state[...] = network.state
    order = np.empty(len(rows if subset is None else subset), np.int32)
    batch_size = min(optimizer.batch_size, len(order))
    # Neighbours share cache lines; 128 runs are enough to make a batch random.
    shuffle_runs(order, max(1, batch_size // 128), seed)
    order = order if subset is None else subset[order]
    loss = run_batches(
        *(*layout[:4], state, _empty(layout.scratch), _aligned(rows.dense), order),
        *(batch_size, True, rates, _groups(network.architecture, optimizer)),
        *(SOLVERS.index(optimizer.solver), optimizer.momentum),
        *(np.array(optimizer.dropout, np.float32), network.steps, seed >> 32),
    )
    return Network(network.architecture, state, network.steps + len(rates)), Loss(*loss)


def evaluate(network: Network, rows: Rows) -> Loss:
    """Measure the loss on rows, without dropout."""
    layout = network.layout
    loss = run_batches(
        *(*layout[:4], network.state[:1].copy(), _empty(layout.scratch)),
        *(
            _aligned(rows.dense),
            np.arange(len(rows), dtype=np.int32),
            len(rows) + 1,
            False,
        ),
        *(_NO_RATES, _NO_GROUPS, 0, 0.0, _NO_DROPOUT, 0, 0),
    )
    return Loss(*loss)


def predict(network: Network, inputs: Inputs) -> np.ndarray:
    """Give the float64 (rows, outputs)."""
    outputs = np.empty((inputs.n_rows, network.architecture.n_outputs))
    layout, parameters = network.layout, _aligned(network.state[0])
    scratch = _empty(layout.scratch)
    run_forward(*layout[:4], parameters, scratch, inputs.columns, _NO_DROPOUT, outputs)
    return outputs
