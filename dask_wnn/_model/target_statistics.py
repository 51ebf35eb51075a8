"""What the target tends to be for each value of a category, free of a row's own.

A statistic is a value's mean target, shrunk towards the overall mean by as much as
the data calls for (empirical Bayes). Training rows get theirs from the other folds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .calendar import PERIODS, WEEK
from .encoder import MAX_MEANS, Encoder
from .rows import Rows
from .sources import Source, Statistic

N_FOLDS = 5  # With more, networks read a fold's targets from what its statistic lacks.
_FAINT = 0.1  # In deviations of the target. Smaller effects give smaller inputs.
_KNEE = 2.0  # In deviations of the effects: where statistics start to be pulled in.
_ERRORS = 3.0  # Standard errors by which a column's values must be seen to differ.
_WEEKS, _NEIGHBOURS = np.arange(1, 4), np.arange(1, 9)  # On each side.
_WEIGHT, _SQUARE, _MEANS = 0, 1, slice(2, None)


class Cells(NamedTuple):
    """Sums over the rows of one column, for each pair of an index and a fold.

    ``ids`` is index * N_FOLDS + fold, without repeats. ``sums`` has the weights,
    their squares, and the weighted targets.
    """

    ids: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray, terms: np.ndarray) -> Cells:
        codes, distinct = pd.factorize(ids)
        return cls(distinct, _sum_by(codes, terms, len(distinct)))


class _Estimator(NamedTuple):
    """One column's totals and prior, by index. ``ratio`` is noise over signal."""

    totals: np.ndarray
    expected: np.ndarray
    ratio: np.ndarray
    gain: np.ndarray
    counts: np.ndarray

    def inputs(self, indices: np.ndarray, left_out: np.ndarray | float) -> np.ndarray:
        """Give the inputs for indices, with sums ``left_out`` of their totals."""
        sums = self.totals[indices] - left_out
        weight, square = sums[:, [_WEIGHT]], sums[:, [_SQUARE]]
        excess = sums[:, _MEANS] - weight * self.expected[indices]
        # What rounding leaves of a value that is all in one fold is no evidence.
        known = square > 1e-12 * self.totals[indices, _SQUARE, None]
        effects = _divide(
            excess * weight * known, weight * weight + self.ratio * square
        )
        effects = _KNEE * np.arcsinh(effects * (self.gain / _KNEE))
        return np.hstack([effects, self.counts[indices]], dtype=np.float32)


@dataclass(frozen=True)
class Tally:
    """The ``Cells`` of each of an encoder's statistics."""

    blanks: tuple[Statistic, ...]
    cells: tuple[Cells, ...]

    @cached_property
    def estimators(self) -> list[_Estimator]:
        return [*map(_estimate, self.blanks, self.cells, strict=True)]

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """The tables that all the folds give together."""
        tables = (e.inputs(np.arange(len(e.totals)), 0.0) for e in self.estimators)
        return tuple(
            replace(blank, table=table) if table.any() else blank
            for blank, table in zip(self.blanks, tables, strict=True)
        )


def tally(encoder: Encoder, rows: Rows, subset: np.ndarray | None = None) -> Tally:
    """Sum the targets of encoded rows, or of those that ``subset`` selects."""
    chosen = slice(None) if subset is None else subset
    targets, weights = (each[chosen] for each in encoder.targets(rows))
    targets, folds = _code_targets(encoder, targets).T, _folds(rows)[chosen]
    terms = np.vstack([weights, weights * weights, targets * weights]).T
    cells = []
    for each in encoder.statistics:
        indices = rows.dense[chosen, encoder.positions[each.index]].astype(np.int64)
        cells.append(Cells.of(indices * N_FOLDS + folds, terms))
    blanks = (replace(each, table=each.table[:0].copy()) for each in encoder.statistics)
    return Tally(tuple(blanks), tuple(cells))


def merge_tallies(*tallies: Tally) -> Tally:
    """Give the tally of several sets of rows together."""
    if len(tallies) == 1:
        return tallies[0]
    columns = zip(*(each.cells for each in tallies), strict=True)
    cells = (Cells.of(*map(np.concatenate, zip(*c, strict=True))) for c in columns)
    return Tally(tallies[0].blanks, tuple(cells))


