"""Dealing rows into shards, and holding some out."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from dask_wnn import WNNClassifier, WNNRegressor
from dask_wnn._parallel.executors import Executor
from dask_wnn._training import fitting
from dask_wnn._training.shards import SHARD_BYTES, Shard, shuffle_into_shards


class Counting(Executor):
    n_tasks = 0

    def map(self, function, calls):
        self.n_tasks += len(calls)
        return super().map(function, calls)


def dealt(lengths, n_shards, executor=None):
    """Deal blocks, each said to fill a shard, of rows (block, row number)."""
    rows = np.float32([np.repeat(range(len(lengths)), lengths), range(sum(lengths))]).T
    blocks = [Shard(b.copy(), b[:0]) for b in np.split(rows, np.cumsum(lengths)[:-1])]
    shards = shuffle_into_shards(
        executor or Executor(), blocks, [SHARD_BYTES] * len(blocks), n_shards, 0
    )
    return [shard.train.astype(int) for shard in shards]


@given(st.lists(st.integers(1, 300), min_size=1, max_size=50), st.integers(1, 40))
def test_each_row_goes_to_exactly_one_shard(lengths, n_shards):
    shards = dealt(lengths, n_shards)
    assert len(shards) == n_shards
    assert_array_equal(np.sort(np.concatenate(shards)[:, 1]), range(sum(lengths)))


@pytest.mark.parametrize("n_blocks", [3, 40])
def test_every_shard_has_its_share_of_every_block(n_blocks):
    for shard in dealt([20 * 200] * n_blocks, 20):
        assert len(shard) == pytest.approx(200 * n_blocks, rel=0.02)
        assert np.bincount(shard[:, 0]) == pytest.approx([200] * n_blocks, rel=0.35)


def test_ten_times_the_blocks_take_far_less_than_a_hundred_times_the_tasks():
    few, many = Counting(), Counting()
    dealt([10] * 100, 100, few)
    dealt([10] * 1000, 1000, many)
    assert many.n_tasks < 20 * few.n_tasks


def test_validation_rows_are_stratified_spread_and_not_trained_on(
    monkeypatch, small_shards
):
    def spy(executor, jobs, runs, held):
        seen.extend(executor.compute(each) for each in (jobs[0].shards, held))
        return run_passes(executor, jobs, runs, held)

    seen, run_passes = [], fitting.run_passes
    monkeypatch.setattr(fitting, "run_passes", spy)
    numbers, y = np.arange(2000), np.repeat([0, 1, 2], [1500, 400, 100])
    model = WNNClassifier((2,), scaling=None, max_iter=1, early_stopping=True)
    model.fit(da.from_array(numbers[:, None] / 2048, 250), y)

    trained = np.concatenate([shard.train[:, 0] for shard in seen[0]]) * 2048
    held = np.concatenate([shard.held[:, 0] for shard in seen[1]]) * 2048
    assert_array_equal(np.sort([*trained, *held]), numbers)
    assert np.bincount(y[held.astype(int)]) == pytest.approx([150, 40, 10], abs=1)
    assert np.bincount(held.astype(int) // 250).tolist() == [25] * 8


def test_data_too_large_for_this_machine_asks_for_a_client_at_once():
    X = da.zeros((10**10, 100), chunks=(10**8, 100)).map_blocks(
        lambda _: 1 / 0, meta=np.empty((0, 0))
    )
    with pytest.raises(MemoryError, match="start a Client"):
        WNNRegressor().fit(X, X[:, 0])
