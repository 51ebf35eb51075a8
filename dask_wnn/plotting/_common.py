"""What every plot starts with."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

NETWORK = "a WNNClassifier or WNNRegressor"


def axes_or_new(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    """Give ``ax``, or those of a new figure."""
    return plt.subplots(figsize=inches, layout="constrained")[1] if ax is None else ax


def fitted_attribute(owner: Any, attribute: str, expected: str) -> Any:
    """Give an attribute that only the ``expected`` kind of object has."""
    if not hasattr(type(owner), attribute):
        raise TypeError(f"This plot needs {expected}, not a {type(owner).__name__}.")
    return getattr(owner, attribute)