def cross_fit(
    encoder: Encoder, tally: Tally, rows: Rows, overwrite: bool = False
) -> Rows:
    """Fill each row's statistics from the tallied rows of the other folds."""
    dense, folds = rows.dense if overwrite else rows.dense.copy(), _folds(rows)
    for each, cells, estimator in zip(
        tally.blanks, tally.cells, tally.estimators, strict=True
    ):
        indices = dense[:, encoder.positions[each.index]].astype(np.int64)
        indices[indices >= len(estimator.totals)] = 0
        codes, ids = pd.factorize(indices * N_FOLDS + folds)
        places = pd.Index(cells.ids).get_indexer(ids)
        own = np.zeros((len(ids), cells.sums.shape[1]))
        own[places >= 0] = cells.sums[places[places >= 0]]
        inputs = estimator.inputs(ids // N_FOLDS, own)
        first = encoder.positions[each.sources[0]]
        dense[:, first : first + inputs.shape[1]] = inputs.take(codes, axis=0)
    return replace(rows, dense=dense)


def _folds(rows: Rows) -> np.ndarray:
    if rows.folds is None:
        raise ValueError("Target statistics need rows that have folds.")
    return rows.folds % N_FOLDS


def _code_targets(encoder: Encoder, targets: np.ndarray) -> np.ndarray:
    """Give (rows, means) targets. Too many classes or columns are mixed at random."""
    is_class = encoder.target.loss == "softmax"
    n_targets = encoder.target.n_outputs if is_class else targets.shape[1]
    codes: np.ndarray
    if n_targets <= MAX_MEANS:
        codes = np.eye(n_targets)
    else:
        codes = np.random.default_rng(0).choice([-1.0, 1.0], (n_targets, MAX_MEANS))
    if is_class:
        return codes[targets[:, 0].astype(int)]
    return np.einsum("ij,jk->ik", targets, codes)


def _sum_by(groups: np.ndarray, terms: np.ndarray, size: int) -> np.ndarray:
    sums = [np.bincount(groups, column, size) for column in terms.T]
    return np.array(sums, np.float64).T


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with zero where ``bottom`` is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _estimate(blank: Statistic, cells: Cells) -> _Estimator:
    """Find how much a column's values differ, and how noisy their means are."""
    indices, sums = cells.ids // N_FOLDS, cells.sums
    totals = _sum_by(indices, sums, indices.max(initial=0) + 1)
    weights = totals[:, [_WEIGHT]]
    means = _divide(totals[:, _MEANS], weights)
    # Folds are compared, not rows, since copies of a row and its group share one.
    gaps = _divide(sums[:, _MEANS], sums[:, [_WEIGHT]]) - means[indices]
    freedom = np.count_nonzero(sums[:, _WEIGHT]) - np.count_nonzero(weights)
    noise = (_effective_rows(sums) * gaps * gaps).sum(axis=0) / max(freedom, 1)

    # Index 0 holds the rare and the unseen, who get the average.
    overall, totals[0] = totals.sum(axis=0), 0
    others = _comparison(blank.index, totals, overall)
    expected = _divide(others[:, _MEANS], others[:, [_WEIGHT]])
    usable = (others[:, _WEIGHT] > 0) & (totals[:, _WEIGHT] > 0)
    totals[~usable] = 0
    chance = noise / _effective_rows(totals[usable]) + noise / _effective_rows(
        others[usable]
    )
    signal = _signal((means - expected)[usable] ** 2, chance)
    gain = _divide(1.0 * (signal > 0), np.sqrt(signal + _FAINT**2 * noise))
    # A column whose values never span folds is all zeros in training.
    gain *= (
        np.bincount(indices[sums[:, _WEIGHT] > 0], minlength=1)[1:].max(initial=0) > 1
    )
    counts = np.zeros((len(totals), int(blank.counted)))
    if usable.any():
        logs = np.log1p(weights[usable])
        shares = weights[usable] / weights[usable].sum()
        logs -= (shares * logs).sum()
        counts[usable] = logs / max(np.sqrt((shares * logs * logs).sum()), 1.0)
    return _Estimator(totals, expected, _divide(noise, signal), gain, counts)


def _effective_rows(sums: np.ndarray) -> np.ndarray:
    return _divide(sums[:, [_WEIGHT]] ** 2, sums[:, [_SQUARE]])


def _signal(squares: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Give the variance v for which squares are likeliest to average v + noise."""
    signal = squares.sum(axis=0) / max(len(squares), 1)
    for _ in range(6):
        variances = signal + noise
        weights = _divide(variances.min(axis=0, initial=np.inf), variances) ** 2
        excess = (weights * (squares - noise)).sum(axis=0)
        signal = _divide(excess, weights.sum(axis=0)).clip(min=0)
    # The estimate is biased upwards where it is small, so only clear ones count.
    precision = (_divide(np.ones(1), noise) ** 2).sum(axis=0) / 2
    return np.where(
        (signal * signal * precision > _ERRORS**2) | ~noise.any(axis=0), signal, 0.0
    )


def _comparison(index: Source, totals: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Give the sums over the rows that each value is compared with.

    For a period those are at the same time of nearby weeks, and for a number at the
    nearest values. So such a statistic holds no trend, season or smooth effect, and
    networks have to learn those from inputs that they will also have for new values.
    """
    if index.role == "period":
        return _shifted_sum(totals, _WEEKS * (WEEK // PERIODS[index.part]))
    if index.role == "grid":
        near, seen = np.zeros_like(totals), totals[:, _WEIGHT] > 0
        near[seen] = _shifted_sum(totals[seen], _NEIGHBOURS)
        return near
    return np.broadcast_to(overall, totals.shape)


def _shifted_sum(sums: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Add up the rows that lie each of ``shifts`` before and after each row."""
    total = np.zeros_like(sums)
    for shift in shifts:
        total[shift:] += sums[:-shift]
        total[:-shift] += sums[shift:]
    return total
