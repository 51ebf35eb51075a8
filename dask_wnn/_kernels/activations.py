"""The activations. A new one is a name in ``ACTIVATIONS`` and a branch below."""

from .compile import inlined
from .math import exp, polynomial
from .simd import Vector, at_least, at_most

ACTIVATIONS = ("morlet", "gaussian", "mexican_hat", "logistic", "tanh")

# The Morlet wavelet is (S - s) P(s) / Q(s)² in s = t² up to S, and zero beyond. Its
# slope has t R(s) in place of P(s). That takes half the work of a cosine and an
# exponential. The three were fitted together, for the least greatest error.
_S = 5.25**2
_P = polynomial(
    (3.62811329e-02, -5.29488341e-02, 1.02835601e-02, -5.74595921e-04, 9.41574833e-06)
)
_R = polynomial(
    (-1.47393826e-01, 1.01683864e-01, -1.51941057e-02, 7.29354175e-04, -1.05977878e-05)
)
_Q = polynomial(
    (
        1.00000000e00,
        2.67761338e-01,
        3.56489219e-02,
        3.03321423e-03,
        2.35796181e-04,
        3.37476400e-06,
        9.85699391e-07,
    )
)


@inlined
def activate(code: int, t: Vector) -> tuple[Vector, Vector]:
    """Give f(t) to 5e-6, and f'(t) to 2e-5, for ``ACTIVATIONS[code]``."""
    if code == 0:  # cos(1.75 t) exp(-t²/2)
        square = at_most(t * t, _S)
        root = _Q(square)
        envelope = (_S - square) / (root * root)
        return _P(square) * envelope, _R(square) * (t * envelope)
    t = at_most(at_least(t, -20.0), 20.0)  # Every activation is flat out here.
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
