import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from dask_wnn._ensemble.selection import (
    correlate,
    eliminate,
    learn_weights,
    plural_correlations,
)


class Column(ClassifierMixin, BaseEstimator):
    """Reads its answer from a column of X, so that a test can set its errors."""

    def __init__(self, position=0):
        self.position = position

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.position], X[:, self.position]])


def answers(n_rows, n_columns, seed=0):
    """Columns of probabilities, each wrong on its own tenth of the rows."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    return (y[:, None] ^ (rng.random((n_rows, n_columns)) < 0.1)).astype(float), y


def columns(*positions):
    return [Column(position) for position in positions]


def test_two_members_score_their_squared_correlation():
    assert_allclose(plural_correlations(np.array([[1, 0.6], [0.6, 1]])), 0.36, 1e-5)


def test_ten_members_correlated_at_nine_tenths_score_the_closed_form():
    correlations = 0.9 + 0.1 * np.eye(10)
    assert_allclose(plural_correlations(correlations), 9 * 0.81 / 8.2, 1e-5)


@given(st.integers(2, 6), st.integers(0, 100))
def test_plural_correlation_is_the_share_that_a_regression_explains(n_members, seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(60, n_members)) + rng.normal(size=(60, 1))
    residual = np.linalg.lstsq(errors[:, 1:], errors[:, 0])[1][0]
    found = plural_correlations(correlate(errors.T @ errors))[0]
    assert found == pytest.approx(1 - residual / (errors[:, 0] ** 2).sum(), abs=1e-5)


def test_a_singular_matrix_loses_one_member_only():
    errors = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1.0]])  # 2 is 0 plus 1.
    stages, levels = eliminate(errors.T @ errors)
    assert_array_equal(stages[1], [True, True, False, True])
    assert_allclose(levels, [1, 0, 0, 0], atol=1e-5)


def test_of_three_copies_and_two_independent_members_two_copies_go(ensemble):
    X, y = answers(4000, 3)
    model = ensemble(columns(0, 0, 0, 1, 2), threshold=0.9).fit(X, y)
    assert_array_equal(model.selected_, [True, False, False, True, True])
    assert [member.position for member in model.estimators_] == [0, 1, 2]
    assert_allclose(model.plural_correlations_, [1, 1, 1, 0, 0], atol=0.06)
    assert_allclose(model.predict_proba(X)[:, 1], X.mean(axis=1), atol=1e-12)


def test_the_automatic_threshold_drops_copies_and_keeps_the_useful(ensemble):
    X, y = answers(20_000, 3)
    model = ensemble(columns(0, 0, 0, 1, 2)).fit(X, y)
    assert_array_equal(model.selected_, [True, False, False, True, True])
    again = ensemble(columns(0, 0, 0, 1, 2), threshold=model.threshold_).fit(X, y)
    assert_array_equal(again.selected_, model.selected_)
    assert ensemble(columns(0, 1, 2)).fit(X, y).selected_.all()
    assert ensemble(columns(0, 0, 0)).fit(X, y).selected_.sum() == 1


def test_the_automatic_threshold_does_not_trust_a_few_rows(ensemble):
    for seed in range(10):
        X, y = answers(100, 5, seed)
        assert ensemble(columns(*range(5))).fit(X, y).selected_.all()


def test_members_without_errors_are_copies_of_each_other(ensemble):
    X, y = answers(1000, 3)
    X[:, :2] = y[:, None]
    model = ensemble(columns(0, 1, 2), threshold=0.9).fit(X, y)
    assert_array_equal(model.error_correlations_, [[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    assert_array_equal(model.selected_, [True, False, True])
    perfect = ensemble(columns(0, 1), threshold=0.9, combiner="weighted").fit(X, y)
    assert perfect.selected_.sum() == 1
    assert perfect.score(X, y) == 1


@pytest.mark.parametrize("threshold", ["auto", 0, 1, None])
def test_one_member_is_always_kept(ensemble, threshold):
    model = ensemble(columns(0), threshold=threshold).fit(*answers(500, 1))
    assert model.selected_.tolist() == [True]
    assert model.plural_correlations_.tolist() == [0]
    assert model.weights_.tolist() == [1]


def test_thresholds_of_zero_and_none_keep_one_and_all(ensemble):
    X, y = answers(2000, 2)
    assert ensemble(columns(0, 0, 1), threshold=0).fit(X, y).selected_.sum() == 1
    assert ensemble(columns(0, 0, 1), threshold=None).fit(X, y).selected_.all()


@pytest.mark.parametrize("chunks", [None, 70])
def test_correlations_are_those_of_the_validation_errors(ensemble, blobs, chunks):
    X, y = blobs
    members = [LogisticRegression(), DecisionTreeClassifier(max_depth=2)]
    X_val = X[1::2] if chunks is None else da.from_array(X[1::2], chunks=chunks)
    model = ensemble([*members, DummyClassifier()], threshold=None)
    model.fit(X[::2], y[::2], X_val=X_val, y_val=y[1::2])
    errors = [np.eye(3)[y[1::2]] - m.predict_proba(X[1::2]) for m in model.estimators_]
    assert_allclose(model.error_correlations_, np.corrcoef(np.reshape(errors, (3, -1))))
    assert model.weights_[0] > 0.5 > 0.1 > model.weights_[2]


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_sample_weights_decide_which_member_counts(ensemble, unit):
    X, y = answers(10_000, 2)
    weights = np.where(X[:, 0] != y, 1e-3, 1.0) * unit
    assert ensemble(columns(0, 1)).fit(X, y, weights).weights_[0] > 0.85


@given(st.integers(1, 6), st.integers(0, 100))
def test_learned_weights_match_a_general_optimiser(n_members, seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(30, n_members)) + rng.normal(size=(30, 1)) * 2
    covariances = np.cov(errors.T).reshape(n_members, n_members)
    best = minimize(
        lambda w: w @ covariances @ w,
        np.full(n_members, 1 / n_members),
        bounds=[(0, 1)] * n_members,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(learn_weights(covariances, np.inf), best.x, atol=1e-3)


def test_without_held_out_rows_all_are_kept_or_the_wish_is_refused(ensemble, blobs):
    model = ensemble(validation_fraction=0).fit(*blobs)
    assert model.selected_.all()
    assert np.isnan(model.plural_correlations_).all()
    for wish in {"threshold": 0.9}, {"combiner": "weighted"}:
        with pytest.raises(ValueError, match="needs held-out rows"):
            ensemble(validation_fraction=0, **wish).fit(*blobs)
