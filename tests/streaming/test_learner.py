import copy
import pickle
import subprocess
import sys
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, SGDClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    WNNClassifier,
    WNNRegressor,
)


class Recorder(RegressorMixin, BaseEstimator):
    """Remembers the targets of its latest call."""

    def partial_fit(self, X, y):
        assert_array_equal(X[:, 0], y)
        self.seen_ = y.tolist()
        return self

    def predict(self, X):
        return X[:, 0]


def feed(learner, batches):
    return [learner.update(*batch) for batch in batches]


def numbered(sizes):
    rows = np.arange(float(sum(sizes)))
    return [(y[:, None], y) for y in np.split(rows, np.cumsum(sizes)[:-1])]


def test_importing_the_learner_does_not_import_streamz():
    code = "import sys, dask_wnn; dask_wnn.SlidingWindowLearner; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dask_wnn" in modules and "streamz" not in modules


@pytest.mark.parametrize(("window", "passes"), [(2, 1), (4, 1), (3, 3)])
@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (WNNClassifier(random_state=0), None),
        (WNNRegressor(random_state=0), None),
        (ReorderingEnsembleClassifier(n_estimators=2, random_state=0), None),
        (ReorderingEnsembleClassifier(GaussianNB(), 2, random_state=0), [0, 1]),
        (SGDClassifier(random_state=0), [0, 1]),
        (SGDRegressor(random_state=0), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_it_equals_a_hand_written_loop(batches, estimator, classes, window, passes):
    data = batches(quantity=isinstance(estimator, RegressorMixin))
    learner = SlidingWindowLearner(estimator, window, classes, passes=passes)
    model, extra = clone(estimator), {"classes": classes} if classes else {}
    for i, (X, y) in enumerate(data):
        result = learner.update(X, y)
        assert (result.batch, result.n_rows) == (i, len(y))
        if i:
            assert_array_equal(result.predictions, model.predict(X))
        else:
            assert result.predictions is None
        latest = zip(*data[max(0, i + 2 - window) : i + 1], strict=True)
        X, y = map(np.concatenate, latest)
        for _ in range(passes):
            model.partial_fit(X, y, **extra)
    assert_array_equal(learner.predict(X), model.predict(X))
    assert not hasattr(estimator, "n_features_in_")


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=12),
    st.integers(2, 5),
    st.none() | st.integers(1, 20),
)
def test_the_window_is_bounded_in_batches_and_rows(sizes, window, max_rows):
    learner = SlidingWindowLearner(Recorder(), window, max_rows=max_rows)
    for i, batch in enumerate(numbered(sizes)):
        learner.update(*batch)
        count = sum(sizes[max(0, i + 2 - window) : i + 1])
        count, end = max(sizes[i], min(count, max_rows or count)), sum(sizes[: i + 1])
        assert learner.estimator_.seen_ == list(range(end - count, end))


@pytest.mark.parametrize("size", [1, 50, 3000])
def test_the_automatic_window_has_all_new_rows_and_favours_recent_ones(size):
    learner, ages = SlidingWindowLearner(Recorder(), max_rows=4000), []
    for X, y in numbered([500] * 8 + [size] * 8):
        learner.update(X, y)
        assert set(y) <= set(learner.estimator_.seen_)
        ages.append(y[-1] - np.array(learner.estimator_.seen_))
    counts, _ = np.histogram(np.concatenate(ages[8:]), [0, 2000, 4000, np.inf])
    assert counts[0] > counts[1] > counts[2] == 0


