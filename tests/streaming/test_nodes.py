import asyncio
import gc
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import MultinomialNB
from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor, load
from dask_wnn.streaming import SlidingWindowLearner


def split(frame):
    return frame.drop(columns="y"), frame["y"]


def records(frame):
    return frame.to_dict("records")


def row_pairs(frame):
    X, y = split(frame)
    return tuple(zip(records(X), y, strict=True))


@pytest.fixture
def reference(new_learner):
    def learn(frames):
        learner = new_learner()
        for frame in frames:
            learner.update(*split(frame))
        return learner

    return learn


FORMS = {
    "pair": (None, split),
    "pair as a list": (None, lambda frame: list(split(frame))),
    "records and labels": (None, lambda f: (records(split(f)[0]), f.y.tolist())),
    "row pairs": (None, row_pairs),
    "two pairs": (None, lambda frame: (split(frame[:9]), split(frame[9:]))),
    "frame": ("y", lambda frame: frame),
    "polars": ("y", pl.from_pandas),
    "frames": ("y", lambda frame: [frame[:9], frame[:0], frame[9:].iloc[:, ::-1]]),
    "records": ("y", records),
    "lists of records": ("y", lambda f: (records(f[:9]), records(f[9:]))),
    "series": ("y", lambda frame: [row for _, row in frame.iterrows()]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_element_learns_alike(
    frames, new_learner, reference, assert_alike, form
):
    source, learner, (target, shape) = Stream(), new_learner(), FORMS[form]
    results = source.wnn_learn(learner, target, on_error="raise").sink_to_list()
    for frame in frames(3):
        source.emit(shape(frame))
    assert [result.n_rows for result in results] == [40] * 3
    assert_alike(learner, reference(frames(3)))


@pytest.mark.parametrize("size", [2, 40])
def test_partition_of_array_rows(batches, new_learner, assert_alike, size):
    source, learner, clean = Stream(), new_learner(), new_learner()
    source.partition(size).wnn_learn(learner)
    for X, y in batches(3, size):
        clean.update(X, y)
        for pair in zip(X, y, strict=True):
            source.emit(pair)
    assert_alike(learner, clean)


def test_several_targets(frames):
    source, learner = Stream(), SlidingWindowLearner(WNNRegressor())
    source.wnn_learn(learner, ["a", "b"], batch_size=30, on_error="raise")
    first, second = frames(2)
    source.emit(first)
    source.emit(records(second))
    assert learner.n_rows_ == 60 and learner.predict(first[["kind", "y"]]).shape == (
        40,
        2,
    )


BAD = {
    "lost column": (lambda frame: frame.drop(columns="a"), "missing:\n- a"),
    "extra column": (lambda frame: frame.assign(z=1), "unseen at fit time:\n- z"),
    "infinity": (lambda frame: frame.assign(b=np.inf), "'b'.*infinity"),
    "text": (lambda frame: frame.assign(b="high"), "'b'"),
    "missing labels": (lambda frame: frame.assign(y=None), "missing label"),
    "numbers for labels": (lambda frame: frame.assign(y=1), "mixes text"),
    "no target": (lambda frame: frame.drop(columns="y"), "target 'y'"),
    "not a table": (lambda frame: b"garbage", "not bytes"),
}


@pytest.mark.parametrize("batch_size", [None, 40])
@pytest.mark.parametrize("fault", BAD)
def test_a_bad_batch_after_a_buffer_is_handed_over_and_changes_nothing(
    frames, new_learner, reference, assert_alike, fault, batch_size
):
    source, learner, handed = Stream(), new_learner(), []
    node = source.buffer(1).wnn_learn(
        learner, "y", batch_size, on_error=lambda *report: handed.append(report)
    )
    spoil, message = BAD[fault]
    for frame in frames(4):
        source.emit(frame)
        source.emit(spoil(frame))
    node.close()
    assert_alike(learner, reference(frames(4)))
    assert len(handed) == node.n_rejected == 4 and not node.rejected
    batch, error = handed[-1]
    assert str(batch) == str(spoil(frame))
    with pytest.raises(Exception, match=message):
        raise error


@pytest.mark.parametrize("on_error", [None, lambda batch, error: 1 / 0])
def test_a_bad_batch_that_nobody_takes_is_logged_and_kept(
    new_learner, caplog, on_error
):
    source = Stream()
    node = source.wnn_learn(new_learner(), on_error=on_error)
    source.emit(([[1.0], [2.0]], [0]))
    assert node.rejected[0].batch == ([[1.0], [2.0]], [0])
    assert "X has 2 row(s), but y has 1" in caplog.text


def test_raising_never_happens_on_the_event_loop(batches, new_learner):
    plain, looped = Stream(), Stream()
    plain.wnn_learn(new_learner(), on_error="raise")
    with pytest.raises(TypeError, match="target="):
        plain.emit(pd.DataFrame({"y": [1]}))
    node = looped.buffer(1).wnn_learn(new_learner(), on_error="raise")
    for element in ["bad", *batches(4)]:
        looped.emit(element)
    with pytest.raises(TypeError, match="got str"):
        node.close()
    assert node.learner.n_batches_ == 4


def test_one_bad_record_does_not_cost_its_group(frames, new_learner):
    source, rows = Stream(), records(frames(1, 96)[0])
    node = source.wnn_learn(new_learner(), "y", batch_size=32)
    rows[40]["a"], rows[70]["y"] = np.inf, None
    for row in rows:
        source.emit(row)
    assert [batch for batch, _ in node.rejected] == [rows[40], rows[70]]
    assert node.learner.n_rows_ == 94


@pytest.mark.parametrize("upstream", [lambda s: s, lambda s: s.buffer(64)])
def test_close_learns_the_remainder(
    frames, new_learner, reference, assert_alike, upstream
):
    source, learner, (frame,) = Stream(), new_learner(), frames(1, 100)
    node = upstream(source).wnn_learn(learner, "y", batch_size=32)
    results, reused = node.sink_to_list(), {}
    for row in records(frame):
        reused.update(row)
        source.emit(row if source.loop else reused)
    node.close()
    assert [result.n_rows for result in results] == [32, 32, 32, 4]
    assert_alike(learner, reference(frame[i : i + 32] for i in range(0, 100, 32)))
    source.emit(row)
    node.close()
    assert learner.n_rows_ == 101


@given(
    st.lists(st.integers(-1, 12), max_size=12),
    st.none() | st.integers(1, 8),
    st.booleans(),
)
def test_references_are_released_once_in_order_and_after_learning(
    watch, sizes, size, looped
):
    source, learner, released = Stream(), SlidingWindowLearner(WNNRegressor((2,))), []
    node = (source.buffer(2) if looped else source).wnn_learn(
        learner, batch_size=size, on_error=lambda *_: None
    )
    for i, n in enumerate(sizes):
        marks = watch(lambda i=i: released.append((i, learner.n_rows_)))
        element = "bad" if n < 0 else (np.ones((n, 1)), np.ones(n))
        source.emit(element, metadata=marks)
    node.close()
    totals = np.cumsum(np.maximum(sizes, 0))
    assert [i for i, _ in released] == list(range(len(sizes)))
    assert all(n_learned >= totals[i] for i, n_learned in released)
    assert learner.n_rows_ == sum(max(n, 0) for n in sizes)
    assert node.n_rejected == sizes.count(-1)


def test_with_a_checkpoint_references_wait_for_it(
    batches, new_learner, tmp_path, watch
):
    source, path, released = Stream(), tmp_path / "l.wnn", []
    node = source.wnn_learn(new_learner(checkpoint=path, checkpoint_every=3))
    for batch in batches(4):
        marks = watch(lambda: released.append(load(path).n_batches_))
        source.emit(batch, metadata=marks)
    assert released == [3, 3, 3]
    node.close()
    assert released == [3, 3, 3, 4]


def test_a_node_lives_without_a_name_until_it_is_destroyed(batches, new_learner):
    source, learner = Stream(), new_learner()
    source.wnn_learn(learner)
    gc.collect()
    source.emit(batches()[0])
    next(iter(source.downstreams)).destroy()
    source.emit(batches()[1])
    assert learner.n_batches_ == 1


def test_a_failing_consumer_loses_no_rows(batches, new_learner):
    source, learner = Stream(), new_learner()
    source.wnn_learn(learner, batch_size=10).sink(lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        source.emit(batches()[0])
    assert learner.n_rows_ == 40


def test_empty_ticks_of_a_timed_window_do_nothing(frames, new_learner):
    async def main():
        source = Stream(asynchronous=True)
        windows = source.timed_window(0.01)
        node = windows.wnn_learn(new_learner(), "y")
        ticks, results = windows.sink_to_list(), node.sink_to_list()
        while len(ticks) < 3:
            await asyncio.sleep(0.01)
        await asyncio.gather(*map(source.emit, records(frames()[0])))
        while not results or ticks[-1]:
            await asyncio.sleep(0.01)
        await node.close()
        return node, results

    node, results = asyncio.run(main())
    assert [result.n_rows for result in results] == [40] and not node.n_rejected


class Gated(SlidingWindowLearner):
    """Waits in ``update`` until it is let through."""

    def update(self, X, y):
        self.entered.set()
        assert self.gate.wait(60)
        return super().update(X, y)


@pytest.fixture
def gated(batches):
    learner = Gated(WNNClassifier(random_state=0))
    learner.entered, learner.gate = threading.Event(), threading.Event()
    SlidingWindowLearner.update(learner, *batches()[0])
    return learner


def test_asynchronous_streams_keep_order_and_backpressure(
    batches, gated, new_learner, assert_alike
):
    handed, (first, *data) = [], batches()

    async def hand_over(batch, error):
        handed.append(batch)

    async def main():
        source, questions = Stream(asynchronous=True), Stream(asynchronous=True)
        source.wnn_learn(gated, on_error=hand_over)
        answers = questions.wnn_predict(gated).sink_to_list()
        emits = [source.emit(element) for element in ["bad", *data]]
        for X, _ in data:  # The producer reuses its memory while the batches wait.
            X[:] = 0
        await asyncio.to_thread(gated.entered.wait, 60)
        await questions.emit(first[0])
        assert len(answers) == 1 and not any(emit.done() for emit in emits[1:])
        gated.gate.set()
        await asyncio.gather(*emits)

    asyncio.run(main())
    clean = new_learner()
    for batch in batches():
        clean.update(*batch)
    assert_alike(gated, clean)
    assert handed == ["bad"]


def test_training_does_not_stall_the_client_whose_loop_it_is_on(client, batches, gated):
    source = Stream()
    node = source.buffer(2).wnn_learn(gated)
    assert node.loop is client.loop
    source.emit(batches()[1])
    assert gated.entered.wait(60)
    assert client.submit(abs, -3).result(timeout=60) == 3
    gated.gate.set()
    node.close()
    assert gated.n_batches_ == 2


@pytest.mark.parametrize("looped", [False, True])
def test_dask_batches_train_on_the_cluster(client, frames, new_learner, looped):
    source, questions, learner = Stream(), Stream(), new_learner()
    upstream = source.buffer(2) if looped else source
    node = upstream.wnn_learn(learner, "y", batch_size=32, on_error="raise")
    results = node.sink_to_list()
    answers = questions.wnn_predict(learner).sink_to_list()
    first, *rest = frames(3)
    source.emit(first[:5])
    for frame in rest:
        source.emit(dd.from_pandas(frame, npartitions=2))
    node.close()
    assert [result.n_rows for result in results] == [5, 40, 40]
    assert client.futures  # The lazy predictions hold their batches there.
    X = split(first)[0]
    questions.emit(dd.from_pandas(X, npartitions=2))
    assert_array_equal(answers[0].compute(), learner.predict(X))


def test_wnn_predict_serves_every_form_and_reports_the_rest(frames, new_learner):
    source, learner, (frame, *_) = Stream(), new_learner(), frames()
    node = source.wnn_predict(learner, method="predict_proba", with_input=True)
    answers, (X, y) = node.sink_to_list(), split(frame)
    source.emit(X)
    learner.update(X, y)
    good = [X, records(X), (X[:3], X[3:]), pl.from_pandas(X), records(X)[0], X.iloc[0]]
    for element in [[], X[:0], frame, None, *good]:
        source.emit(element)
    causes = [type(error) for _, error in node.rejected]
    assert causes == [NotFittedError, ValueError, TypeError]
    assert [len(chances) for _, chances in answers] == [40] * 4 + [1] * 2
    assert answers[1][0] == records(X)
    for _, chances in answers:
        assert_array_equal(chances, learner.predict_proba(X)[: len(chances)])


def test_wnn_predict_takes_rows_of_numbers(batches, new_learner):
    source, learner, (X, y) = Stream(), new_learner(), batches()[0]
    learner.update(X, y)
    answers = source.wnn_predict(learner, on_error="raise").sink_to_list()
    for element in X, X.tolist(), tuple(X), X[0], X[0].tolist():
        source.emit(element)
    expected = learner.predict(X).tolist()
    assert [a.tolist() for a in answers] == [expected] * 3 + [expected[:1]] * 2


@pytest.mark.parametrize(
    "arguments", [{"learner": WNNClassifier()}, {"batch_size": 0}, {"on_error": "skip"}]
)
def test_bad_arguments_are_refused_before_connecting(new_learner, arguments):
    source = Stream()
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        source.wnn_learn(**{"learner": new_learner()} | arguments)
    assert not source.downstreams


def test_sparse_rows_reach_an_estimator_that_takes_them(batches, new_learner):
    source, model = Stream(), MultinomialNB()
    dense, sparse = (SlidingWindowLearner(model, classes=[0, 1]) for _ in range(2))
    source.wnn_learn(sparse, batch_size=40, on_error="raise")
    for X, y in batches(3):
        X = X.clip(min=0)
        dense.update(X, y)
        source.emit((coo_array(X[:9]), y[:9]))
        source.emit((coo_array(X[9:]), y[9:]))
    pd.testing.assert_frame_equal(sparse.history_, dense.history_)
    assert_array_equal(sparse.predict(coo_array(X)), dense.predict(X))
