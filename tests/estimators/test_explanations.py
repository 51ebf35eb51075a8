"""Contributions against exact Shapley values, and importances against known effects."""

from itertools import permutations

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from sklearn.feature_selection import RFE, SelectFromModel

from dask_wnn import WNNClassifier, WNNRegressor, load, save
from dask_wnn._model.explanations import Explainer


def regressor(**params):
    return WNNRegressor((24,), **{"max_iter": 25, "random_state": 0} | params)


def shapley(predict, row, others):
    """Average what each column adds, over every order and every row of others."""
    orders, d = np.array([*permutations(range(len(row)))]), len(row)
    inside = orders[:, None, :] < np.arange(d + 1)[:, None]
    mixed = np.where(inside, row, others[:, None, None, :])
    values = predict(mixed.reshape(-1, d)).reshape(mixed.shape[:3]).mean(axis=0)
    gains = np.take_along_axis(np.diff(values), orders, axis=1)
    return np.append(gains.mean(axis=0), values[0, 0])


@pytest.mark.parametrize(("n_columns", "tolerance"), [(1, 1e-5), (4, 1e-5), (7, 0.05)])
def test_contributions_are_shapley_values(n_columns, tolerance):
    X = np.random.default_rng(0).normal(size=(1500, n_columns)).astype(np.float32)
    y = X[:, 0] * X[:, -1] + np.sin(X[:, n_columns // 2]) + 0.2 * X.sum(axis=1)
    model = regressor(scaling=None).fit(X, y)  # Unscaled, inputs are the user's values.
    others = X[-4:]
    found = Explainer(model._model, others.T, 0)(X[:2])
    expected = [shapley(model.predict, row, others) for row in X[:2]]
    assert_allclose(found, expected, atol=tolerance)


@pytest.fixture(scope="module")
def shop():
    """Columns of every kind, and the true effect of each."""
    rng, n = np.random.default_rng(0), 2500
    X = pd.DataFrame(
        {
            "price": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
            "town": rng.choice(["a", "b", "c", "d"], n),
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
            "noise": rng.normal(size=n),
            "same": 1.0,
            "offer": rng.random(n) < 0.5,
        },
        index=np.arange(n) * 2,
    )
    effects = pd.DataFrame(
        {
            "price": -2 * np.log(X["price"].fillna(2.0)),
            "town": X["town"].map({"a": 0, "b": 1, "c": 4, "d": -1}).astype(float),
            "day": 2.5 * (X["day"].dt.day_of_week > 4),
            "offer": 1.0 * X["offer"],
        }
    )
    y = effects.sum(axis=1) + 0.1 * rng.normal(size=n)
    return X, y, effects, regressor().fit(X, y)


def test_contributions_find_the_effect_of_each_kind_of_column(shop):
    X, y, effects, model = shop
    parts = model.explain(X[:150])
    assert parts.columns.tolist() == [*X.columns, "baseline"]
    assert parts.index.equals(X.index[:150])
    assert_allclose(parts.sum(axis=1), model.predict(X[:150]), atol=1e-9)
    errors = parts[effects.columns] - (effects - effects.mean())[:150]
    assert errors.abs().mean().max() < 0.35
    assert parts["noise"].abs().mean() < 0.05 and parts["same"].abs().max() < 1e-12
    assert_allclose(parts["baseline"], y.mean(), atol=0.2 * y.std())


def test_importances_follow_the_sizes_of_the_effects(shop):
    X, _, effects, model = shop
    sizes = effects.std().reindex(X.columns, fill_value=0.0)
    assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.03)
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_row_is_explained_alike_in_any_company_and_container(shop, tmp_path):
    X, model = shop[0][:30], shop[3]
    expected = model.explain(X)
    pd.testing.assert_frame_equal(
        model.explain(X[7:8]), expected[7:8], check_exact=True
    )
    lazy = model.explain(dd.from_pandas(X, 3))
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_exact=True)
    assert model.explain(X[:0]).shape == (0, 7)
    save(model, tmp_path / "model.wnn")
    loaded = load(tmp_path / "model.wnn")
    assert_array_equal(loaded.explain(X), expected)
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


def test_an_array_is_explained_by_position_and_lazily(numbers):
    X, y = numbers
    model = regressor(max_iter=2).fit(X, y)
    expected = model.explain(X[:40])
    assert expected.columns.tolist() == [0, 1, 2, 3, "baseline"]
    lazy = model.explain(da.from_array(X[:40], (15, 2)))
    assert isinstance(lazy, dd.DataFrame)
    assert_array_equal(lazy.compute(), expected)


def test_output_picks_a_class(numbers):
    X, y = numbers
    grades = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
    model = WNNClassifier((8,), max_iter=3, random_state=0).fit(X, grades)
    logits = model.decision_function(X[:9])
    assert_allclose(model.explain(X[:9], "mid").sum(axis=1), logits[:, 1])
    for output in None, 1, "other":
        with pytest.raises(ValueError, match=r"one of \['low', 'mid', 'top'\]"):
            model.explain(X[:9], output)
    model.fit(X, grades == "top")
    assert_allclose(model.explain(X[:9]).sum(axis=1), model.decision_function(X[:9]))
    assert_array_equal(model.explain(X[:9], False), -model.explain(X[:9], True))


def test_output_picks_a_target_or_a_quantile(numbers):
    X, y = numbers
    model = regressor(max_iter=2).fit(X, pd.DataFrame({"a": y, "b": X[:, 0]}))
    assert_allclose(model.explain(X[:9], "b").sum(axis=1), model.predict(X[:9])[:, 1])
    assert_array_equal(model.explain(X[:9], 1), model.explain(X[:9], "b"))
    model = regressor(max_iter=2, loss="quantile", quantile=[0.9, 0.1]).fit(X, y)
    assert_allclose(model.explain(X[:9], 0.1).sum(axis=1), model.predict(X[:9])[:, 1])


