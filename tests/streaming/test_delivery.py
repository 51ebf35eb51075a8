"""No element is acknowledged before it is in the checkpoint or has been set aside."""

import asyncio

import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor
from streamz import Stream

from dask_wnn import WNNRegressor, load, save
from dask_wnn._training.divergence import DivergenceError
from dask_wnn.streaming import SlidingWindowLearner


@pytest.fixture
def path(tmp_path):
    return tmp_path / "disk" / "learner.wnn"


def start(path, **options):
    return SlidingWindowLearner(WNNRegressor((2,)), checkpoint=path, **options)


def n_saved(path):
    return load(path).n_rows_ if path.exists() else 0


def rows(first, stop):
    return [{"x": float(i), "y": 2.0 * i} for i in range(first, stop)]


def test_an_outage_holds_acknowledgements_back_and_loses_nothing(path, watch, caplog):
    source, released = Stream(), []
    node = source.wnn_learn(start(path, checkpoint_every=2), "y")

    def send(first, stop):
        for i in range(first, stop):
            source.emit(rows(i, i + 1), metadata=watch(released.append, i))

    send(0, 3)
    away = path.parent.rename(path.parent.with_name("away"))
    send(3, 9)
    assert released == [0, 1] and "no such folder" in caplog.text
    with pytest.raises(FileNotFoundError):
        node.flush()
    away.rename(path.parent)
    send(9, 10)
    assert released == list(range(10))
    assert (n_saved(path), node.n_rejected) == (10, 0)


def test_on_a_loop_the_write_is_retried_with_no_further_batch(path, watch, monkeypatch):
    monkeypatch.setattr("dask_wnn._stream.worker.RETRY_SECONDS", 0.01)

    async def main():
        source, released = Stream(asynchronous=True), asyncio.Event()
        source.wnn_learn(start(path, checkpoint_every=1), "y")
        path.parent.rmdir()
        await source.emit(rows(0, 5), metadata=watch(released.set))
        assert not released.is_set()
        path.parent.mkdir()
        await asyncio.wait_for(released.wait(), 60)

    asyncio.run(main())
    assert n_saved(path) == 5


def test_a_failing_on_error_is_called_again_until_it_takes_the_batch(path, watch):
    source, released, letters, is_full = Stream(), [], [], [True]

    def on_error(batch, error):
        if is_full:
            raise OSError("No space left on device")
        letters.append(batch)

    node = source.wnn_learn(start(path, checkpoint_every=1), "y", on_error=on_error)
    for i, element in enumerate([rows(0, 2), b"one", rows(2, 4), b"two"]):
        source.emit(element, metadata=watch(released.append, i))
    with pytest.raises(OSError, match="No space"):
        node.flush()
    assert (released, n_saved(path)) == ([0], 4)
    is_full.clear()
    node.close()
    assert (released, letters) == ([0, 1, 2, 3], [b"one", b"two"])


@pytest.mark.parametrize("looped", [False, True])
@pytest.mark.parametrize("failure", [MemoryError, OSError, DivergenceError])
def test_a_failure_that_is_not_the_datas_stops_the_node(watch, failure, looped):
    class Fragile(SGDRegressor):
        def partial_fit(self, X, y):
            if y[-1] == 4:
                raise failure("gone")
            super().partial_fit(X, y)

    source, released, raised = Stream(), [], 0
    learner = SlidingWindowLearner(Fragile(), 2)
    node = (source.buffer(1) if looped else source).wnn_learn(learner, "y")
    for i in range(6):
        try:
            source.emit(rows(i, i + 1), metadata=watch(released.append, i))
        except failure:
            raised += 1
    with pytest.raises(failure, match="gone"):
        node.close()
    assert (released, learner.n_rows_, node.n_rejected) == ([0, 1], 2, 0)
    assert raised == (0 if looped else 4)