@pytest.mark.parametrize("window", ["auto", 5])
def test_memory_stays_flat(batches, window):
    learner = SlidingWindowLearner(WNNRegressor(), window, max_history=20)
    data, sizes = batches(1100, 4, quantity=True), []
    for _ in range(2):
        feed(learner, data)
        sizes.append(len(pickle.dumps(learner)))
    assert sizes[1] <= sizes[0] + 16 and len(learner._fit.history.entries) <= 40
    assert learner.history_.index.tolist() == list(range(2180, 2200))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"estimator": SGDClassifier()}, ValueError, "SGDClassifier.*classes="),
        ({"estimator": LinearRegression()}, TypeError, "needs partial_fit"),
        ({"estimator": WNNRegressor}, TypeError, "not a class"),
        ({"estimator": WNNRegressor(solver="x")}, ValueError, "'solver'"),
        ({"classes": [0, 1]}, ValueError, "for classifiers"),
        ({"window": 1}, ValueError, "'window'.*at least 2"),
        ({"passes": 0}, ValueError, "'passes'"),
        ({"estimator": SGDRegressor(), "checkpoint": "x"}, TypeError, "SGDRegressor"),
    ],
)
def test_what_cannot_work_is_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        SlidingWindowLearner(**{"estimator": WNNRegressor()} | arguments)


def test_it_cannot_predict_before_its_first_batch(new_learner):
    learner = new_learner()
    for empty in ([], []), (np.empty((0, 3)), []), (pd.DataFrame(), pd.Series()):
        assert learner.update(*empty).n_rows == 0
    with pytest.raises(NotFittedError):
        learner.predict([[1.0]])
    assert learner.history_.empty and np.isnan(learner.metrics_["auc"])


def test_an_estimator_needs_only_partial_fit_and_predict():
    class Mean:
        def partial_fit(self, X, y):
            self.mean_ = y.mean()

        def predict(self, X):
            return np.full(len(X), self.mean_)

    results = feed(SlidingWindowLearner(Mean(), 2), numbered([2, 1]))
    assert results[1].metrics["mae"] == 1.5


def test_another_librarys_model_is_unchanged_by_a_failure_half_way(batches):
    class Fragile(SGDRegressor):
        def partial_fit(self, X, y):
            super().partial_fit(X, y)
            if len(y) == 7:
                raise RuntimeError("too late")

    learner, (X, y) = SlidingWindowLearner(Fragile(), 2), batches(1)[0]
    learner.update(X, y)
    before = learner.predict(X)
    with pytest.raises(RuntimeError, match="too late"):
        learner.update(X[:7], y[:7])
    assert_array_equal(learner.predict(X), before)


@pytest.mark.parametrize("window", ["auto", 4])
@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_reused_buffers_and_kept_results_change_nothing(
    batches, new_learner, assert_alike, window, wrap
):
    clean, learner = new_learner(window=window), new_learner(window=window)
    expected, results = feed(clean, batches()), []
    X, y = (np.empty_like(part) for part in batches()[0])
    for X[:], y[:] in batches():
        results.append(learner.update(wrap(X), y))
    assert_alike(learner, clean)
    kept = results[1]
    assert_array_equal(kept.probabilities, expected[1].probabilities)
    assert kept.cumulative == expected[1].cumulative
    for array in kept.predictions, kept.probabilities, kept.classes:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(TypeError):
        kept.metrics["auc"] = 1
    with pytest.raises(AttributeError):
        kept.n_rows = 1
    assert pickle.loads(pickle.dumps(kept)).metrics == kept.metrics


def test_changing_the_exposed_model_or_a_copy_leaves_the_learner_alone(
    batches, new_learner, assert_alike
):
    clean, learner, data = new_learner(), new_learner(), batches()
    feed(clean, data)
    feed(learner, data[:3])
    feed(copy.copy(learner), batches(seed=1))
    learner.estimator_.partial_fit(*data[0])
    feed(learner, data[3:])
    assert_alike(learner, clean)


def test_named_columns_may_come_in_any_order(frames, new_learner, assert_alike):
    clean, learner = new_learner(), new_learner()
    for i, frame in enumerate(frames()):
        y = frame.pop("y")
        clean.update(frame, y)
        learner.update(frame.iloc[:, ::-1] if i % 2 else frame, y)
    assert_alike(learner, clean)
    assert_array_equal(learner.predict(frame.iloc[:, ::-1]), clean.predict(frame))


