"""Losses and their derivatives, for 16 rows at a time."""

from .compile import inlined
from .math import exp, log
from .simd import (
    Pointer,
    Vector,
    at_least,
    if_less,
    load,
    magnitude,
    splat,
    store,
)

LOSSES = ("squared", "logistic", "softmax")


@inlined
def differentiate(
    code: int,
    outputs: Pointer,
    targets: Pointer,
    n_outputs: int,
    down: int,
    weight: Vector,
) -> Vector:
    """Return each row's loss, and replace its outputs z by weight * dloss/dz.

    Outputs and targets lie ``down`` floats apart. The losses are the sum of
    (z - y)²/2; the sum of log(1 + e^z) - y z; and log(sum of e^z) - z[y], whose
    one target is the index of the class.
    """
    loss = splat(0.0)
    if code < 2:
        for j in range(n_outputs):
            z, y = load(outputs + j * down), load(targets + j * down)
            error = z - y
            if code == 0:
                loss += error * error * 0.5
            else:
                tail = exp(magnitude(z), -1.0)
                loss += at_least(z, 0.0) - y * z + log(1.0 + tail)
                error = if_less(z, 0.0, tail, 1.0) / (1.0 + tail) - y
            store(outputs + j * down, error * weight)
        return loss

    label, top, mass = load(targets), load(outputs), splat(0.0)
    for j in range(n_outputs):
        top = at_least(load(outputs + j * down), top)
    for j in range(n_outputs):
        gap = top - load(outputs + j * down)
        loss += if_less(magnitude(label - j), 0.5, gap, 0.0)
        odds = exp(gap, -1.0)
        mass += odds
        store(outputs + j * down, odds)
    share = weight / mass
    for j in range(n_outputs):
        hit = if_less(magnitude(label - j), 0.5, weight, 0.0)
        store(outputs + j * down, load(outputs + j * down) * share - hit)
    return loss + log(at_least(mass, 1.0))
