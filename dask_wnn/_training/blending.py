"""Weigh networks by their outputs on held-out rows, and scale their blend."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._model.network import Network
from .._model.objectives import Objective
from . import defaults


class Evidence(NamedTuple):
    """Candidates' (candidates, rows, outputs) on rows that they did not learn."""

    outputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    is_latest: np.ndarray

    def blend(self, shares: np.ndarray) -> np.ndarray:
        return np.einsum("c,cro->ro", shares, self.outputs)


def _even_out(weights: np.ndarray) -> np.ndarray:
    """Take roots of the weights, until a few heavy rows can no longer decide alone."""
    enough = min(defaults.EFFECTIVE_ROWS, len(weights) / 4)
    for _ in range(32):
        if weights.sum() ** 2 >= enough * (weights**2).sum():
            break
        weights = (weights / weights.max()) ** 0.8
    return weights


def row_weights(evidence: Evidence, objective: Objective) -> np.ndarray:
    """Give each row's weight. The latest get a set share, however hard they are."""
    weights, latest = _even_out(evidence.weights), evidence.is_latest
    losses = objective.losses(evidence.outputs.mean(axis=0), evidence.targets) * weights
    late, other = losses[latest].sum(), losses[~latest].sum()
    if late <= 0 or other <= 0:
        return weights
    odds = defaults.LATEST_WEIGHT / (1 - defaults.LATEST_WEIGHT)
    return np.where(latest, weights * (odds * other / late), weights)


def weigh(
    evidence: Evidence, objective: Objective, weights: np.ndarray, seed: int
) -> np.ndarray:
    """Give each candidate's share, by forward selection on resamples of the rows.

    The loss of a blend w is taken to be w'Qw, where Q comes from the losses of the
    candidates and of their pairs' means. That is exact for squared errors.
    """
    outputs, n = evidence.outputs, len(evidence.outputs)
    rng = np.random.default_rng(seed)
    resampled = weights * rng.exponential(size=(defaults.N_RESAMPLES, len(weights)))

    def measure(blend: np.ndarray) -> np.ndarray:  # BLAS would vary with its threads.
        return np.einsum(
            "br,r->b", resampled, objective.losses(blend, evidence.targets)
        )

    alone = np.column_stack([*map(measure, outputs)])
    forms = alone[:, :, None] * np.eye(n)
    for i, j in combinations(range(n), 2):
        together = measure((outputs[i] + outputs[j]) / 2)
        forms[:, i, j] = forms[:, j, i] = 2 * together - (alone[:, i] + alone[:, j]) / 2
    picks = np.zeros_like(alone)
    for _ in range(defaults.N_PICKS):
        growth = 2 * np.einsum("bij,bj->bi", forms, picks) + alone
        picks[np.arange(len(picks)), growth.argmin(axis=1)] += 1
    return picks.sum(axis=0) / picks.sum()


def apportion(shares: np.ndarray, n_members: int) -> tuple[list[int], list[float]]:
    """Give each member's candidate and weight, the heaviest candidate's first.

    A heavy candidate gets several members, which differ by their seeds.
    """
    counts = np.zeros(len(shares), int)
    for _ in range(n_members):
        counts[np.argmax(shares / (2 * counts + 1))] += 1
    order = np.argsort(-shares, kind="stable")
    chosen = order.repeat(counts[order])
    weights = shares[chosen] / counts[chosen]
    return chosen.tolist(), (weights / weights.sum()).tolist()


def choose_scale(
    blend: np.ndarray, targets: np.ndarray, objective: Objective, weights: np.ndarray
) -> float:
    """Find how far to go from the best constant towards a blend's outputs."""
    constant = objective.baseline()[0]
    scales = np.linspace(0, defaults.MAX_SCALE, 27)
    losses = [
        (objective.losses(constant + s * (blend - constant), targets) * weights).sum()
        for s in scales
    ]
    trust = len(blend) / (len(blend) + defaults.PRIOR_ROWS)
    return 1 + trust * (float(scales[np.argmin(losses)]) - 1)


def rescale(network: Network, scale: float, objective: Objective) -> Network:
    """Multiply the distance of a network's outputs from the best constant."""
    if scale == 1:
        return network
    network, last = network.copy(), len(network.architecture.hidden)
    for name in [f"weights_{last}", *["skip"] * network.architecture.skip]:
        network.array(name)[:] *= scale
    translations = network.array(f"translations_{last}")
    translations[:] = scale * translations - (1 - scale) * objective.baseline()[0]
    return network