@pytest.mark.parametrize("first", [1, 30], ids=["one row", "one class"])
@pytest.mark.parametrize(
    "estimator", [WNNClassifier, lambda **k: ReorderingEnsembleClassifier(None, 2, **k)]
)
def test_classes_appear_as_the_stream_goes(estimator, first):
    rng, names = np.random.default_rng(0), np.array(["m", "z", "apple"], object)
    learner = SlidingWindowLearner(estimator(random_state=0))
    for i in range(30):
        codes = rng.integers(
            1 if i == 0 else 2 if i < 9 else 3, size=50 if i else first
        )
        X = rng.normal(size=(len(codes), 2)) * 0.1 + codes[:, None]
        result = learner.update(X, names[codes])
    assert result.classes.tolist() == ["apple", "m", "z"]
    assert result.metrics["accuracy"] > 0.95


def test_predictions_during_training_come_from_one_whole_model(batches, new_learner):
    learner, data, answers = new_learner(), batches(150), set()
    probe = data[0][0]
    learner.update(*data[0])
    whole, done = {learner.predict_proba(probe).tobytes()}, threading.Event()

    def serve():
        while not done.is_set():
            answers.add(learner.predict_proba(probe).tobytes())

    server = threading.Thread(target=serve)
    server.start()
    for batch in data:
        learner.update(*batch)
        whole.add(learner.predict_proba(probe).tobytes())
    done.set()
    server.join()
    assert answers and answers <= whole


@pytest.mark.parametrize("drift", ["labels", "features", "target"])
def test_it_recovers_from_an_abrupt_drift(batches, drift):
    data = batches(80, 50, quantity=drift == "target")
    change = {
        "labels": lambda X, y: (X, 1 - y),
        "features": lambda X, y: (3 * X + 100, y),
        "target": lambda X, y: (X, 1e6 - 50 * y),
    }[drift]
    WNN = WNNRegressor if drift == "target" else WNNClassifier
    learner = SlidingWindowLearner(WNN(random_state=0))
    feed(learner, data[:60] + [change(*batch) for batch in data[60:]])
    assert (
        learner.history_["r2" if drift == "target" else "accuracy"][68:].mean() > 0.88
    )


@pytest.mark.parametrize("window", ["auto", 2, 4])
@pytest.mark.parametrize("kind", ["array", "frame"])
def test_dask_batches_carry_on_from_a_cluster_fit(scheduler, batches, kind, window):
    def lazy(X, y):
        if kind == "array":
            return da.from_array(X, (100, 3)), da.from_array(y, 70)
        frame = dd.from_pandas(pd.DataFrame(X).assign(y=y), npartitions=2)
        return frame[[0, 1, 2]], frame["y"]

    first, *data = batches(4, 200)
    model = WNNClassifier((16,), max_iter=2, random_state=0).fit(*lazy(*first))
    learner = SlidingWindowLearner(model, window)
    for i, (X, y) in enumerate(data):
        expected = SlidingWindowLearner(learner.estimator_).update(X, y)
        result = learner.update(*((X, y) if i == 1 else lazy(X, y)))
        assert result.n_rows == 200 and hasattr(result.predictions, "dask") == (i != 1)
        assert_array_equal(result.predictions, expected.predictions)
        assert_allclose([*result.metrics.values()], [*expected.metrics.values()], 0.02)
    assert model.n_iter_ == 2 < learner.estimator_.n_iter_
    if window == 4:
        kept = learner._fit.window.rows.X.numbers
        assert_array_equal(kept, np.concatenate([X for X, _ in data[-2:]]))


def test_a_stream_can_start_with_dask_batches_and_refuses_bad_ones(frames, new_learner):
    learner = new_learner()
    for frame in frames(8, 100):
        lazy = dd.from_pandas(frame, npartitions=2)
        assert (
            learner.update(lazy[lazy.a > 99].iloc[:, :3], lazy[lazy.a > 99].y).n_rows
            == 0
        )
        with pytest.raises(ValueError, match="infinity"):
            learner.update(lazy.assign(a=np.inf).drop(columns="y"), lazy["y"])
        result = learner.update(lazy.drop(columns="y"), lazy["y"])
    assert learner.n_rows_ == 800 and result.metrics["accuracy"] > 0.75
