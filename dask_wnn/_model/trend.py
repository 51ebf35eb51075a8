"""Find the steady trends of a trained model, so that they go on beyond its data.

A network says little that can be trusted outside the range that it was trained on.
So there it sees the nearest value inside, and a straight line is added: as steep as
the column's effect was over the range, if that effect was steady to the end.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.layout import cache_friendly
from .extrapolation import Extrapolation
from .predictor import Model
from .rows import Inputs, Rows

MAX_ROWS = 2048  # Enough to measure a slope; each column costs a prediction of them.
_MAX_COLUMNS = 24  # Beside the dates.
_N_BINS, _MIN_BINS = 12, 3
_ERRORS = 2.0  # Standard errors by which a slope may be off by chance.
_CROOKED = 0.25  # The share of an effect's variance, off its line, that ends a trend.
_ENDS, _MIN_END = (4, 12, 32), 8  # These outermost fractions must each support it.
_HORIZON, _OUTLIER = 10.0, 30.0  # In widths of the range.
_MAX_LOGARITHM = 3.0  # The most that a trend adds to an output that is a logarithm.


class _Effect(NamedTuple):
    """A column's sorted values, in scales, and their rows' effects and weights."""

    values: np.ndarray
    effects: np.ndarray
    weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> _Effect:
        return _Effect(*(each[rows] for each in self))

    def line(self) -> tuple[np.ndarray, float]:
        """Give the least-squares slope of each output, and the values' variance."""
        shares = self.weights / self.weights.sum()
        offsets = self.values - self.values[0]
        offsets -= (shares * offsets).sum()
        variance = float((shares * offsets * offsets).sum())
        products = np.einsum("i,ij->j", shares * offsets, self.effects)
        return products / (variance or 1.0), variance


def with_trends(model: Model, rows: Rows) -> Model:
    """Give the model its behaviour beyond the data, from a random sample of rows."""
    encoder, rows = replace(model.encoder, extrapolation=None), rows[:MAX_ROWS]
    model = replace(model, encoder=encoder)
    if not (encoder.scaling.active and len(rows)):
        return model
    effects, trends, slopes = _measure_effects(model, rows), [], []
    for j, effect in effects.items():
        slope, down, up = _fit_trend(effect)
        if down or up:
            unit, outer = encoder.scaling.scale[j], len(effect.values) // 100
            width = unit * (effect.values[-1 - outer] - effect.values[outer])
            horizon = _HORIZON * width
            if encoder.target.loss == "tweedie":
                horizon = min(horizon, unit * _MAX_LOGARITHM / np.abs(slope).max())
            trends.append((j, down / unit, up / unit, horizon, _OUTLIER * width))
            slopes.append(slope)
    if not effects:
        return model
    found = Extrapolation(
        np.array([*effects], int),
        np.array(trends).reshape(-1, 5),
        np.array(slopes).reshape(-1, encoder.target.n_outputs),
    )
    return replace(model, encoder=replace(encoder, extrapolation=found))


def _measure_effects(model: Model, rows: Rows) -> dict[int, _Effect]:
    """Find how far each row's outputs are from those at a column's middle value."""
    encoder, n_rows = model.encoder, len(rows)
    columns = np.zeros((encoder.n_features, cache_friendly(n_rows)), np.float32)
    columns[:, :n_rows] = rows.dense[:, : encoder.n_features].T
    inputs = Inputs(columns, rows.bag, n_rows)
    outputs, (targets, weights) = model.outputs(inputs), encoder.targets(rows)
    # What the networks missed of a trend is in the residuals, where they are plain.
    observed = targets if encoder.target.loss == "squared" else outputs
    found = {}
    for j in _choose_columns(model, columns[:, :n_rows], outputs):
        values = encoder.scaling.bend.undo(columns[j, :n_rows])
        (known,) = np.nonzero(np.isfinite(values) & (values != 0) & (weights > 0))
        if not len(known):
            continue
        known = known[values[known].argsort(kind="stable")]
        own = np.flatnonzero(encoder.scaling.inputs["source"] == j)
        kept = columns[own]
        columns[own] = kept[:, [known[len(known) // 2]]]
        found[j] = _Effect(values, observed - model.outputs(inputs), weights).take(
            known
        )
        columns[own] = kept
    return found


def _choose_columns(
    model: Model, columns: np.ndarray, outputs: np.ndarray
) -> list[int]:
    """Give the dates, and the numeric columns that go most with the outputs."""
    encoder = model.encoder
    values = columns[: len(encoder.scaling.centre)]
    centred = outputs - outputs.mean(axis=0)
    strength = np.abs(np.einsum("ji,ik->jk", values, centred)).sum(axis=1)
    # A column of two values has no trend to tell from a step.
    low, high = values.min(axis=1)[:, None], values.max(axis=1)[:, None]
    usable = ((low < values) & (values < high)).any(axis=1)
    usable &= np.isfinite(encoder.scaling.extremes).all(axis=0)
    ranked = [j for j in np.argsort(-strength, kind="stable").tolist() if usable[j]]
    dates = [j for j in encoder.dates.values() if usable[j]]
    return sorted({*dates, *ranked[:_MAX_COLUMNS]})


def _fit_trend(effect: _Effect) -> tuple[np.ndarray, float, float]:
    """Give an effect's slope, and the shares of it to carry down and up."""
    values, effects, weights = effect
    (slope, variance), n_rows = effect.line(), len(values)
    bins = values.searchsorted(values) * _N_BINS // n_rows
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    if not (_MIN_BINS <= len(starts) <= n_rows / 2 and (size := slope @ slope) > 0):
        return slope, 0.0, 0.0
    # Along the slope, the effect is one number that rises by one for each scale.
    effect = effect._replace(effects=(effects * slope).sum(axis=1)[:, None] / size)
    shares, off = weights / weights.sum(), effect.effects[:, 0] - values
    off -= (shares * off).sum()
    sizes = np.add.reduceat(shares, starts)
    means = np.add.reduceat(shares * off, starts) / sizes
    off -= means.repeat(np.diff(starts, append=n_rows))
    # The variance that chance gives to the mean of all rows.
    chance = (shares * shares * off * off).sum() * n_rows / (n_rows - len(starts))
    crooked = max((sizes * means * means).sum() - _ERRORS * len(starts) * chance, 0.0)
    steadiness = 1 - (crooked / _CROOKED + _ERRORS**2 * chance) / variance
    if steadiness <= 0:
        return slope, 0.0, 0.0

    def support(end: _Effect) -> float:
        """Give the share of the slope at one end, unless chance explains its lack."""
        (rise,), spread = end.line()
        if not (spread and rise < 1):
            return 1.0
        error = _ERRORS**2 * chance * n_rows / len(end.values) / spread
        return rise + error / (1 - rise)

    counts = [max(n_rows // part, _MIN_END) for part in _ENDS]
    down = min(steadiness, *(support(effect.take(slice(n))) for n in counts))
    up = min(steadiness, *(support(effect.take(slice(-n, None))) for n in counts))
    return slope, max(down, 0.0), max(up, 0.0)
