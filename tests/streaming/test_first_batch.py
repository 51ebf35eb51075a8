"""The first batch fixes the columns' kinds, so a fault in it must not set them."""

import numpy as np
from streamz import RefCounter, Stream

from dask_wnn import WNNClassifier
from dask_wnn.streaming import SlidingWindowLearner

VALUES = np.random.default_rng(0).normal(size=200)


def learn(records):
    source, released = Stream(), []
    learner = SlidingWindowLearner(WNNClassifier(random_state=0))
    node = source.wnn_learn(learner, target="y", batch_size=50)
    for i, record in enumerate(records):
        counter = RefCounter()
        counter.release = lambda n=1, i=i: released.append(i)
        source.emit(record, metadata=[{"ref": counter}])
    node.close()
    assert len(set(map(released.count, range(len(records))))) == 1
    return learner, node


def test_one_bad_record_costs_only_itself():
    records = [{"v": v, "c": "ab"[int(v > 0)], "y": v > 0} for v in VALUES]
    records[0]["c"], records[20]["v"] = None, np.inf
    learner, node = learn(records)
    assert [rejected.batch for rejected in node.rejected] == [records[20]]
    assert learner.n_rows_ == 199


def test_numbers_sent_as_text_are_refused_not_learned_as_categories():
    learner, node = learn([{"v": f"{v:.3f}", "y": v > 0} for v in VALUES])
    assert (learner.n_rows_, node.n_rejected) == (0, 200)
    assert "numbers or dates as text" in str(node.rejected[0].error)
