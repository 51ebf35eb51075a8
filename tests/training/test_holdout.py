"""Held-out rows must be as new to a network as test rows are."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, cross_validate

from dask_wnn import WNNRegressor
from dask_wnn._data.split import N_FOLDS, Folds, hashed_folds, stratified_folds


@given(st.lists(st.integers(0, 4), min_size=1, max_size=400), st.floats(0.01, 0.99))
def test_any_share_of_the_folds_has_that_share_of_each_class(labels, fraction):
    labels, held = np.array(labels), Folds.share(fraction)
    folds = stratified_folds(labels, 0)
    assert folds.max() < N_FOLDS
    found = np.bincount(labels, held.holds(folds))
    assert np.abs(found - np.bincount(labels) * held.fraction).max() <= 1


@given(st.lists(st.integers(0, 30), min_size=1, max_size=200))
def test_rows_with_one_key_share_a_fold(keys):
    keys = np.array(keys, np.uint64)
    for folds in (
        stratified_folds(np.arange(len(keys)) % 2, 0, keys),
        hashed_folds(keys, 0),
    ):
        assert pd.Series(folds).groupby(keys).nunique().max() == 1


def people(n_rows, jitter):
    """Give six rows for each person, and a target that their features do not tell."""
    rng = np.random.default_rng(0)
    person = rng.permutation(n_rows) // 6
    X = rng.normal(size=(n_rows // 6, 10))[person]
    y = rng.normal(size=n_rows // 6)[person]
    return X + rng.normal(0, jitter, X.shape), y, person


def spread_on_strangers(model):
    return model.predict(np.random.default_rng(1).normal(size=(1000, 10))).std()


@pytest.mark.parametrize("chunks", [None, 300])
def test_copies_of_a_row_are_held_out_together(chunks):
    X, y, _ = people(1200, 0)
    X = X if chunks is None else da.from_array(X, (chunks, 10))
    assert spread_on_strangers(WNNRegressor(random_state=0).fit(X, y)) < 0.25


@pytest.mark.parametrize(
    "stamp", [np.arange(1200), pd.date_range("2024-01-01", periods=1200, freq="s")]
)
def test_a_row_id_or_a_time_of_loading_hides_no_copies(stamp):
    X, y, _ = people(1200, 0)
    strangers = np.random.default_rng(1).normal(size=X.shape)
    known, new = (
        pd.DataFrame(x).add_prefix("x").assign(at=stamp) for x in (X, strangers)
    )
    assert WNNRegressor(random_state=0).fit(known, y).predict(new).std() < 0.25


@pytest.mark.parametrize("chunks", [None, 300])
def test_groups_are_held_out_together(chunks):
    X, y, person = people(1200, 0.01)
    X = X if chunks is None else da.from_array(X, (chunks, 10))
    model = WNNRegressor(random_state=0)
    assert spread_on_strangers(model.fit(X, y, groups=person)) < 0.25
    assert spread_on_strangers(model.fit(X, y)) > 0.5


def test_rows_that_are_equal_by_chance_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    shop = rng.integers(150, size=1200)
    X, y = pd.DataFrame({"shop": pd.Categorical(shop)}), rng.normal(size=150)[shop]
    assert (
        WNNRegressor(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        > 0.9
    )


def test_groups_are_routed():
    X, y, person = people(600, 0.01)
    with sklearn.config_context(enable_metadata_routing=True):
        model = WNNRegressor(random_state=0).set_fit_request(groups=True)
        found = cross_validate(
            model,
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": person},
            return_estimator=True,
        )
    assert max(map(spread_on_strangers, found["estimator"])) < 0.5


@pytest.mark.parametrize("n_members", ["auto", 1])
@pytest.mark.parametrize("n_others", [0, 20])
@pytest.mark.parametrize("chunks", [200, 100])
def test_a_group_of_most_rows_is_not_held_out(n_members, n_others, chunks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = 2 * X[:, 0] + rng.normal(10, 0.1, 200)
    groups = np.arange(200).clip(max=n_others)
    for seed in range(8 if n_members == 1 else 2):
        model = WNNRegressor(n_members=n_members, random_state=seed)
        assert model.fit(da.from_array(X, chunks), y, groups=groups).score(X, y) > 0.98
