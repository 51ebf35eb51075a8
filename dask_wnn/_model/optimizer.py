"""How a network learns, and that restated for the kernels."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._kernels.layout import Architecture, lay_out
from .._kernels.optimizers import GROUP, SETTINGS, SOLVERS

# Adam's memory of the gradient's size is short, since fits take few steps.
_BETA_2, _EPSILON = 0.99, 1e-8
# Adam moves every weight about equally far, so a sum of more inputs moves too fast.
_CALM_INPUTS = 80
_CALMING = 0.7  # The first layer's pace falls by this power of any more inputs.
# Shares of the weight decay. Noise is stopped best where it enters, and the outputs
# must stay free to reach the targets.
_FIRST_DECAY, _OUTPUT_DECAY = 2.0, 0.3
_DILATION_PACE = 3.0  # Inputs must be told apart before their noise is learned.
# Shares of a dilation's pace by which it creeps up. A table can learn more noise by
# heart than a ramp can, so it needs stronger evidence to stay.
_RAMP_FADING, _TABLE_FADING = 0.05, 0.2
_FADED = 6.0  # The logarithm where fading ends, and from which an input can return.
_TABLE_PACE = 2**0.5  # A typical entry then moves as far as the rate.


class OptimizerConfig(NamedTuple):
    """How a network learns, the learning rate aside.

    ``category_dropout`` is the chance that an index is read as the unseen value's,
    and that an entry of the bag is left out. ``lasso`` and ``group_lasso`` take this
    share of a step from each weight on the inputs, and from each input's column.
    ``table_decay`` is a factor on the tables' weight decay. ``table_noise`` is the
    deviation of noise on the amount of every entry, present or not. It is a ridge
    penalty that later layers cannot undo; about 1 / sqrt(rows) suits most data.
    ``fading`` is a factor on the pace at which ramps and tables fade.
    """

    solver: str
    batch_size: int
    momentum: float
    weight_decay: float
    dropout: tuple[float, ...]
    dilate_inputs: bool
    category_dropout: float = 0.0
    lasso: float = 0.0
    group_lasso: float = 0.0
    table_decay: float = 1.0
    table_noise: float = 0.0
    fading: float = 1.0


def _factors(
    architecture: Architecture, optimizer: OptimizerConfig
) -> dict[str, tuple]:
    """Give the factors on the rate and on the weight decay, where they are not one."""
    adaptive = optimizer.solver != "sgd"
    n_read = max(architecture.n_inputs - len(architecture.unread), 1)
    calm = min(1.0, _CALM_INPUTS / n_read) if adaptive else 1.0
    dilates = adaptive and optimizer.dilate_inputs
    return {
        "weights_0": (calm**_CALMING, _FIRST_DECAY / calm ** (_CALMING / 2)),
        f"weights_{len(architecture.hidden)}": (1.0, _OUTPUT_DECAY),
        "skip": (calm, _OUTPUT_DECAY / calm),
        "input_dilations": (_DILATION_PACE * dilates, 0.0),
        "table_dilations": (_DILATION_PACE * adaptive, 0.0),
    }


def _groups(architecture: Architecture, factors: dict, decay: float) -> np.ndarray:
    layout = lay_out(architecture)
    names, starts = [*layout.places], [place[0] for place in layout.places.values()]
    groups: list[tuple] = []
    # The last place, the tables' moments, holds no parameters.
    for name, start, stop in zip(names, starts, starts[1:], strict=False):
        pace, share = factors.get(name, (1.0, float(name.startswith("weights"))))
        if len(groups) > len(layout.layers) and groups[-1][2:] == (pace, share * decay):
            start = groups.pop()[0]
        groups.append((start, stop - start, pace, share * decay))
    return np.array(groups, GROUP)


@lru_cache(maxsize=256)
def spell_out(
    architecture: Architecture, optimizer: OptimizerConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the kernels' settings, groups of parameters, and chances of dropout."""
    chances = *optimizer.dropout, optimizer.category_dropout
    if len(optimizer.dropout) != len(architecture.hidden):
        raise ValueError("dropout needs one chance for each hidden layer.")
    if optimizer.batch_size < 1 or not all(0 <= chance < 1 for chance in chances):
        raise ValueError("batch_size must be positive, and dropout in [0, 1).")
    factors, adaptive = _factors(architecture, optimizer), optimizer.solver != "sgd"
    values = optimizer._asdict() | {
        "solver": SOLVERS.index(optimizer.solver),
        "adaptive": adaptive,
        "beta_2": _BETA_2,
        "epsilon": _EPSILON,
        "ramp_fading": _RAMP_FADING * optimizer.fading * factors["input_dilations"][0],
        "table_fading": _TABLE_FADING
        * optimizer.fading
        * factors["table_dilations"][0],
        "faded": _FADED,
        # Entries have no momentum, so SGD takes at once all that it would add up to.
        "table_pace": _TABLE_PACE if adaptive else 1 / (1 - optimizer.momentum),
        "table_decay": optimizer.weight_decay * optimizer.table_decay,
    }
    return (
        np.array([tuple(values[name] for name in SETTINGS.names)], SETTINGS),  # type: ignore[union-attr]
        _groups(architecture, factors, optimizer.weight_decay),
        np.array(optimizer.dropout, np.float32),
    )
