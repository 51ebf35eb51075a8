import logging
import pickle

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

from dask_wnn import SlidingWindowLearner, WNNClassifier, WNNRegressor
from dask_wnn._model.online_state import DriftState
from dask_wnn._online.drift import cut_errors, detect

ERRORS = {
    "rare slips": lambda rng, n, worse: rng.random(n) < 0.03 + 0.15 * worse,
    "noisy classes": lambda rng, n, worse: rng.random(n) < 0.3 + 0.25 * worse,
    "normal": lambda rng, n, worse: np.abs(rng.normal(size=n)) * (1 + 0.7 * worse),
    "long tails": lambda rng, n, worse: np.abs(rng.standard_t(3, n)) * (1 + worse),
}


def alarms(errors, size):
    state, found = DriftState(), []
    for start in range(0, len(errors), size):
        state = detect(state, cut_errors(errors[start : start + size]))
        found += [start + size] * state.alarm
    return np.array(found)


@pytest.mark.parametrize("size", [5, 50, 400])
@pytest.mark.parametrize("kind", ERRORS)
def test_the_detector_is_prompt_and_rarely_wrong_at_any_batch_size(kind, size):
    rng, n_rows = np.random.default_rng(0), 100_000
    errors = np.append(ERRORS[kind](rng, n_rows, False), ERRORS[kind](rng, 400, True))
    found = alarms(errors, size)
    assert np.count_nonzero(found <= n_rows) <= 2 and found[-1] > n_rows


def test_a_wild_error_neither_raises_an_alarm_nor_hides_the_next_drift():
    errors = np.abs(np.random.default_rng(0).normal(size=3000))
    errors[2000], errors[2600:] = 1e9, 2 * errors[2600:]
    (found,) = alarms(errors, 50)
    assert found > 2600


def stream(n_rows, change, quantity):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    y = (X[:, 0] + 0.2 * rng.normal(size=n_rows)) * np.where(
        np.arange(n_rows) < change, 1, -1
    )
    return X, y if quantity else (y > 0) * 1


@pytest.mark.parametrize(
    ("estimator", "size"),
    [
        (WNNClassifier(random_state=0), 2),
        (WNNClassifier(random_state=0), 300),
        (WNNRegressor(random_state=0), 25),
        (SGDClassifier(random_state=0), 50),
    ],
    ids=str,
)
def test_a_learner_reports_a_drift_and_forgets_what_came_before(
    estimator, size, caplog
):
    quantity = isinstance(estimator, WNNRegressor)
    X, y = stream(1500, 900, quantity)
    learner = SlidingWindowLearner(estimator, classes=None if quantity else [0, 1])
    results = []
    with caplog.at_level(logging.WARNING, "dask_wnn.streaming"):
        for start in range(0, len(y), size):
            if start == 900:
                learner = pickle.loads(pickle.dumps(learner))
            results.append(
                learner.update(X[start : start + size], y[start : start + size])
            )
    (alarm,) = [result.batch for result in results if result.drift]
    assert 900 < (alarm + 1) * size <= 1300
    assert learner.history_.index[learner.history_["drift"]].tolist() == [alarm]
    assert f"batch {alarm}" in caplog.text
    assert len(learner._fit.window.rows.y) < 700


def test_partial_fit_alone_leaves_a_fits_small_steps_at_a_drift():
    X, y = stream(3000, 2500, True)
    model = WNNRegressor((8,), random_state=0).fit(X[:2000], y[:2000])
    rates = [
        model.partial_fit(X[i : i + 25], y[i : i + 25]).learning_rate_init_
        for i in range(2000, 3000, 25)
    ]
    assert min(rates[24:]) > 10 * max(rates[:20])
