"""How the default members differ from one another."""

from typing import NamedTuple


class Variation(NamedTuple):
    """A default member: its layers, and factors on the automatic rate and decay.

    A mean removes variance but not bias, so most members are held back less than a
    single network is. That pays only where noise cannot be learned by heart.
    """

    activation: str | tuple[str, ...]
    rate: float = 1.0
    decay: float = 1.0


# In an order that makes any first few of them varied too.
VARIATIONS = (
    Variation("mexican_hat"),
    Variation("morlet", 0.5, 0.5),
    Variation("mexican_hat", 0.5),
    Variation(("morlet",) * 3, 1.0, 0.3),
    Variation("gaussian", 1.0, 0.25),
    Variation("morlet", 0.5),
    Variation("mexican_hat", 0.5, 0.5),
    Variation(("morlet",), 1.0, 0.4),
    Variation("mexican_hat", 1.0, 0.3),
    Variation("morlet"),
)
