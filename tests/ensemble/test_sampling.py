from itertools import combinations

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier

from dask_wnn._data.dataset import Dataset
from dask_wnn._ensemble import fitting as training
from dask_wnn._ensemble.sampling import StratifiedSplit, count_labels
from dask_wnn._parallel.executors import DaskExecutor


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
    st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=60),
    st.integers(7, 40),
    st.integers(1, 5),
    st.sampled_from([0, 0.1, 0.29, 0.5, 0.9]),
)
def test_parts_are_disjoint_stratified_and_of_the_stated_sizes(
    rows, chunks, n_parts, fraction
):
    y, used = np.array([*rows, (0, 1)]).T
    X = da.from_array(np.arange(len(y))[:, None], chunks=chunks)

    def read(share):
        blocks = executor.compute(share.map(lambda block: block.X[:, 0], lambda i: ()))
        assert share.sizes == tuple(map(len, blocks))
        return np.concatenate(blocks)

    with dask.config.set(scheduler="synchronous"), DaskExecutor() as executor:
        data = Dataset(executor, X, y, used)
        allotment = StratifiedSplit(data, count_labels(data), n_parts, fraction, seed=0)
        held = read(allotment.held())
        parts = [read(allotment.part(i)) for i in range(n_parts)]
        wholes = [read(allotment.part(i, with_held=True)) for i in range(n_parts)]
    for pieces in [held, *parts], wholes:
        assert_array_equal(np.sort(np.concatenate(pieces)), np.flatnonzero(used))
    expected = np.floor(np.bincount(y, used, 4) * fraction)
    assert_array_equal(np.bincount(y[held], minlength=4), expected)
    assert np.ptp([len(part) for part in parts]) <= 1
    for pieces in parts, wholes:
        counts = [np.bincount(y[piece], minlength=4) for piece in pieces]
        assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize("chunks", [None, 45])
def test_partition_deals_sorted_rows_into_shuffled_equal_parts(ensemble, chunks):
    X, y = numbered([200, 80, 40], chunks)
    model = ensemble(Recorder(), 4, sampling="partition", threshold=None).fit(X, y)
    parts = [member.rows_ for member in model.estimators_]
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(320))
    for member in model.estimators_:
        assert np.bincount(member.y_).tolist() == [50, 20, 10]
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


def test_the_automatic_choices_follow_the_size(ensemble, monkeypatch):
    data = numbered([500, 500])
    assert ensemble(Recorder()).fit(*data).sampling_ == "reorder"
    with monkeypatch.context() as patch:
        patch.setattr(training, "PART_ROWS", 300)
        assert ensemble(Recorder(), 3).fit(*data).sampling_ == "partition"
        assert ensemble(Recorder(), 4).fit(*data).sampling_ == "reorder"
    with monkeypatch.context() as patch:
        patch.setattr(training, "WHOLE_BYTES", 7999)
        assert ensemble(Recorder()).fit(*data).sampling_ == "partition"
        assert ensemble().fit(*data).sampling_ == "reorder"
    monkeypatch.setattr(training, "HELD_ROWS", 10)
    assert len(ensemble(Recorder()).fit(*data).estimators_[0].rows_) == 990


def test_too_few_rows_to_partition_are_refused(ensemble):
    with pytest.raises(ValueError, match="6 rows are too few to partition among 5"):
        ensemble(n_estimators=5, sampling="partition").fit(*numbered([3, 3]))