def test_contributions_to_a_rate_multiply(numbers):
    X, y = numbers
    model = regressor(max_iter=2, loss="poisson").fit(X, y**2)
    assert_allclose(np.exp(model.explain(X[:9]).sum(axis=1)), model.predict(X[:9]))


def test_a_column_called_baseline_keeps_its_name(numbers):
    X = pd.DataFrame(numbers[0][:, :2], columns=["baseline", "x"])
    found = regressor(max_iter=1).fit(X, numbers[1]).explain(X[:1])
    assert found.columns.tolist() == ["baseline", "x", "baseline_"]


def test_selectors_of_scikit_learn_find_the_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(800, 9))
    y = X[:, 1] + X[:, 4] ** 2 - np.abs(2 * X[:, 8])
    selectors = (
        SelectFromModel(regressor()),
        RFE(regressor(), n_features_to_select=3, step=3),
    )
    for selector in selectors:
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4, 8]


def test_a_wide_table_is_ranked_and_explained():
    X = np.random.default_rng(0).normal(size=(400, 600))
    model = regressor().fit(X, X[:, [5, 300, 599]].sum(axis=1))
    assert sorted(model.feature_importances_.argsort()[-3:]) == [5, 300, 599]
    # Columns that were not shuffled count too, unless the lasso has cut them off.
    is_read = model.coefs_[0][:600].any(axis=1)
    assert is_read.sum() > 100 and model.feature_importances_[is_read].all()
    assert_allclose(model.explain(X[:3]).sum(axis=1), model.predict(X[:3]))


def test_folding_a_wide_row_gives_what_mixing_does(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 7))).add_prefix("x")
    X = X.assign(kind=rng.choice([*"abc"], 500), time=np.arange(500.0))
    y = X["x0"] * X["x1"] * (X["kind"] == "a") + X["time"] / 50
    model = WNNRegressor((8, 5), n_members=2, n_ramps=2, max_iter=20, random_state=0)
    rows = X[:3].assign(time=[10, 700, np.nan])
    expected = model.fit(X, y).explain(rows)
    monkeypatch.setattr("dask_wnn._model.explanations.shapley.MAX_MIXED", 6)
    assert_allclose(model.explain(rows), expected, atol=1e-4)


def test_importances_follow_a_stream():
    rng, model = np.random.default_rng(0), WNNRegressor(random_state=0)
    for column in "a", "kind":
        for _ in range(60):
            X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
            X["kind"] = rng.choice(["x", "y", "z"], 100)
            model.partial_fit(
                X, X["a"] ** 2 if column == "a" else 2.0 * (X["kind"] == "x")
            )
        assert pd.Series(model.feature_importances_, X.columns)[column] > 0.7
    assert_allclose(model.explain(X[:5]).sum(axis=1), model.predict(X[:5]), atol=1e-9)


def test_sparse_rows_get_sparse_contributions():
    X = random_array((1500, 200), density=0.03, format="csr", rng=0)
    model = regressor().fit(
        X, 3 * X[:, [7]].toarray()[:, 0] - 2 * X[:, [90]].toarray()[:, 0]
    )
    assert model.feature_importances_.argsort()[-2:].tolist() == [90, 7]
    parts, rows = model.explain(X[:200]), X[:200].toarray()
    assert isinstance(parts, csr_array) and parts.shape == (200, 201)
    assert_allclose(parts.sum(axis=1), model.predict(X[:200]), atol=1e-6)
    assert not parts.toarray()[:, :-1][rows == 0].any()
    assert_allclose(parts.toarray()[:, 7], 3 * rows[:, 7], atol=0.4)
    assert_array_equal(model.explain(X[5:6]).toarray(), parts[5:6].toarray())


def test_a_full_column_of_a_sparse_matrix_is_explained_too():
    X = random_array((1000, 30), density=0.05, rng=0).toarray()
    X[:, 4] = np.random.default_rng(0).normal(size=1000)
    model = regressor().fit(csr_array(X), X[:, 4] + 3 * X[:, 9])
    assert model.feature_importances_.argsort()[-2:].tolist() == [9, 4]
    blocks = da.from_array(X[:60], (25, 30)).map_blocks(csr_array)
    parts = model.explain(blocks).compute().toarray()
    assert_allclose(parts.sum(axis=1), model.predict(csr_array(X[:60])), atol=1e-6)
    assert_allclose(parts[:, [4, 9]], X[:60, [4, 9]] * [1, 3], atol=0.35)


def test_the_words_of_a_text_count_as_one_column():
    rng, words = np.random.default_rng(0), [f"word{chr(97 + i)}" for i in range(20)]
    is_good, x = rng.random(1200) < 0.5, rng.normal(size=1200)
    notes = [" ".join([*rng.choice(words, 6), "good" if g else "bad"]) for g in is_good]
    X = pd.DataFrame({"x": x, "note": notes, "noise": rng.normal(size=1200)})
    model = regressor().fit(X, 4.0 * is_good + x)
    assert_allclose(model.feature_importances_, [1 / 3, 2 / 3, 0], atol=0.08)
    parts = model.explain(X[:50])
    assert_allclose(parts.sum(axis=1), model.predict(X[:50]), atol=1e-6)
    assert np.corrcoef(parts["note"], is_good[:50])[0, 1] > 0.95
    assert model.partial_fit(X, 4.0 * is_good + x).feature_importances_.argmax() == 1
