"""How the default members differ from one another."""

from dataclasses import replace
from typing import NamedTuple

from .._training.config import TrainingConfig
from .._training.defaults import SMALL

_TOLERANCE = 0.38  # Of overfitting. It is more than a single network's.
_WIDE = 200  # Inputs. With more, members that are held back less only overfit.


def paced(config: TrainingConfig, rate: float, decay: float) -> TrainingConfig:
    """Give the recipe with another learning rate and weight decay."""
    optimizer = config.optimizer._replace(weight_decay=decay)
    return replace(config, rate=rate, optimizer=optimizer)


class Variation(NamedTuple):
    """A default member: its layers, and factors on the automatic rate and decay.

    A mean removes variance but not bias, so most members are held back less than a
    single network is. That pays only where noise cannot be learned by heart.
    """

    activation: str | tuple[str, ...]
    rate: float = 1.0
    decay: float = 1.0

    def apply(
        self, config: TrainingConfig, n_rows: int, n_inputs: int
    ) -> TrainingConfig:
        """Adjust the recipe that a single network would follow."""
        if n_rows < SMALL:  # Too few to tell that it does.
            return config
        tolerance = config.tolerance and _TOLERANCE
        rate, decay = config.rate, config.optimizer.weight_decay
        if n_inputs > _WIDE:
            decay *= 2
        return paced(
            replace(config, tolerance=tolerance), rate * self.rate, decay * self.decay
        )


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
