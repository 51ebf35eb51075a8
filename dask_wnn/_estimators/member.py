"""The one way by which an ensemble reaches into the networks that are its members."""

import copy

from .._model.fit import Fit
from .._training.params import NetworkParams
from .classifier import WNNClassifier


def params_of(member: WNNClassifier) -> NetworkParams:
    """Give a network's parameters, frozen."""
    return member._params


def fit_of(member: WNNClassifier) -> Fit:
    """Give what a fitted network has learned."""
    return member._fitted


def with_fit(member: WNNClassifier, fit: Fit) -> WNNClassifier:
    """Give a copy of a network that has learned this."""
    twin = copy.copy(member)
    twin._fit = fit
    return twin
