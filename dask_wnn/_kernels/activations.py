"""The activations. A new one is a name in ``ACTIVATIONS`` and a branch below."""

from .compile import inlined
from .math import exp, wave
from .simd import Vector, at_least, at_most

ACTIVATIONS = ("morlet", "gaussian", "mexican_hat", "logistic", "tanh")


@inlined
def activate(code: int, t: Vector) -> tuple[Vector, Vector]:
    """Give f(t) and f'(t), to 5e-6, for the activation ``ACTIVATIONS[code]``."""
    t = at_most(at_least(t, -20.0), 20.0)  # Every activation is flat out here.
    if code == 0:  # cos(1.75 t) exp(-t²/2)
        cosine, sine = wave(t, 1.75, exp(t * t, -0.5))
        return cosine, sine * -1.75 - t * cosine
    if code == 1:  # exp(-t²)
        bell = exp(t * t, -1.0)
        return bell, t * bell * -2.0
    if code == 2:  # (1 - t²) exp(-t²/2)
        square = t * t
        bell = exp(square, -0.5)
        return (1.0 - square) * bell, (square - 3.0) * t * bell
    if code == 3:  # 1 / (1 + exp(-t))
        value = 1.0 / (1.0 + exp(t, -1.0))
        return value, value - value * value
    value = 2.0 / (1.0 + exp(t, -2.0)) - 1.0  # tanh(t)
    return value, 1.0 - value * value
