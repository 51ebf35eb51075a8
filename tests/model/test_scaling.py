"""Sentinels and rounding errors do not set a column's scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNRegressor
from dask_wnn._data.containers import Table
from dask_wnn._model.sources import Source
from tests.model.conftest import encode, inputs

VALUE = Source(0, "value")
DRAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(10, n),
    "few": lambda rng, n: rng.integers(3, size=n).astype(float),
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(
    ("share", "width"), [(0.02, 2), (0.5, 1), (0.97, 1), (0.8, 600)]
)
@pytest.mark.parametrize("codes", [[-999], [1e30], [-999, 998, 999], [-1e300, 1e300]])
def test_sentinels_are_flagged_and_the_real_values_keep_their_scale(
    draw, share, width, codes
):
    rng = np.random.default_rng(0)
    X = rng.random((3000 if width < 9 else 600, width))
    X[:, 0] = DRAWS[draw](rng, len(X))
    fake = rng.random(len(X)) < share
    X[fake, 0] = rng.choice(codes, fake.sum())
    found = inputs(encode(X)[0], X)
    assert 0.7 < found[VALUE][~fake].std() < 1.5
    assert not found[VALUE][fake].any()
    flags = [values for source, values in found.items() if source.role == "sentinel"]
    assert_array_equal(np.array(flags), [X[:, 0] == code for code in codes])


def test_a_sentinel_is_known_in_either_precision():
    X = np.random.default_rng(0).normal(size=(500, 1))
    X[::4] = -9999.99
    encoder, _ = encode(X)
    single = inputs(encoder, X.astype(np.float32))
    assert_allclose(single[VALUE], inputs(encoder, X)[VALUE], atol=1e-5)


def test_ordinary_columns_have_no_sentinels():
    rng = np.random.default_rng(0)
    columns = [rng.poisson(rate, 5000) for rate in (0.01, 1, 30)]
    columns += [rng.lognormal(0, 2, 5000), 1000 * rng.integers(2, size=5000)]
    assert not len(encode(np.array(columns).T)[0].scaling.sentinels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_is_constant_but_for_rounding_is_ignored(dtype):
    amount = np.arange(1, 301, dtype=dtype)
    X = np.c_[amount * dtype(0.19) / amount, amount]
    assert len(np.unique(X[:, 0])) > 1
    model = WNNRegressor((8,), max_iter=5, random_state=0).fit(X, amount)
    assert_allclose(model.predict(X + np.array([0.01, 0])), model.predict(X), rtol=1e-6)


@pytest.mark.parametrize("offset", [1e7, 1e15])
def test_large_whole_numbers_are_not_rounding(offset):
    X = offset + np.arange(300.0)[:, None] % 3
    assert inputs(encode(X)[0], X)[VALUE].std() > 0.7


@pytest.mark.parametrize(
    "shapes", [[(4, 3), (4, 0)], [(4, 1), (4, 0)], [(4, 2), (4, 1)]]
)
def test_a_table_of_another_shape_reaches_no_kernel(shapes):
    encoder, _ = encode(np.eye(5, 2))
    with pytest.raises(ValueError, match="the model has 2 and 0"):
        encoder.inputs(Table(np.zeros(shapes[0]), np.zeros(shapes[1], np.uint64)))


def test_values_that_crowd_zero_by_decades_are_told_apart():
    exponents = np.random.default_rng(0).uniform(-10, 0, 2000)
    X, y = 10 ** exponents[:, None], exponents < -7.3
    model = WNNRegressor(n_members=1, random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9
