from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn._data.histograms import MAX_BINS, Histogram

NORMAL = np.random.default_rng(0).normal(size=20_000)
SAMPLES = {
    "normal": NORMAL,
    "offset": 1e9 + NORMAL,
    "outlier": np.append(1e9 + NORMAL[1:], -1e100),
    "zeros": np.exp(3 * NORMAL) * (NORMAL > -0.3),
    "counts": NORMAL.round(),
}


@pytest.mark.parametrize("values", SAMPLES.values(), ids=SAMPLES)
def test_bins_keep_the_quantiles_and_ignore_order_and_chunks(values):
    weights, levels = 1.0 + np.arange(len(values)) % 3, np.array([0.05, 0.3, 0.5, 0.99])
    whole = Histogram.of(values, weights)
    assert len(whole.values) <= MAX_BINS
    for level, found in zip(levels, whole.quantiles(levels), strict=True):
        below, up_to = (
            np.average(m, weights=weights) for m in (values < found, values <= found)
        )
        assert below - 0.01 <= level <= up_to + 0.01
    parts = np.split(values.argsort(), [0, 1, 5000, 5100])
    merged = reduce(
        Histogram.merge, (Histogram.of(values[p], weights[p]) for p in parts)
    )
    assert_array_equal(merged.weights, whole.weights)
    assert_allclose(merged.values, whole.values)
