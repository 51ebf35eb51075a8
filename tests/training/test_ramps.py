import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn import WNNRegressor, load, save


@pytest.fixture(scope="module")
def bands():
    """A target that jumps at nine prices, beside a smooth effect and gaps."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, size=(9000, 3)).round(1)
    y = rng.normal(size=10)[(X[:, 0] / 10.01).astype(int)] + np.sin(X[:, 1] / 30)
    X[::7, 2] = np.nan
    return X, y


def test_ramps_learn_thresholds_and_are_stored(bands, tmp_path):
    X, y = bands
    plain, ramped = (
        WNNRegressor(n_members=1, n_ramps=n, max_iter=10, random_state=0).fit(
            X[:6000], y[:6000]
        )
        for n in (0, 16)
    )
    assert (plain.n_ramps_, ramped.n_ramps_) == (0, 16)
    errors = [1 - model.score(X[6000:], y[6000:]) for model in (plain, ramped)]
    assert errors[1] < 0.7 * errors[0]
    save(ramped, tmp_path / "model.wnn")
    assert_array_equal(load(tmp_path / "model.wnn").predict(X), ramped.predict(X))
    with pytest.raises(ValueError, match="n_ramps"):
        ramped.set_params(warm_start=True, n_ramps=4).fit(X, y)


def test_auto_gives_none_where_they_would_not_pay(bands):
    def count(X, **parameters):
        return (
            WNNRegressor(n_members=1, max_iter=1, **parameters)
            .fit(X, y[: len(X)])
            .n_ramps_
        )

    X, y = bands
    assert count(X) == count(X // 10) == 8
    assert count(X[:150]) == 3  # Fewer rows afford fewer.
    assert count(X[:60]) == count(X, hidden_layer_sizes=(50,)) == 0
    assert count(X // 51) == count(np.tile(X, 50)) == count(X, solver="sgd") == 0
    assert count(X[:300], n_ramps=3) == 3


def test_ramps_lie_between_quantiles_or_values_and_set_a_common_value_apart():
    x = np.r_[np.zeros(900), np.arange(1.0, 101)]
    X = np.column_stack([np.arange(1000) % 2, x, (np.arange(1000) % 3) ** 2])
    model = WNNRegressor((2,), n_ramps=4, scaling=None, max_iter=1).fit(X, x)
    ramps = model._model.network.architecture.ramps
    ends = [(j, centre - 1 / gain, centre + 1 / gain) for j, centre, gain, _ in ramps]
    expected = [(1, 0, 1), (1, 1, 25), (1, 25, 50), (1, 50, 75), (1, 75, 100)]
    assert_allclose(ends, [*expected, (2, 0, 1), (2, 1, 4)], atol=1e-9)


def test_a_ramp_beside_a_common_value_does_not_magnify_rounding():
    rng = np.random.default_rng(0)
    x = np.r_[np.full(500, 1.0), np.full(20, 1 + 1e-6), rng.uniform(2, 3, 500)]
    y = np.r_[np.zeros(500), np.ones(20), x[520:]]
    model = WNNRegressor(n_members=1, random_state=0).fit(x[:, None], y)
    assert abs(np.ptp(model.predict([[1.0], [1 + 1e-7]]))) < 0.01
