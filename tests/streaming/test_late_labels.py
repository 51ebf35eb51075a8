"""Ids, weights and the positive class."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import metrics
from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor, load, save
from dask_wnn.streaming import SlidingWindowLearner


@pytest.mark.parametrize("shape", [lambda X: X, lambda X: X.to_dict("records")])
def test_late_labels_are_scored_by_what_was_served(frames, new_learner, shape):
    learner, plain = new_learner(id_column="request"), new_learner()
    data = [(frame, frame.pop("y")) for frame in frames()]
    X, y = data[-1]
    X = X.assign(request=[f"r{i}" for i in range(40)])
    for i, batch in enumerate(data[:-1]):
        learner.update(shape(batch[0].assign(request=f"old {i}")), batch[1])
        plain.update(*batch)
        if i == 0:
            served = learner.predict_proba(shape(X[:30]))
    expected = np.vstack([served, plain.predict_proba(data[-1][0][30:])])
    result = learner.update(shape(X[::-1]), y[::-1])
    assert_array_equal(result.probabilities[::-1], expected)
    assert_allclose(result.metrics["log_loss"], metrics.log_loss(y, expected))
    assert "request" not in learner.estimator_.feature_names_in_
    assert learner.update(shape(X), y).metrics["log_loss"] < result.metrics["log_loss"]


def test_a_served_prediction_gives_no_chance_to_a_class_that_came_later(new_learner):
    learner = new_learner(id_column="id")
    learner.update([{"x": 0}, {"x": 1}], ["m", "z"])
    served = learner.predict_proba([{"x": 0, "id": 7}])
    learner.update([{"x": 2}], ["a"])
    result = learner.update([{"x": 0, "id": 7}], ["m"])
    assert_array_equal(result.probabilities, np.c_[0, served])


def test_pos_label_chooses_the_class_that_is_judged(frames, new_learner):
    learner = new_learner(pos_label="no")
    for frame in frames(3):
        result = learner.update(frame.drop(columns="y"), frame["y"])
    recall = metrics.recall_score(frame["y"], result.predictions, pos_label="no")
    assert_allclose(result.metrics["sensitivity"], recall)


@pytest.mark.parametrize("form", ["triple", "frame", "records", "dask"])
def test_weights_count_in_the_training_and_in_the_metrics(form, tmp_path):
    rng, source = np.random.default_rng(0), Stream()
    learner = SlidingWindowLearner(WNNRegressor(random_state=0), passes=4)
    names = {} if form == "triple" else {"target": "y", "sample_weight": "w"}
    results = source.wnn_learn(learner, on_error="raise", **names).sink_to_list()
    for _ in range(12):
        y = rng.integers(3, size=200)
        frame = pd.DataFrame(
            {"x": rng.normal(size=200), "y": y, "w": np.array([9, 1, 0])[y]}
        )
        source.emit(
            {
                "triple": (frame[["x"]], frame["y"], frame["w"]),
                "frame": frame,
                "records": frame.to_dict("records"),
                "dask": dd.from_pandas(frame, 2),
            }[form]
        )
    predictions = np.asarray(results[-1].predictions)
    assert abs(predictions.mean() - 0.1) < 0.08
    expected = metrics.mean_squared_error(y, predictions, sample_weight=frame["w"])
    assert_allclose(results[-1].metrics["mse"], expected)
    save(learner, tmp_path / "l")
    one, other = (
        each.update(frame[["x"]], y) for each in (learner, load(tmp_path / "l"))
    )
    assert one.cumulative == other.cumulative


def test_a_row_of_no_weight_is_no_error():
    learner = SlidingWindowLearner(WNNRegressor())
    for y, weight in (9.0, 0), (1.0, 1), (9.0, 0):
        learner.update([[0.0]], [y], [weight])
    assert_allclose(learner.predict([[0.0]]), 1)


def test_named_targets_may_come_in_any_order():
    X = np.random.default_rng(0).normal(size=(30, 1))
    y = pd.DataFrame({"low": X[:, 0], "high": X[:, 0] + 100})
    learner = SlidingWindowLearner(WNNRegressor(random_state=0))
    learner.update(X, y)
    assert learner.update(X, y[["high", "low"]]).metrics["mae"] < 2


@pytest.mark.parametrize("window", ["auto", 3])
def test_a_band_of_quantiles_keeps_its_coverage(window):
    rng = np.random.default_rng(0)
    model = WNNRegressor(loss="quantile", quantile=[0.05, 0.95], random_state=0)
    learner = SlidingWindowLearner(model, window)
    for i in range(120):
        X = rng.normal(size=(50, 3))
        learner.update(X, X[:, 0] + i / 30 + rng.normal(size=50))
    assert 0.87 < learner.history_["coverage"][20:].mean() < 0.93


def test_sparse_batches_are_learned_and_saved(tmp_path):
    def start():
        model = WNNClassifier(random_state=0)
        return SlidingWindowLearner(
            model, checkpoint=tmp_path / "l", checkpoint_every=10
        )

    rng, learner = np.random.default_rng(0), start()
    for _ in range(20):
        words = rng.integers(40, size=50)
        X = csr_array((np.ones(50), (np.arange(50), words * 1000)), (50, 10**6))
        learner.update(X, words % 2)
    assert start().update(X, words % 2).metrics["accuracy"] > 0.95


@pytest.mark.parametrize(
    "shape", [np.array, lambda rows: tuple(dict(enumerate(row)) for row in rows)]
)
def test_ids_are_found_in_arrays_and_in_tuples_of_records(new_learner, shape):
    learner = new_learner(id_column=0)
    learner.update(shape([[1, 0.0], [2, 1.0]]), ["no", "yes"])
    served = learner.predict_proba(shape([[3, 0.7]]))
    learner.update(shape([[4, 0.6]]), ["no"])
    assert_array_equal(learner.update(shape([[3, 0.7]]), ["yes"]).probabilities, served)
    assert learner.estimator_.n_features_in_ == 1


def test_ids_that_are_lists_are_refused(new_learner):
    with pytest.raises(TypeError, match="ids in 'id' must be text or numbers"):
        new_learner(id_column="id").update([{"x": 0, "id": [1]}], ["a"])


def test_a_pos_label_of_another_type_is_refused(batches, new_learner):
    learner = new_learner(pos_label="1")
    with pytest.raises(ValueError, match="pos_label='1' is not of the type"):
        for batch in batches(2):
            learner.update(*batch)
