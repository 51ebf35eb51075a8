"""Nothing in a stream's first records may spoil the rest."""

import numpy as np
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


@pytest.mark.parametrize("fault", [{"v": np.inf}, {"y": None}, {"y": 1}, {"c": [1]}])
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
