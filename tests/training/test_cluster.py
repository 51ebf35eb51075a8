"""The same model on every scheduler, whatever happens to the workers."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from numpy.testing import assert_array_equal

import dask_wnn
from dask_wnn import WNNRegressor
from dask_wnn._data import dataset
from dask_wnn._training import shards
from tests.conftest import AfterEachPass


def network(**parameters):
    parameters = {"max_iter": 3, "n_replicas": 4, "random_state": 0} | parameters
    return WNNRegressor((12, 7), **parameters)


def outcome(X, y, *callbacks, **parameters):
    model = network(**parameters).set_callbacks(*callbacks).fit(X, y)
    return [*model.predict(np.eye(4)), *model.loss_curve_]


def serial_outcome(X, y, **parameters):
    with dask.config.set(scheduler="synchronous"):
        return outcome(X, y, **parameters)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_replicas": 1},
        {"n_replicas": 11, "dropout": 0.1, "max_iter": 1},
        {"early_stopping": True},
        {"n_replicas": "partitions", "mix_partitions": False, "averaging": "plain"},
    ],
    ids=["alone", "tree", "validated", "paper"],
)
def test_every_scheduler_gives_the_same_model(lazy, client, small_shards, parameters):
    expected = serial_outcome(*lazy, **parameters)
    assert_array_equal(outcome(*lazy, **parameters), expected)
    with dask.config.set(scheduler="threads"):
        assert_array_equal(outcome(*lazy, **parameters), expected)
        assert outcome(*lazy, random_state=1, **parameters) != expected


@pytest.mark.parametrize("n_replicas", [1, 5])
def test_workers_short_of_memory_give_the_same_model(
    lazy, client, small_shards, monkeypatch, n_replicas
):
    monkeypatch.setattr(shards, "MEMORY_SHARE", 0)  # A task may hold one shard.
    parameters = {"n_replicas": n_replicas, "early_stopping": True, "max_iter": 2}
    assert_array_equal(
        outcome(*lazy, **parameters), serial_outcome(*lazy, **parameters)
    )


def test_large_tables_give_the_same_model_on_a_cluster(client):
    codes = np.arange(4000) % 1000
    X, y = pd.DataFrame({"id": pd.Categorical(codes)}), np.sin(codes)

    def predictions():
        return network(early_stopping=True).fit(dd.from_pandas(X, 2), y).predict(X)

    with dask.config.set(scheduler="synchronous"):
        expected = predictions()
    assert_array_equal(predictions(), expected)


def test_members_give_the_same_blend_on_a_cluster(lazy, client):
    parameters = {"n_members": 3, "n_replicas": 2}
    assert_array_equal(
        outcome(*lazy, **parameters), serial_outcome(*lazy, **parameters)
    )


class Counter(SchedulerPlugin):
    count = 0

    def transition(self, key, start, finish, *args, **kwargs):
        self.count += finish == "memory" and key[0].startswith("train_share")


def test_a_round_takes_one_task_a_worker(lazy, client, cluster):
    counter = Counter()
    cluster.scheduler.add_plugin(counter, name="counter")
    try:
        network(n_replicas=24, averaging="plain", early_stopping=False).fit(*lazy)
    finally:
        cluster.scheduler.remove_plugin("counter")
    assert counter.count == 3 * 2  # Plain averaging has one round a pass.


def test_a_worker_with_another_version_is_named(lazy, client, monkeypatch):
    model = network().fit(*(part.compute() for part in lazy))
    monkeypatch.setattr(dask_wnn, "__version__", "99")
    for call in lambda: model.fit(*lazy), lambda: model.predict(lazy[0]):
        with pytest.raises(RuntimeError, match=r"worker tcp:.* has version 99"):
            call()


def test_a_worker_without_the_package_is_named(lazy, client):
    def hide(dask_worker):
        dask_worker.package, sys.modules["dask_wnn"] = sys.modules.get("dask_wnn"), None

    def restore(dask_worker):
        del sys.modules["dask_wnn"]
        if dask_worker.package is not None:
            sys.modules["dask_wnn"] = dask_worker.package

    client.run(hide)
    try:
        with pytest.raises(RuntimeError, match=r"worker tcp:.* cannot import dask_wnn"):
            network().fit(*lazy)
    finally:
        client.run(restore)


def test_pieces_of_data_in_memory_give_one_model_on_any_threads(waves, monkeypatch):
    monkeypatch.setattr(dataset, "_PIECE_CELLS", 2000)
    for weights in None, np.arange(2400) % 3:
        one, three = (network(n_jobs=n).fit(*waves, weights) for n in (1, 3))
        assert_array_equal(one.predict(waves[0]), three.predict(waves[0]))


def test_numpy_on_any_threads_equals_one_chunk(waves, scheduler, small_shards):
    expected = outcome(*(da.from_array(part, -1) for part in waves))
    for n_jobs in 1, 2, 5:
        assert_array_equal(outcome(*waves, n_jobs=n_jobs), expected)


def test_two_fits_at_once_keep_apart(lazy, client):
    X, y = lazy
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(outcome, [X] * 3, [y, y, -y]))
    assert_array_equal(found, [serial_outcome(X, target) for target in (y, y, -y)])


def test_the_source_is_read_twice_however_many_passes(waves, scheduler, tmp_path):
    def read(block):
        with open(tmp_path / "readings", "a") as file:
            file.write("x")
        return block

    table = da.from_array(np.column_stack(waves), (800, 5))
    table = table.map_blocks(read, meta=np.empty((0, 0)))
    network(max_iter=6, early_stopping=True).fit(table[:, :4], table[:, 4])
    assert (tmp_path / "readings").read_text() == "xx" * 3


@pytest.mark.parametrize("failure", ["interrupt", "divergence"])
def test_a_failed_fit_stops_and_leaves_nothing_behind(failure, lazy, client, cluster):
    def interrupt():
        wait_until(lambda: any("train_share" in k[0] for k in [*scheduler.tasks]))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    scheduler, model = cluster.scheduler, network(max_iter=100_000)
    wait_until(lambda: not scheduler.tasks)
    if failure == "interrupt":
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Jobs may ignore it.
        threading.Thread(target=interrupt).start()
    else:
        model.set_params(learning_rate_init=1e30)
    with pytest.raises((KeyboardInterrupt, ValueError)) as caught:
        model.fit(*lazy)
    wait_until(lambda: not scheduler.tasks)  # Though we still hold the traceback.
    assert (caught.type is KeyboardInterrupt) == (failure == "interrupt")
    assert not hasattr(model, "n_iter_")


class Assassin(SchedulerPlugin):
    """Kills the worker that is given the ``count``-th task of some name."""

    def __init__(self, scheduler, processes, task, count):
        self.scheduler, self.processes = scheduler, processes
        self.task, self.count = task, count

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "processing" and key[0].startswith(self.task):
            self.count -= 1
            if self.count == 0:
                worker = self.scheduler.tasks[key].processing_on
                os.kill(self.processes[worker.address], signal.SIGKILL)


def test_workers_killed_added_and_retired_do_not_change_the_model(lazy, small_shards):
    def kill_during(task, count):
        client.wait_for_workers(2)
        assassin = Assassin(cluster.scheduler, client.run(os.getpid), task, count)
        cluster.scheduler.add_plugin(assassin, name=task)
        assert_array_equal(outcome(*lazy), expected)
        assert assassin.count <= 0
        wait_until(lambda: {*client.nthreads()} - {*assassin.processes})

    def add_then_retire(number):
        if number == 0:
            cluster.scale(3)
            client.wait_for_workers(3)
        if number == 1:
            holdings = client.has_what()
            busiest = max(holdings, key=lambda worker: len(holdings[worker]))
            assert busiest in client.retire_workers([busiest])

    expected = serial_outcome(*lazy)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        kill_during("mix", 15)
        kill_during("train_share", 40)
        client.wait_for_workers(2)
        callback = AfterEachPass(add_then_retire)
        assert_array_equal(outcome(*lazy, callback), expected)
