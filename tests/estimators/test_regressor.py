import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score


@pytest.mark.parametrize("columns", [0, [0], [0, 1]])
def test_predictions_have_the_shape_and_units_of_y(columns, numbers, regressor):
    X, y = numbers
    y = np.column_stack([y, 1e6 * X[:, 3] + 1e9])[:, columns]
    frame = dd.from_pandas(pd.DataFrame(X), 3)
    model = regressor().fit(frame, da.from_array(y, (250, 1)[: y.ndim]))
    predicted = model.predict(X)
    assert predicted.shape == model.predict(da.from_array(X, 200)).shape == y.shape
    assert_array_equal(model.predict(frame).compute(), predicted)
    assert r2_score(y, predicted, multioutput="raw_values").min() > 0.98


@pytest.mark.parametrize("weights", [None, np.arange(600) // 200])
def test_score_is_r2(weights, numbers, regressor):
    X, y = numbers
    y = np.column_stack([y + 1e9, X[:, 0] ** 2, np.ones(600)])
    model = regressor(max_iter=1).fit(X, y)
    expected = r2_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, weights) == pytest.approx(expected)
    lazy = da.from_array(X, ((0, 200, 400), 4)), da.from_array(y, 170), weights
    assert model.score(*lazy) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"y has 1 column\(s\), but the model has 3"):
        model.score(X, y[:, 0])
    with pytest.raises(ValueError, match="no rows to score"):
        model.score(X[:0], y[:0])


def test_weights_act_as_repeated_rows(regressor):
    # Each x has the targets 0 and 1, so least squares gives their weighted mean.
    x, y = np.repeat([0.0, 1.0], 300), np.arange(600) % 2
    weights = np.where(x == y, 3, 1)
    weighted = regressor().fit(x[:, None], y, weights)
    repeated = regressor().fit(x.repeat(weights)[:, None], y.repeat(weights))
    for model in (weighted, repeated):
        assert model.predict([[0], [1]]) == pytest.approx([0.25, 0.75], abs=0.03)


def test_rows_of_zero_weight_have_no_effect(numbers, regressor):
    X, y = numbers
    junk = np.vstack([X, 1e6 * X]), np.append(y, 1e9 * y), np.repeat([1, 0], 600)
    assert_allclose(
        regressor().fit(*junk).predict(X), regressor().fit(X, y).predict(X), atol=1e-4
    )


@pytest.mark.parametrize("factor", [1e-60, 1e60])
def test_only_the_ratios_of_weights_matter(factor, numbers, regressor):
    X, y = numbers
    weights = 1.0 + np.arange(600) % 3
    scaled, plain = (regressor().fit(X, y, w) for w in (factor * weights, weights))
    assert_allclose(scaled.predict(X), plain.predict(X), atol=1e-4)


def test_fitted_arrays_reproduce_the_predictions(numbers, regressor):
    X, y = numbers
    model = regressor(hidden_layer_sizes=(5, 3), activation="tanh", scaling=None)
    model.fit(X, y)
    units = X
    for w, b, a in zip(
        model.coefs_, model.translations_, model.dilations_, strict=False
    ):
        units = np.tanh((units @ w - b) / a)
    outputs = units @ model.coefs_[-1] + model.intercept_ + X @ model.skip_coef_
    assert_allclose(outputs[:, 0] * y.std() + y.mean(), model.predict(X), atol=1e-4)


def test_a_large_prediction_is_that_of_its_rows_on_any_threads(numbers, regressor):
    X, y = numbers
    model = regressor(max_iter=1).fit(X, y)
    many, expected = np.tile(X, (240, 1)), np.tile(model.predict(X), 240)
    for n_jobs in (1, 2):
        model.set_params(n_jobs=n_jobs)
        assert_array_equal(model.predict(many), expected)
        assert_array_equal(model.predict(pd.DataFrame(many)), expected)