def test_a_node_stops_when_another_learner_has_taken_its_checkpoint(path, watch):
    source, released = Stream(), []
    source.wnn_learn(start(path, checkpoint_every=2), "y")
    source.emit(rows(0, 1), metadata=watch(released.append, 0))
    other = start(path, checkpoint_every=1)
    other.update([[0.0]] * 7, [1.0] * 7)
    with pytest.raises(ValueError, match="another learner"):
        source.emit(rows(1, 2), metadata=watch(released.append, 1))
    assert (released, n_saved(path)) == ([], 7)


async def slowly(record):
    await asyncio.sleep(0.001)
    return record


BETWEEN = {
    "rate_limit": lambda s: s.rate_limit(0.001),
    "map_async": lambda s: s.map_async(slowly, parallelism=3),
    "buffer": lambda s: s.buffer(4),
    "delay": lambda s: s.delay(0.001),
    "timed_window": lambda s: s.timed_window(3600).flatten(),
    "partition": lambda s: s.partition(7).flatten(),
    "union": lambda s: s.filter(lambda r: r["x"] % 2).union(
        s.filter(lambda r: not r["x"] % 2)
    ),
}


@pytest.mark.parametrize("seed", range(14))
def test_whatever_lies_between_a_fetch_waits_for_its_rows(path, watch, seed):
    rng = np.random.default_rng(seed)
    names = [[*BETWEEN][seed % 7], *rng.choice([*BETWEEN], seed // 7 * 2)]
    kept = {*np.flatnonzero(rng.random(30) < 0.6).tolist()} - {*range(9, 15)}
    released = []

    def note(fetch):
        saved = load(path)._fit.window.rows.X.numbers if path.exists() else []
        assert {x for x in kept if x < 5 * fetch + 5} <= {*np.ravel(saved)}, names
        released.append(fetch)

    async def main():
        stream = source = Stream(asynchronous=True)
        stream = stream.flatten().filter(lambda record: record["x"] in kept)
        for name in names:
            stream = BETWEEN[name](stream)
        node = stream.wnn_learn(start(path, window=99, checkpoint_every=2), "y", 4)
        await asyncio.sleep(0)
        for fetch in range(6):
            await source.emit(
                rows(5 * fetch, 5 * fetch + 5), metadata=watch(note, fetch)
            )
        await node.close()
        await asyncio.sleep(0.01)

    asyncio.run(main())
    assert (released, n_saved(path)) == (list(range(6)), len(kept))


def test_close_saves_and_raises_the_exception_that_ended_a_buffer(path, watch):
    source, released = Stream(), []
    node = (
        source.buffer(9)
        .map(lambda r: r | {"z": 1 / r["x"]})
        .wnn_learn(start(path), "y")
    )
    for i, record in enumerate(rows(-2, 3)):
        source.emit(record, metadata=watch(released.append, i))
    with pytest.raises(ZeroDivisionError):
        node.close()
    assert (released, n_saved(path)) == ([0, 1], 2)


def test_a_part_filled_batch_is_learned_after_the_timeout():
    async def main():
        source, sizes = Stream(asynchronous=True), asyncio.Queue()
        node = source.wnn_learn(start(None), "y", batch_size=8, timeout=0.02)
        node.sink(lambda result: sizes.put_nowait(result.n_rows))
        await source.emit(rows(0, 11))
        found = [await asyncio.wait_for(sizes.get(), 60) for _ in range(2)]
        await source.emit(rows(0, 2))
        return [*found, await asyncio.wait_for(sizes.get(), 60)]

    assert asyncio.run(main()) == [8, 3, 2]


def test_a_backup_cannot_overwrite_newer_progress(path, tmp_path):
    learner, batch = start(path, checkpoint_every=2), ([[0.0], [1.0]], [0.0, 1.0])
    for _ in range(3):
        learner.update(*batch)
    save(learner, tmp_path / "backup")
    learner.update(*batch)
    with pytest.raises(ValueError, match="older copy"):
        load(tmp_path / "backup").update(*batch)
    latest = load(path)
    latest.update(*batch)
    latest.write_checkpoint()
    assert n_saved(path) == 10
    with pytest.raises(ValueError, match="another learner"):
        learner.update(*batch)
        learner.write_checkpoint()
    assert n_saved(path) == 10
