"""Find the steady trends of a trained model, so that they go on beyond its data.

A network says little that can be trusted outside the range that it was trained on.
So there it sees the nearest value inside, and a straight line is added: as steep as
the column's effect was over the whole range, if that effect was steady to the end.
"""

from dataclasses import replace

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
_HORIZON, _OUTLIER = 10.0, 30.0  # In widths of the range.
_MAX_LOGARITHM = 3.0  # The most that a trend adds to an output that is a logarithm.


def with_trends(model: Model, rows: Rows) -> Model:
    """Give the model its behaviour beyond the data, from a random sample of rows."""
    encoder = replace(model.encoder, extrapolation=None)
    model, scaling, rows = (
        replace(model, encoder=encoder),
        encoder.scaling,
        rows[:MAX_ROWS],
    )
    if not scaling.active or not len(rows):
        return model
    columns = np.zeros((encoder.n_features, cache_friendly(len(rows))), np.float32)
    columns[:, : len(rows)] = rows.dense[:, : encoder.n_features].T
    inputs = Inputs(columns, rows.bag, len(rows))
    outputs = model.outputs(inputs)
    tail, n_targets = rows.dense[:, encoder.n_features :], encoder.target.n_columns
    weights = tail[:, -1] if tail.shape[1] > n_targets else np.ones(len(rows))
    # What the networks missed of a trend is in the residuals, where they are plain.
    observed = tail[:, :n_targets] if encoder.target.loss == "squared" else outputs

    bounded, trends, slopes = _choose_columns(model, inputs, outputs), [], []
    for j in bounded:
        values = scaling.bend.undo(columns[j, : len(rows)])
        (known,) = np.nonzero(np.isfinite(values) & (values != 0) & (weights > 0))
        if not len(known):
            continue
        own = [i for i, source in enumerate(scaling.inputs["source"]) if source == j]
        kept, middle = columns[own], known[values[known].argsort()[len(known) // 2]]
        columns[own] = kept[:, [middle]]
        effects = observed - model.outputs(inputs)
        columns[own] = kept
        slope, down, up = _fit_trend(values[known], effects[known], weights[known])
        if down or up:
            width = float(np.ptp(np.quantile(values[known], [0.01, 0.99])))
            horizon = _HORIZON * width
            if encoder.target.loss == "tweedie":
                horizon = min(horizon, _MAX_LOGARITHM / np.abs(slope).max())
            unit = scaling.scale[j]
            trends.append(
                (j, down / unit, up / unit, horizon * unit, _OUTLIER * width * unit)
            )
            slopes.append(slope)
    found = Extrapolation(
        np.array(bounded, int),
        np.array(trends).reshape(-1, 5),
        np.array(slopes).reshape(-1, outputs.shape[1]),
    )
    return replace(
        model, encoder=replace(encoder, extrapolation=found if bounded else None)
    )


def _choose_columns(model: Model, inputs: Inputs, outputs: np.ndarray) -> list[int]:
    """Give the dates, and the numeric columns that go most with the outputs."""
    encoder = model.encoder
    scaling, n_columns = encoder.scaling, len(encoder.scaling.centre)
    values = inputs.columns[:n_columns, : inputs.n_rows]
    centred = outputs - outputs.mean(axis=0)
    strength = np.abs(np.einsum("ji,ik->jk", values, centred)).sum(axis=1)
    # A column of two values has no trend to tell from a step.
    inside = (values > values.min(axis=1)[:, None]) & (
        values < values.max(axis=1)[:, None]
    )
    usable = inside.any(axis=1) & np.isfinite(scaling.extremes).all(axis=0)
    ranked = [j for j in np.argsort(-strength, kind="stable").tolist() if usable[j]]
    dates = [j for j in encoder.dates.values() if usable[j]]
    return sorted({*dates, *ranked[:_MAX_COLUMNS]})


def _fit_trend(
    values: np.ndarray, effects: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Give the slope of (rows, outputs) effects, and its share to carry down and up."""
    order = values.argsort()
    values, effects, weights = (
        values[order],
        effects[order],
        weights[order].astype(float),
    )
    bins = values.searchsorted(values) * _N_BINS // len(values)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    if len(starts) < _MIN_BINS or len(values) < 2 * len(starts):
        return effects[0], 0.0, 0.0
    slope, _ = _line(values, effects, weights)
    if not slope.any():
        return slope, 0.0, 0.0
    # Along the slope, the effect is one number that rises by one for each unit.
    effect = (effects * slope).sum(axis=1) / (slope * slope).sum()
    off = effect - values
    off -= np.average(off, weights=weights)
    sizes = np.add.reduceat(weights, starts)
    means = np.add.reduceat(weights * off, starts) / sizes
    shares, n_bins = weights / weights.sum(), len(starts)
    within = (
        shares * (off - means.repeat(np.diff(starts, append=len(off)))) ** 2
    ).sum()
    noise = within * (shares * shares).sum() * len(off) / (len(off) - n_bins)
    crooked = max(np.average(means**2, weights=sizes) - _ERRORS * n_bins * noise, 0.0)
    straight = _line(values, effects, weights)[1]
    steadiness = 1 - crooked / straight / _CROOKED - _ERRORS**2 * noise / straight

    def support(latest: slice) -> float:
        """Give the most of the slope that the rows near one end allow."""
        (rise,), spread = _line(values[latest], effect[latest, None], weights[latest])
        chance = noise * len(values) / len(values[latest])
        return rise + _ERRORS * np.sqrt(chance / spread) if spread > 0 else 1.0

    n_latest = max(2, n_bins // 4)
    ends = slice(starts[n_latest]), slice(starts[-n_latest], None)
    down, up = (max(min(steadiness, support(end)), 0.0) for end in ends)
    return slope, down, up


def _line(
    values: np.ndarray, effects: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Give the least-squares slope of each effect, and the variance of the values."""
    shares = weights / weights.sum()
    offsets = values - (shares * values).sum()
    variance = float((shares * offsets * offsets).sum())
    return ((shares * offsets)[:, None] * effects).sum(axis=0) / (
        variance or 1.0
    ), variance
