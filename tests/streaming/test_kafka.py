"""The Kafka source, against librdkafka's mock cluster."""

import asyncio
import json
import multiprocessing
import signal

import numpy as np
import pytest
from confluent_kafka import Producer
from streamz import Stream

from dask_wnn import WNNRegressor, load
from dask_wnn.streaming import SlidingWindowLearner
from tests.streaming.kafka_life import live


def rows(count):
    return [{"x": float(i), "y": 2.0 * i} for i in range(count)]


def consume(broker, path, n_messages, decode=json.loads):
    source, seen = Stream.wnn_from_kafka("rows", broker.settings), []
    learner = SlidingWindowLearner(WNNRegressor((2,)), checkpoint=path)
    source.map(decode).wnn_learn(learner, "y", batch_size=8)
    source.sink(lambda x: seen.append(x) or len(seen) < n_messages or source.stop())
    source.start()
    source.join()


def test_transactions_and_null_values_do_not_stall_it(broker, tmp_path):
    settings = {"bootstrap.servers": broker.address, "transactional.id": "writer"}
    producer = Producer(settings | {"log_level": 0})
    producer.init_transactions(30)
    for _ in range(2):
        producer.begin_transaction()
        for value in [None, *map(json.dumps, rows(5))]:
            producer.produce("rows", value, partition=0)
        producer.commit_transaction(30)
    consume(broker, tmp_path / "l", 10)
    assert load(tmp_path / "l").n_rows_ == 10
    assert broker.committed() >= 12


def test_a_failure_in_a_users_node_stops_it_at_that_message(broker, tmp_path):
    broker.produce([*rows(11), b"", *rows(5)])
    with pytest.raises(json.JSONDecodeError):
        consume(broker, tmp_path / "l", 99)
    assert (load(tmp_path / "l").n_rows_, broker.committed()) == (11, 11)


def pipe(broker, path, build):
    source = Stream.wnn_from_kafka("rows", broker.settings, idle=1.0)
    learner = SlidingWindowLearner(WNNRegressor((2,)), checkpoint=path)
    build(source.map(json.loads)).wnn_learn(learner, "y", batch_size=8)
    source.start()
    source.join()


def fail_at_ten(row):
    return row | {"x": 1 / (row["x"] - 10)}


async def fail_later(row):
    return fail_at_ten(row)


@pytest.mark.parametrize(
    "build",
    [
        lambda stream: stream.buffer(2).map(fail_at_ten),
        lambda stream: stream.buffer(99).map(fail_at_ten),
        lambda stream: stream.map_async(fail_later),
    ],
    ids=["full buffer", "roomy buffer", "map_async"],
)
def test_a_failure_behind_a_queue_stops_it_too(broker, tmp_path, build):
    broker.produce(rows(30))
    with pytest.raises(ZeroDivisionError):
        pipe(broker, tmp_path / "l", build)
    assert broker.committed() == 10 <= load(tmp_path / "l").n_rows_


@pytest.mark.parametrize(
    "build",
    [
        lambda stream: stream.partition_unique(7, key="x"),
        lambda stream: stream.timed_window_unique(60, key="x", keep="last"),
    ],
    ids=["partition", "timed"],
)
def test_windows_of_unique_elements_do_not_stall_commits(broker, tmp_path, build):
    broker.produce([*rows(3), *rows(20)])
    pipe(broker, tmp_path / "l", build)
    assert (load(tmp_path / "l").n_rows_, broker.committed()) == (20, 23)


def test_it_waits_for_the_nodes_below_and_stops_when_idle(broker):
    broker.produce(rows(20))

    async def main():
        source = Stream.wnn_from_kafka("rows", broker.settings, 1.0, asynchronous=True)
        seen, has_come, gate = [], asyncio.Event(), asyncio.Event()

        async def take(message):
            seen.append(message)
            has_come.set()
            await gate.wait()

        source.sink(take)
        source.start()
        await asyncio.wait_for(has_come.wait(), 60)
        assert (await asyncio.to_thread(broker.committed), len(seen)) == (0, 1)
        gate.set()
        await source.join()
        return seen

    assert [*map(json.loads, asyncio.run(main()))] == rows(20)
    assert broker.committed() == 20


def test_settings_are_checked_at_once():
    with pytest.raises(ValueError, match=r"group\.id"):
        Stream.wnn_from_kafka("rows", {"bootstrap.servers": "127.0.0.1:1"})


def test_through_kills_outages_and_bad_records_nothing_committed_is_lost(
    broker, tmp_path
):
    rng, logs, bad = np.random.default_rng(0), [[], [], []], set()
    for serial, chance in enumerate(rng.random(480)):
        message = {"serial": serial, "y": None if chance < 0.02 else chance}
        bad |= {serial} if chance < 0.04 else set()
        partition = int(rng.integers(3))
        broker.produce(
            [f"{serial} {{" if 0.02 <= chance < 0.04 else message], partition
        )
        logs[partition].append(serial)
    wanted = {serial for serial in range(480) if serial % 10 != 9}
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["dask_wnn.streaming"])
    path, letters, n_committed = tmp_path / "learner.wnn", tmp_path / "letters", []
    letters.touch()

    for seed, n_syncs in enumerate([*rng.integers(8, 24, 3).tolist(), None]):
        offsets = [*map(broker.committed, range(3))]
        unread = [s for log, at in zip(logs, offsets, strict=True) for s in log[at:]]
        arguments = broker.settings, tmp_path, seed, n_syncs, unread
        process = context.Process(target=live, args=arguments, daemon=True)
        process.start()
        process.join(120)
        assert process.exitcode == (-signal.SIGKILL if n_syncs else 0)

        committed = {
            s for i, log in enumerate(logs) for s in log[: broker.committed(i)]
        }
        saved = load(path)._fit.window.rows.X.numbers[:, 0] if path.exists() else []
        dead = {*map(int, letters.read_text().split())}
        assert committed & wanted <= {*saved} | dead
        n_committed.append(len(committed))
    assert 0 < n_committed[-2] < n_committed[-1] == 480
    assert ({*saved}, dead) == (wanted - bad, wanted & bad)
    assert {file.name for file in tmp_path.iterdir()} == {"learner.wnn", "letters"}
