"""Dealing rows into shards."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from dask_wnn import WNNRegressor
from dask_wnn._model.rows import Rows
from dask_wnn._parallel.executors import Executor
from dask_wnn._training.shards import (
    SHARD_BYTES,
    count_shards,
    shuffle,
    shuffle_into_shards,
)


class Counting(Executor):
    n_tasks = 0

    def map(self, function, calls):
        self.n_tasks += len(calls)
        return super().map(function, calls)


def dealt(lengths, n_shards, executor=None):
    """Deal blocks, each said to fill a shard, of rows (block, row number)."""
    rows = np.float32([np.repeat(range(len(lengths)), lengths), range(sum(lengths))]).T
    blocks = [Rows(b.copy()) for b in np.split(rows, np.cumsum(lengths)[:-1])]
    shards = shuffle_into_shards(
        executor or Executor(), blocks, [SHARD_BYTES] * len(blocks), n_shards, 0
    )
    return [shard.dense.astype(int) for shard in shards]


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


@pytest.mark.parametrize("n_blocks", [9, 100, 700])
def test_mixing_takes_at_most_four_tasks_a_shard(n_blocks):
    executor = Counting()
    dealt([10] * n_blocks, n_blocks, executor)
    assert executor.n_tasks <= 4 * n_blocks


def test_each_round_over_large_data_has_shards_of_its_own():
    assert count_shards(6e9, 64, 32) == 64 * 32
    assert count_shards(6e6, 64, 32) == 64
    assert 6e12 / count_shards(6e12, 64, 32) <= SHARD_BYTES


def test_a_shuffle_keeps_each_row_with_its_bag_and_its_fold():
    numbers = np.arange(200, dtype=np.float32)[:, None]
    rows = Rows(numbers.repeat(3, 1), csr_array(numbers), np.uint8(numbers[:, 0]))
    rows = shuffle(rows, 5)
    assert_array_equal(np.sort(rows.folds), range(200))
    assert np.mean(rows.folds == range(200)) < 0.1
    assert_array_equal(rows.dense[:, 2], rows.folds)
    assert_array_equal(rows.bag.toarray()[:, 0], rows.folds)


def test_data_too_large_for_this_machine_asks_for_a_client_at_once():
    X = da.zeros((10**10, 100), chunks=(10**8, 100)).map_blocks(
        lambda _: 1 / 0, meta=np.empty((0, 0))
    )
    with pytest.raises(MemoryError, match="start a Client"):
        WNNRegressor().fit(X, X[:, 0])
