"""The values that a row's own are compared with."""

import numpy as np
from scipy.sparse import csr_array

from ..encoder import Encoder
from ..rows import Inputs, Rows

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 1024, 64, 2**17  # The size of a sample.
# Each background row costs an explanation two predictions for each column.
_BACKGROUND_CELLS, _MAX_BACKGROUND = 256, 32
_WAVE = 0.5**0.5  # The deviation of a sine.


def used_columns(encoder: Encoder) -> np.ndarray:
    """Give the user's columns that reach a network, in order."""
    return np.union1d(encoder.input_columns, encoder.bag_columns).astype(np.intp)


def _sample_size(encoder: Encoder) -> int:
    return min(max(_MAX_CELLS // max(encoder.n_features, 1), _MIN_ROWS), _MAX_ROWS)


def inputs_of(encoder: Encoder, rows: Rows, rng: np.random.Generator) -> Inputs:
    """Give a bounded sample of training rows, in random order, as inputs."""
    rows = rows[rng.permutation(len(rows))[: _sample_size(encoder)]]
    columns = np.zeros((encoder.n_sources, len(rows)), np.float32)
    columns[: encoder.n_features] = rows.dense[:, : encoder.n_features].T
    return Inputs(columns, rows.bag, len(rows))


def draw_inputs(encoder: Encoder, rng: np.random.Generator) -> Inputs:
    """Draw independent columns: normal numbers; categories and words by count."""
    scaling, n_rows = encoder.scaling, _sample_size(encoder)
    columns = np.zeros((encoder.n_sources, n_rows), np.float32)
    columns[: encoder.n_numbers] = rng.normal(0, _WAVE, (encoder.n_numbers, n_rows))
    draws = rng.normal(size=(n_rows, len(scaling.centre)))
    numbers = (scaling.centre + scaling.scale * draws).clip(*scaling.extremes)
    columns[: len(scaling.inputs)] = scaling.apply(numbers)
    counts = [np.append(1, vocabulary.counts) for vocabulary in encoder.vocabularies]
    counts += [np.arange(e.size) > 0 for e in encoder.embeddings[len(counts) :]]
    for row, weights in zip(columns[encoder.n_numbers :], counts, strict=False):
        totals = weights.cumsum()
        row[:] = totals.searchsorted(rng.random(n_rows) * totals[-1])
    for statistic in encoder.statistics:
        table, first = statistic.table, encoder.positions[statistic.sources[0]]
        indices = columns[encoder.positions[statistic.index]].astype(np.intp)
        padded = np.pad(table, ((0, 1), (0, 0)))
        columns[first : first + table.shape[1]] = padded[indices.clip(0, len(table))].T
    return Inputs(columns, _draw_bag(encoder, n_rows, rng), n_rows)


def _draw_bag(
    encoder: Encoder, n_rows: int, rng: np.random.Generator
) -> csr_array | None:
    if not encoder.n_bag_entries:
        return None
    entries, totals = encoder.bag.entries, encoder.bag.counts.cumsum()
    size = min(int(totals[-1] / encoder.bag.n_rows * n_rows), _MAX_CELLS)
    drawn = entries.columns[totals.searchsorted(rng.random(size) * totals[-1])]
    cells = np.ones(size), (rng.integers(n_rows, size=size), drawn)
    return entries.apply(csr_array(cells, shape=(n_rows, encoder.schema.bag_width)))


def choose_background(
    encoder: Encoder, sample: Inputs, rng: np.random.Generator
) -> np.ndarray:
    """Give (inputs, a few) evenly spaced quantiles of each of the user's columns.

    Each column is shuffled on its own, so that no row of the sample is kept. A column's
    inputs stay together, and are ranked by the first, which for a category is a target
    statistic if it has one, and then by the last.
    """
    _, first, owners = np.unique(
        encoder.input_columns, return_index=True, return_inverse=True
    )
    size = min(max(_BACKGROUND_CELLS // max(len(first), 1), 1), _MAX_BACKGROUND)
    ranks = ((np.arange(size) + 0.5) * (sample.n_rows / size)).astype(int)
    last = len(owners) - 1 - np.unique(owners[::-1], return_index=True)[1]
    picks = np.lexsort([sample.columns[last], sample.columns[first]])[:, ranks]
    return np.take_along_axis(sample.columns, rng.permuted(picks, axis=1)[owners], 1)
