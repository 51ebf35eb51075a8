"""Parameter updates, with decoupled weight decay."""

from .compiler import step
from .elementary import inverse_root
from .vectors import LANES, Pointer, at_least, load, magnitude, splat, store

SOLVERS = ("adam", "adamax", "sgd")
BETA_2, EPSILON = 0.99, 1e-8


@step
def update(
    code: int,
    parameters: Pointer,
    gradient: Pointer,
    size: int,
    down: int,
    rate: float,
    decay: float,
    momentum: float,
    number: int,
) -> None:
    """Take step ``number`` (from 1) of ``SOLVERS[code]`` on ``size`` parameters.

    Their first and second moments, m and v, lie ``down`` and twice ``down``
    floats further on. beta_1 is ``momentum``, and hats mark division by
    1 - beta^number. Each parameter
    is divided by ``1 + rate * decay`` and then moves by

    adam      -rate m̂ / sqrt(v̂ + epsilon²), with v averaging g²
    adamax    -rate m̂ / (v + epsilon), with v = max(beta_2 v, |g|)
    sgd       m, which is momentum m - rate g
    """
    first, second = parameters + down, parameters + 2 * down
    keep = splat(1.0 / (1.0 + rate * decay))
    pace = rate / (1.0 - momentum ** float(number))
    floor = EPSILON
    if code == 0:
        seen = 1.0 - BETA_2 ** float(number)
        pace, floor = pace * seen**0.5, EPSILON * EPSILON * seen
    for i in range(0, size, LANES):
        g, m = load(gradient + i), load(first + i)
        if code == 2:
            m = m * momentum - g * rate
            move = m
        else:
            m = m * momentum + g * (1.0 - momentum)
            v = load(second + i) * BETA_2
            if code == 0:
                v += g * g * (1.0 - BETA_2)
                move = m * -pace * inverse_root(v + floor)
            else:
                v = at_least(magnitude(g), v)
                move = m * -pace / (v + floor)
            store(second + i, v)
        store(first + i, m)
        store(parameters + i, load(parameters + i) * keep + move)
