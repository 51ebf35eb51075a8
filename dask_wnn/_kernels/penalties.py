"""Proximal steps that take the inputs' weights to exactly zero."""

from typing import Any

import numpy as np

from .compile import step
from .math import over_root
from .simd import LANES, Pointer, at_least, at_most, load, splat, store


@step
def penalise(
    plan: Any,
    layers: np.ndarray,
    groups: np.ndarray,
    parameters: Pointer,
    lasso: float,
    group_lasso: float,
) -> None:
    """Shrink the first layer's and the skip connection's weights towards zero.

    Each weight loses ``lasso`` of its size, and then each input's column in either
    loses ``group_lasso`` of its root mean square, both times the layer's pace.
    """
    for i in range(len(layers)):
        layer = layers[i]
        if layer.source != plan.inputs:
            continue
        bound, end = lasso * groups[i].pace, layer.n_out * layer.stride
        for j in range(0, layer.n_in, LANES):
            column, squares = parameters + (layer.weights + j), splat(0.0)
            for at in range(0, end, layer.stride):
                weight = load(column + at)
                weight -= at_most(at_least(weight, -bound), bound)
                squares += weight * weight
                store(column + at, weight)
            if group_lasso > 0:
                lost = splat(group_lasso * groups[i].pace)
                share = over_root(lost, squares / layer.n_out + 1e-30)
                kept = at_least(1.0 - share, 0.0)
                for at in range(0, end, layer.stride):
                    store(column + at, load(column + at) * kept)
