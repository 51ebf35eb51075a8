"""Drop members whose held-out errors the others already explain.

A member's error on a row is the one-hot label minus its probabilities. Those sum to
zero, so the mean products of errors are their covariances, and the Brier score of
any weighted mean of members is a quadratic form in them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .._data.containers import take_rows
from .._data.dataset import Block, Dataset
from .committee import Committee
from .defaults import CONFIDENCE, MARGIN, MIN_EVIDENCE, RIDGE, SHRINKAGE


class Selection(NamedTuple):
    """What the held-out rows said. ``weights`` are those of the kept members."""

    selected: np.ndarray
    correlations: np.ndarray
    threshold: float
    weights: np.ndarray

    @classmethod
    def untested(cls, selected: np.ndarray) -> Selection:
        """Keep these members alike, as nothing is known of their errors."""
        unknown, n_kept = np.full((len(selected),) * 2, np.nan), selected.sum()
        return cls(selected, unknown, 1.0, np.full(n_kept, 1 / n_kept))


def correlate(covariances: np.ndarray) -> np.ndarray:
    """Give correlations. Faultless members are copies of each other only."""
    deviations = np.sqrt(covariances.diagonal())
    faultless = deviations < 1e-100
    deviations = np.where(faultless, np.inf, deviations)
    correlations = (covariances / np.outer(deviations, deviations)).clip(-1, 1)
    correlations[np.ix_(faultless, faultless)] = 1
    np.fill_diagonal(correlations, 1)
    return correlations


def plural_correlations(correlations: np.ndarray) -> np.ndarray:
    """Give the share of each member's error variance that the others explain."""
    regular = (1 - RIDGE) * correlations + RIDGE * np.eye(len(correlations))
    # Rounded, so that members which are alike tie on any linear algebra library.
    return (1 - 1 / np.linalg.inv(regular).diagonal()).round(9).clip(min=0)


def eliminate(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the most redundant member, again and again, until one is left.

    Returns a mask for each stage, from all members to one, and the highest plural
    correlation within each. Of equally redundant members, the worse goes first.
    """
    correlations, losses = correlate(covariances), covariances.diagonal()
    stages, levels = np.ones((len(losses), len(losses)), bool), np.zeros(len(losses))
    for stage in range(len(losses) - 1):
        kept = np.flatnonzero(stages[stage])
        plural = plural_correlations(correlations[np.ix_(kept, kept)])
        worst = np.lexsort((losses[kept], plural))[-1]
        stages[stage + 1 :, kept[worst]], levels[stage] = False, plural[worst]
    return stages, levels


def learn_weights(covariances: np.ndarray, n_rows: float) -> np.ndarray:
    """Give the weights, not negative and summing to 1, of least Brier score.

    The fewer the rows, the closer they are kept to equal.
    """
    ridge = SHRINKAGE / n_rows + RIDGE * covariances.diagonal().max()
    root = np.linalg.cholesky(covariances + ridge * np.eye(len(covariances)))
    # The least of w'Cw / 2 - sum(w) is a multiple of the least on the simplex.
    weights, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))
    return weights / weights.sum()


def _errors(
    block: Block, committee: Committee
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the (members, rows, outputs) errors and the rows' weights, in pieces."""
    target = committee.target
    for rows in committee.pieces(block.X):
        y = block.y[rows]
        errors = committee.truth(y) - committee.probabilities(take_rows(block.X, rows))
        weights = np.ones(len(y)) if block.weights is None else block.weights[rows]
        if target.class_weights is not None:
            weights = weights * target.class_weights[target.codes(y)]
        # Only ratios matter, and this keeps their squares within range.
        weights = weights * (target.seen.counts.sum() + 1) / target.weight
        yield errors.reshape(len(errors), len(y), -1), weights


def _sum_products(block: Block, committee: Committee) -> tuple:
    products, weight, squares = np.zeros((len(committee.members),) * 2), 0.0, 0.0
    for errors, weights in _errors(block, committee):
        flat = (errors * np.sqrt(weights)[:, None]).reshape(len(errors), -1)
        products += np.einsum("in,jn->ij", flat, flat)  # BLAS would vary by threads.
        weight, squares = weight + weights.sum(), squares + (weights**2).sum()
    return products, weight, squares


def _sum_deviations(
    block: Block, committee: Committee, order: np.ndarray, expected: np.ndarray
) -> tuple:
    """Sum the squares of how far each stage's extra loss is from ``expected``."""
    total, sizes = np.zeros(len(order)), np.arange(1, len(order) + 1)[:, None, None]
    for errors, weights in _errors(block, committee):
        losses = ((errors[order].cumsum(axis=0) / sizes) ** 2).sum(axis=2)[::-1]
        total += (((losses - losses[0] - expected[:, None]) * weights) ** 2).sum(axis=1)
    return (total,)


def _add(*sums: tuple) -> tuple:
    return tuple(map(sum, zip(*sums, strict=True)))


def select(committee: Committee, held: Dataset, threshold: float | str) -> Selection:
    """Choose among trained members, by their errors on the held-out rows.

    The threshold "auto" keeps the fewest members whose mean does no worse than
    everyone's, where the rows are enough to tell.
    """
    products, weight, squares = held.reduce(_sum_products, _add, committee)
    if not weight:
        return Selection.untested(np.ones(len(products), bool))
    covariances, n_rows = products / weight, weight**2 / squares
    stages, levels = eliminate(covariances)
    if isinstance(threshold, str):
        shares = stages / stages.sum(axis=1, keepdims=True)
        losses = np.einsum("si,ij,sj->s", shares, covariances, shares, optimize=False)
        extra = losses - losses[0]
        allowed = extra <= 1e-12 * losses[0]
        allowed[1:] &= losses[0] * n_rows >= MIN_EVIDENCE
        if allowed[1:].any():
            order = np.argsort(-stages.sum(axis=0))
            (deviations,) = held.reduce(_sum_deviations, _add, committee, order, extra)
            uncertainty = CONFIDENCE * np.sqrt(deviations) / weight
            allowed[1:] &= (extra + uncertainty <= MARGIN * losses[0])[1:]
        stage = np.flatnonzero(allowed)[-1]
        threshold = levels[stage]
    else:
        stage = np.argmax(levels <= threshold)
    kept = stages[stage]
    weights = learn_weights(covariances[np.ix_(kept, kept)], n_rows)
    return Selection(kept, correlate(covariances), float(threshold), weights)
