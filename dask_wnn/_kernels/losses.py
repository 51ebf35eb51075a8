"""Losses and their derivatives, for 16 rows at a time."""

from .compile import inlined
from .math import exp, log
from .simd import (
    Pointer,
    Vector,
    at_least,
    at_most,
    if_less,
    load,
    magnitude,
    splat,
    store,
)

LOSSES = ("squared", "logistic", "softmax", "pinball", "tweedie")
_SQUARED, _LOGISTIC, _SOFTMAX, _PINBALL, _TWEEDIE = range(len(LOSSES))
# The logarithm of a mean is held within this, so that float32 can square a gradient.
LOG_LIMIT = 20.0


@inlined
def _logistic(z: Vector, y: Vector) -> tuple[Vector, Vector]:
    """Give log(1 + e^z) - y z, and its slope."""
    tail = exp(magnitude(z), -1.0)
    loss = at_least(z, 0.0) - y * z + log(1.0 + tail)
    return loss, if_less(z, 0.0, tail, 1.0) / (1.0 + tail) - y


@inlined
def _pinball(z: Vector, y: Vector, level: float) -> tuple[Vector, Vector]:
    """Give max(level (y - z), (1 - level) (z - y)), and its slope."""
    slope = if_less(z, y, -level, 1.0 - level)
    return slope * (z - y), slope


@inlined
def _tweedie(z: Vector, y: Vector, power: float) -> tuple[Vector, Vector]:
    """Give half the Tweedie deviance of y from the mean e^z, and its slope.

    With a = 1 - power and b = 2 - power it is y^b / (a b) - y e^(a z) / a +
    e^(b z) / b, or its limit. Beyond ``LOG_LIMIT`` both are as at that limit.
    """
    z = at_most(at_least(z, -LOG_LIMIT), LOG_LIMIT)
    a, b, positive = 1.0 - power, 2.0 - power, at_least(y, 1e-18)
    size = log(at_least(positive, 1.0 / positive))
    log_y = if_less(y, 1.0, 0.0 - size, size)
    observed, expected = y * exp(z, a), exp(z, b)
    slope = expected - observed
    if a == 0.0:
        return y * (log_y - z) + slope, slope
    if b == 0.0:
        return z - log_y - slope, slope
    own = if_less(0.0, y, exp(log_y, b), 0.0)
    return (own - observed) * (1.0 / a) - (own - expected) * (1.0 / b), slope


@inlined
def _softmax(
    outputs: Pointer, label: Vector, n_outputs: int, down: int, weight: Vector
) -> Vector:
    """Give log(sum of e^z) - z[label], and replace z by its weighted slope."""
    loss, top, mass = splat(0.0), load(outputs), splat(0.0)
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


@inlined
def loss_gradient(
    code: int,
    constants: Pointer,
    outputs: Pointer,
    targets: Pointer,
    n_outputs: int,
    n_targets: int,
    down: int,
    weight: Vector,
) -> Vector:
    """Return each row's loss, and replace its outputs z by weight * dloss/dz.

    Outputs and targets lie ``down`` floats apart. Softmax has one target, the index
    of the class. The other losses are sums over the outputs, and the squared one is
    (z - y)²/2. A pinball or Tweedie target has an output for each of ``constants``,
    which are quantile levels or the power.
    """
    if code == _SOFTMAX:
        return _softmax(outputs, load(targets), n_outputs, down, weight)
    summed, each = splat(0.0), 1 if n_outputs == n_targets else n_outputs // n_targets
    for j in range(n_targets):
        y = load(targets + j * down)
        for k in range(each):
            output = outputs + (j * each + k) * down
            z = load(output)
            if code == _SQUARED:
                slope = z - y
                loss = slope * slope * 0.5
            elif code == _LOGISTIC:
                loss, slope = _logistic(z, y)
            elif code == _PINBALL:
                loss, slope = _pinball(z, y, constants[k])
            else:
                loss, slope = _tweedie(z, y, constants[k])
            summed += loss
            store(output, slope * weight)
    return summed
