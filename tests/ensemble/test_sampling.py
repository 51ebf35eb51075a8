from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier

from dask_wnn._data.split import StratifiedSplit
from dask_wnn._ensemble import defaults


class Recorder(DummyClassifier):
    """Remembers its rows, which the first column numbers."""

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.y_, self.weights_ = X[:, 0].astype(int), y, sample_weight
        return super().fit(X, y)


def numbered(counts, chunks=None):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.arange(len(y), dtype=float)[:, None]
    return (X if chunks is None else da.from_array(X, chunks=chunks)), y


@given(
    st.lists(
        st.lists(st.integers(0, 3), min_size=1, max_size=30), min_size=1, max_size=4
    ),
    st.integers(1, 5),
    st.integers(0, 9),
)
def test_parts_are_even_stratified_and_of_the_stated_sizes(blocks, n_parts, turn):
    split = StratifiedSplit(tuple(map(len, blocks)), n_parts, 0, turn)
    parts = [split.assign(np.array(y), i) for i, y in enumerate(blocks)]
    assert np.ptp(np.bincount(np.concatenate(parts), minlength=n_parts)) <= 1
    for part in range(n_parts):
        assert split.part_sizes(part) == tuple((each == part).sum() for each in parts)
    for y, each in zip(blocks, parts, strict=True):
        counts = np.zeros((n_parts, 4))
        np.add.at(counts, (each, y), 1)
        assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize("chunks", [None, 45])
def test_partition_deals_sorted_rows_into_shuffled_equal_parts(ensemble, chunks):
    X, y = numbered([200, 80, 40], chunks)
    model = ensemble(Recorder(), 4, sampling="partition", threshold=None).fit(X, y)
    parts = [member.rows_ for member in model.estimators_]
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(320))
    for member in model.estimators_:
        assert_allclose(np.bincount(member.y_), [50, 20, 10], atol=bool(chunks))
        assert_array_equal(member.y_, y[member.rows_])
        assert abs(np.corrcoef(member.rows_, np.arange(80))[0, 1]) < 0.4


@pytest.mark.parametrize("chunks", [None, 45])
def test_reorder_gives_everyone_all_rows_in_another_order(ensemble, chunks):
    X, y = numbered([100, 100], chunks)
    weights = np.arange(200.0)
    members = ensemble(Recorder(), threshold=None).fit(X, y, weights).estimators_
    for member in members:
        assert_array_equal(np.sort(member.rows_), np.arange(1, 200))
        assert_array_equal(member.weights_, member.rows_)
    for one, other in combinations(members, 2):
        assert np.mean(one.rows_ == other.rows_) < 0.1


def test_without_a_refit_members_miss_the_same_rows_but_no_rare_class(ensemble):
    model = ensemble(Recorder(), validation_fraction=0.25, refit=False, threshold=None)
    members = model.fit(*numbered([100, 40, 3])).estimators_
    assert len({frozenset(member.rows_) for member in members}) == 1
    assert np.bincount(members[0].y_).tolist() == [75, 30, 3]


@pytest.mark.parametrize("chunks", [None, 170])
@pytest.mark.parametrize("by_groups", [False, True], ids=["copies", "groups"])
def test_copies_and_groups_are_held_out_together(ensemble, chunks, by_groups):
    owners = np.tile(np.arange(200), 3)
    X = np.c_[owners, np.arange(600) if by_groups else np.sin(owners)]
    X = X if chunks is None else da.from_array(X, chunks=chunks)
    model = ensemble(Recorder(), 2, validation_fraction=0.3, refit=False)
    model.fit(X, owners % 2, groups=owners if by_groups else None)
    counts = np.bincount(model.estimators_[0].rows_, minlength=200)
    assert set(counts) == {0, 3}
    assert 40 < np.count_nonzero(counts == 0) < 80


def test_one_group_is_never_held_out_whole(ensemble):
    model = ensemble(Recorder(), validation_fraction=0.99, refit=False)
    model.fit(*numbered([50, 50]), groups=np.zeros(100))
    assert len(model.estimators_[0].rows_) == 100


class TextRecorder(Recorder):
    def fit(self, X, y):
        return super().fit(X.index.to_numpy()[:, None], y)


def test_held_out_targets_reach_networks_only_in_a_refit(ensemble, network):
    """Each id has many rows, so its target statistic shows whose labels count."""
    rng = np.random.default_rng(0)
    ids = rng.integers(40, size=2000)
    X = pd.DataFrame({"id": pd.Categorical(ids), "noise": rng.normal(size=2000)})
    y, groups = ids % 2, ids
    members = [network(), TextRecorder()]
    for refit in False, True:
        model = ensemble(members, threshold=None, validation_fraction=0.5, refit=refit)
        trained, recorder = model.fit(X, y, groups=groups).estimators_
        if not refit:
            held = ~np.isin(np.arange(2000), recorder.rows_)
        assert trained.score(X[~held], y[~held]) > 0.95
        assert (trained.score(X[held], y[held]) > 0.8) == refit


def test_partition_validates_each_member_on_its_own_rows(ensemble, network):
    """Members that do not move differ in validation loss only through their rows."""
    X, y = np.zeros((400, 1)), np.arange(400) % 4 == 0
    weights = np.random.default_rng(0).exponential(size=400)
    member = network(learning_rate_init=1e-12, early_stopping=True, random_state=0)
    for sampling, n_distinct in ("reorder", 1), ("partition", 3):
        model = ensemble([member] * 3, sampling=sampling, validation_fraction=0)
        members = model.fit(X, y, weights).estimators_
        assert len({m.validation_loss_curve_[0] for m in members}) == n_distinct


def test_the_automatic_choices_follow_the_size(ensemble, monkeypatch):
    data = numbered([500, 500])
    assert ensemble(Recorder()).fit(*data).sampling_ == "reorder"
    with monkeypatch.context() as patch:
        patch.setattr(defaults, "PART_ROWS", 300)
        assert ensemble(Recorder(), 3).fit(*data).sampling_ == "partition"
        assert ensemble(Recorder(), 4).fit(*data).sampling_ == "reorder"
    with monkeypatch.context() as patch:
        patch.setattr(defaults, "WHOLE_BYTES", 7999)
        assert ensemble(Recorder()).fit(*data).sampling_ == "partition"
        assert ensemble().fit(*data).sampling_ == "reorder"
    monkeypatch.setattr(defaults, "HELD_ROWS", 10)
    assert len(ensemble(Recorder()).fit(*data).estimators_[0].rows_) == 990


def test_too_few_rows_to_partition_are_refused(ensemble):
    with pytest.raises(ValueError, match="6 rows are too few to partition among 5"):
        ensemble(n_estimators=5, sampling="partition").fit(*numbered([3, 3]))
