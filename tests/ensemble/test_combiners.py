import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from dask_wnn._ensemble.combining import COMBINERS, combine

OPINIONS = np.array([[[0.5, 0.4, 0.1]], [[0.6, 0.2, 0.2]], [[0.1, 0.8, 0.1]]])


@pytest.mark.parametrize(
    ("name", "support"),
    [
        ("mean", [1.2, 1.4, 0.4]),
        ("median", [0.5, 0.4, 0.1]),
        ("max", [0.6, 0.8, 0.2]),
        ("min", [0.1, 0.2, 0.1]),
        ("product", np.cbrt([0.03, 0.064, 0.002])),
        ("vote", [2, 1, 0]),
        ("weighted", [0.3, 0.6, 0.1]),
    ],
)
def test_combiners_give_the_values_worked_by_hand(name, support):
    combined = combine(name, OPINIONS, np.array([0.5, 0, 0.5]))
    assert_allclose(combined[0], np.divide(support, np.sum(support)), atol=1e-8)


def test_a_tied_vote_goes_to_the_higher_mean():
    assert combine("vote", OPINIONS[1:], np.ones(2)).argmax() == 1


@given(
    arrays(
        float,
        array_shapes(min_dims=3, max_dims=3, max_side=5),
        elements=st.sampled_from([0, 0, 1e-300, 0.1, 1]),
    )
)
def test_any_opinions_give_valid_probabilities(support):
    support[..., 0] += support.sum(axis=-1) == 0
    opinions = support / support.sum(axis=-1, keepdims=True)
    for name in COMBINERS:
        combined = combine(name, opinions, np.full(len(opinions), 1 / len(opinions)))
        assert (combined > 0).all()
        assert_allclose(combined.sum(axis=-1), 1)


def test_the_combiner_can_change_without_training_again(ensemble, blobs):
    X, y = blobs
    model = ensemble(threshold=None).fit(X, y)
    opinions = np.array([member.predict_proba(X) for member in model.estimators_])
    assert_allclose(model.predict_proba(X), opinions.mean(axis=0), atol=1e-12)
    weighted = np.average(opinions, axis=0, weights=model.weights_)
    model.set_params(combiner="weighted")
    assert_allclose(model.predict_proba(X), weighted, atol=1e-12)
    for name in COMBINERS:
        afresh = ensemble(threshold=None, combiner=name).fit(X, y)
        model.set_params(combiner=name)
        assert_array_equal(model.predict_proba(X), afresh.predict_proba(X))
    with pytest.raises(ValueError, match="'combiner' parameter"):
        model.set_params(combiner="mode").predict(X)


@pytest.mark.parametrize("member", [LogisticRegression(), DecisionTreeClassifier()])
def test_a_class_that_members_never_saw_keeps_its_column(ensemble, blobs, member):
    X, y = blobs[0].copy(), np.array(["a", "c", "d"])[blobs[1]]
    X[0], y[0] = 30, "b"
    model = ensemble(member, 4, sampling="partition", threshold=None).fit(X, y)
    knowing = [each for each in model.estimators_ if "b" in each.classes_]
    assert len(knowing) == 1
    assert model.classes_.tolist() == ["a", "b", "c", "d"]
    assert_allclose(
        model.predict_proba(X)[:, 1], knowing[0].predict_proba(X)[:, 1] / 4, atol=1e-12
    )
    for name in COMBINERS:
        chances = model.set_params(combiner=name).predict_proba(X)
        assert_allclose(chances.sum(axis=1), 1)
        assert_allclose(model.predict_log_proba(X), np.log(chances))
        assert_array_equal(model.predict(X), model.classes_[chances.argmax(axis=1)])
        assert model.score(X, y) > 0.85


def test_a_member_that_saw_one_class_always_answers_it(ensemble, blobs):
    X, y = blobs[0], np.arange(600) < 2
    model = ensemble(LogisticRegression(), 4, sampling="partition", threshold=None)
    members = model.fit(X, y).estimators_
    assert sorted(len(member.classes_) for member in members) == [1, 1, 2, 2]
    total = sum(m.predict_proba(X)[:, 1] for m in members if len(m.classes_) == 2)
    assert_allclose(model.predict_proba(X)[:, 1], total / 4, atol=1e-12)
