import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from dask_wnn import ReorderingEnsembleClassifier, SlidingWindowLearner


@pytest.fixture(scope="module")
def stream(blobs):
    order = np.random.default_rng(0).permutation(600)
    return blobs[0][order], blobs[1][order]


def batches(X, y, size):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]


def test_partial_fit_exists_only_if_all_members_have_it(ensemble, network):
    assert hasattr(ReorderingEnsembleClassifier(), "partial_fit")
    assert hasattr(ensemble([network(), GaussianNB()]), "partial_fit")
    assert not hasattr(ensemble([network(), LogisticRegression()]), "partial_fit")


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_stream_is_learned(ensemble, network, stream, sampling, lazy):
    model = ensemble([network(), GaussianNB(), network()], sampling=sampling)
    for X, y in batches(*stream, 150):
        model.partial_fit(da.from_array(X, chunks=80) if lazy else X, y)
    assert all(member.score(*stream) > 0.9 for member in model.estimators_)
    opinions = [member.predict_proba(stream[0]) for member in model.estimators_]
    assert_allclose(model.predict_proba(stream[0]), np.mean(opinions, 0), atol=1e-12)
    n_seen = model.estimators_[1].class_count_.sum()
    assert n_seen == (600 if sampling == "reorder" else 200)


def test_single_rows_are_dealt_to_the_members_in_turn(ensemble, stream):
    model = ensemble(GaussianNB(), sampling="partition")
    for X, y in batches(stream[0][:31], stream[1][:31], 1):
        model.partial_fit(X, y, classes=[0, 1, 2])
    assert [member.class_count_.sum() for member in model.estimators_] == [11] * 3


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_networks_grow_from_one_row_to_new_classes(ensemble, blobs, stream, sampling):
    model = ensemble(sampling=sampling)
    for row in 599, 598, 597, 0:
        model.partial_fit(blobs[0][[row]], blobs[1][[row]])
        assert_allclose(model.predict_proba(blobs[0]).sum(axis=1), 1)
    assert model.classes_.tolist() == [0, 2]
    for batch in batches(*stream, 60) * 2:
        model.partial_fit(*batch)
    assert model.score(*blobs) > 0.9


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_members_learn_a_column_that_appears_later(ensemble, sampling):
    values = np.random.default_rng(0).normal(size=(1500, 2))
    records, y = [{"old": a, "new": b} for a, b in values], values[:, 1] > 0
    model = ensemble(sampling=sampling)
    model.partial_fit([{"old": a} for a in values[:30, 0]], y[:30])
    model.partial_fit(records[:1], y[:1])  # In a partition, only one member sees it.
    assert model.columns_.index.tolist() == ["old", "new"]
    assert model.predict_proba(records).shape == (1500, 2)
    for batch in batches(records, y, 100):
        model.partial_fit(*batch)
    assert model.score(records, y) > 0.9


def test_after_a_fit_the_kept_members_carry_on(ensemble, stream):
    X, y = stream
    model = ensemble(n_estimators=4, threshold=0).fit(X, y)
    selected = model.selected_
    for _ in range(4):
        model.partial_fit(X, (y + 1) % 3)
    assert_array_equal(model.selected_, selected)
    assert len(model.estimators_) == 1
    assert model.score(X, (y + 1) % 3) > 0.9


def test_a_refused_batch_changes_no_member(ensemble, network, stream):
    X, y = stream
    model = ensemble([GaussianNB(), network()]).partial_fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=r"label 3 .* all classes at the start"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="diverged"):
        wild = ensemble([GaussianNB(), network(learning_rate_init=1e30)])
        wild.partial_fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, y)
    assert not hasattr(wild, "classes_")
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("member", [None, GaussianNB()])
def test_a_sliding_window_can_hold_an_ensemble(ensemble, stream, member):
    learner = SlidingWindowLearner(ensemble(member), window=3, classes=[0, 1, 2])
    X, y = pd.DataFrame(stream[0]).add_prefix("x"), stream[1]
    results = [learner.update(*batch) for batch in batches(X, y, 100)]
    assert np.mean(results[-1].predictions == y[-100:]) > 0.9
