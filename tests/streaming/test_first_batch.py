"""Nothing in a stream's first records may spoil the rest."""

import numpy as np
import pandas as pd
import pytest
from streamz import Stream

from dask_wnn import WNNClassifier
from dask_wnn.streaming import SlidingWindowLearner

VALUES = np.random.default_rng(0).normal(size=400)


def records():
    return [
        {"v": v, "c": "ab"[i % 2], "y": "ny"[int(v > 0)]} for i, v in enumerate(VALUES)
    ]


@pytest.fixture
def learn(watch):
    def run(records, batch_size=50):
        source, released = Stream(), []
        learner = SlidingWindowLearner(WNNClassifier(random_state=0))
        node = source.wnn_learn(learner, target="y", batch_size=batch_size)
        for i, record in enumerate(records):
            source.emit(record, metadata=watch(released.append, i))
        node.close()
        assert released == list(range(len(records)))
        probe = [{"v": -1.0, "c": "a"}, {"c": "b", "v": 1.0}]
        assert learner.predict(probe).tolist() == ["n", "y"]
        return learner, node

    return run


@pytest.mark.parametrize(
    "fault", [{"v": np.inf}, {"y": None}, {"y": 1}, {"y": 10**30}, {"c": [1]}]
)
def test_one_bad_record_costs_only_itself(learn, fault):
    rows = records()
    rows[0] |= fault
    learner, node = learn(rows)
    assert [rejected.batch for rejected in node.rejected] == [rows[0]]
    assert (learner.n_rows_, learner.n_batches_) == (399, 8)


@pytest.mark.parametrize("batch_size", [None, 50])
@pytest.mark.parametrize(
    "oddity", [{"debug": 1}, {"v": None}, {"c": None}, {"v": "n/a"}, {"v": "0.5"}]
)
def test_an_odd_first_record_is_learned_like_the_rest(learn, oddity, batch_size):
    rows = records()[: 400 if batch_size else 120]
    rows[0] |= oddity
    learner, _ = learn(rows, batch_size)
    assert learner.n_rows_ == len(rows)


def test_numbers_sent_as_text_are_learned_as_numbers(learn):
    learner, _ = learn([row | {"v": f"{row['v']:.3f}"} for row in records()])
    assert learner.history_["accuracy"].iloc[-3:].mean() > 0.9


def test_a_key_that_appears_later_becomes_a_column_and_survives_a_restart(tmp_path):
    def start():
        model = WNNClassifier(random_state=0)
        return SlidingWindowLearner(
            model, checkpoint=tmp_path / "l", checkpoint_every=1
        )

    rng = np.random.default_rng(0)
    for i in range(16):
        y = rng.integers(2, size=40)
        X = [{"v": v} for v in rng.normal(size=40)]
        for row, label in zip(X, y, strict=True):
            row |= {"late": "pq"[label]} if i >= 4 else {}
        result = start().update(X, y)
    assert result.metrics["accuracy"] == 1


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("oddity", [{"y": 0}, {"t": 0}, {"t": "2025-01-01T10:00Z"}])
def test_a_lone_first_record_gives_way_to_the_many_that_differ(oddity, size):
    rows = [row | {"t": "2025-01-01T09:00"} for row in records()[:201]]
    source, learner = Stream(), SlidingWindowLearner(WNNClassifier(random_state=0))
    node = source.wnn_learn(learner, target="y")
    source.emit(rows[0] | oddity)
    for start in range(1, 201, size):
        source.emit(rows[start : start + size])
    assert node.n_rejected == (2 if size == 1 else 0)
    assert learner.n_rows_ == 201 - node.n_rejected
    probe = [rows[0] | {"v": -1.0}, rows[0] | {"v": 1.0}]
    assert learner.predict(probe).tolist() == ["n", "y"]


def test_an_odd_second_record_does_not_displace_the_first(learn):
    rows = records()[:120]
    rows[1] |= {"y": 0}
    _, node = learn(rows, None)
    assert [rejected.batch for rejected in node.rejected] == [rows[1]]


@pytest.mark.parametrize("batch_size", [None, 50])
def test_spaces_around_a_label_make_no_other_class(learn, batch_size):
    rows = records()[:200]
    for i in 0, 70:
        rows[i]["y"] += " "
    learner, node = learn(rows, batch_size)
    assert (node.n_rejected, learner.estimator_.classes_.tolist()) == (0, ["n", "y"])


def test_classes_that_are_given_keep_their_spelling():
    learner = SlidingWindowLearner(WNNClassifier(), classes=[" a", " b"])
    learner.update([[0], [1], [2]], [" a", "b", " b"])
    assert learner.estimator_.classes_.tolist() == [" a", " b"]


def test_a_stray_key_does_not_shut_frames_out(learn):
    rows = records()
    rows[100] |= {"debug": "on"}
    learner, _ = learn(rows)
    frame = pd.DataFrame(records()[:20])
    y = frame.pop("y")
    expected = learner.predict_proba(frame.to_dict("records"))
    np.testing.assert_array_equal(learner.estimator_.predict_proba(frame), expected)
    assert learner.update(frame, y).n_rows == 20
    with pytest.raises(ValueError, match="feature names"):
        learner.predict(frame[["c"]])


def test_keys_without_end_are_refused(learn):
    rows = records()
    rows[100] |= {f"tag {i}": 1 for i in range(1001)}
    learner, node = learn(rows)
    assert (learner.estimator_.n_features_in_, node.n_rejected) == (2, 1)
    assert "limit of 1,000 optional columns" in str(node.rejected[0].error)
