"""The forward pass of ``_kernels.forward``, and a model's blend of its networks."""

from collections.abc import Callable
from functools import reduce
from operator import add

import numpy as np

from ..._model.network import Network
from ..._model.predictor import Model
from .encoder import Encoded
from .graph import Tensor, join

_FLAT = 8.0  # Wavelets are zero beyond this, and would only cost subnormal numbers.


def _bell(t: Tensor, rate: float) -> Tensor:
    return (t * t * -rate).apply("Exp")


_WAVELETS: dict[str, Callable[[Tensor], Tensor]] = {
    "morlet": lambda t: (t * 1.75).apply("Cos") * _bell(t, 0.5),
    "gaussian": lambda t: _bell(t, 1.0),
    "mexican_hat": lambda t: (1 - t * t) * _bell(t, 0.5),
}
_OPERATORS = {"logistic": "Sigmoid", "tanh": "Tanh"}


def _activate(name: str, t: Tensor) -> Tensor:
    if name in _OPERATORS:
        return t.apply(_OPERATORS[name])
    return _WAVELETS[name](t.apply("Clip", t.like(-_FLAT), t.like(_FLAT)))


def _gather_inputs(network: Network, encoded: Encoded) -> Tensor:
    shape, parts = network.architecture, []
    if encoded.numbers is not None:
        parts.append(encoded.numbers)
        if shape.ramps:
            sources, centres, gains, shifts = np.array(shape.ramps).T
            heights = (encoded.numbers.take(sources) - centres) * gains
            parts.append(heights.clip(-1, 1) - shifts)
    pairs = zip(encoded.indices, shape.embeddings, strict=True)
    for i, (index, (_, width)) in enumerate(pairs):
        if width:
            parts.append(index.look_up(network.array(f"embedding_{i}")))
    if encoded.bag is not None and shape.bag[1]:
        parts.append(encoded.bag @ network.array("bag"))
    return join(parts)


def _forward(network: Network, encoded: Encoded) -> Tensor:
    shape = network.architecture
    values = inputs = _gather_inputs(network, encoded)
    for i, activation in enumerate((*shape.activations, None)):
        values @= network.effective(f"weights_{i}").T
        values -= network.effective(f"translations_{i}")
        if activation:
            values = _activate(activation, values / network.effective(f"dilations_{i}"))
    return values + inputs @ network.effective("skip").T if shape.skip else values


def raw_outputs(model: Model, encoded: Encoded) -> Tensor:
    """Give float64 (rows, outputs): the networks' weighted mean, plus trends."""
    terms = [
        _forward(network, encoded).astype(np.float64) * weight
        for network, weight in zip(model.networks, model.weights, strict=True)
    ]
    if encoded.trends is not None and (beyond := model.encoder.extrapolation):
        terms.append(encoded.trends.astype(np.float64) @ beyond.slopes)
    return reduce(add, terms)
