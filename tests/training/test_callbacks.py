"""scikit-learn's callbacks, the progress bar, and the schedules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV

from dask_wnn import WNNRegressor
from tests.conftest import AfterEachPass


def small(**parameters):
    return WNNRegressor((16,), **{"max_iter": 6, "random_state": 0} | parameters)


def test_a_scoring_monitor_scores_every_pass_and_changes_nothing(
    waves, lazy, scheduler
):
    monitor = ScoringMonitor(
        scoring_train={"score": lambda model, X, y: model.score(X, y)}
    )
    model = small().set_callbacks(monitor).fit(*lazy)
    log = monitor.get_logs().train_scores_as_pandas
    scores = log[log["task_name"] == "pass"]["score"].tolist()
    assert len(scores) == 6 and scores[0] < scores[-1]
    assert scores[-1] == pytest.approx(model.score(*waves), abs=0.01)
    assert_array_equal(model.predict(waves[0]), small().fit(*lazy).predict(waves[0]))


@pytest.mark.parametrize("routing", [False, True])
def test_a_scoring_monitor_is_given_the_weights(waves, routing):
    (X, y), scorer = waves, make_scorer(r2_score)
    weights = np.where(y > np.median(y), 9.0, 1.0)
    with config_context(enable_metadata_routing=routing):
        if routing:
            scorer.set_score_request(sample_weight=True)
        monitor = ScoringMonitor(scoring_train=scorer)
        model = small().set_callbacks(monitor, AfterEachPass(lambda number: False))
        model.fit(X, y, weights)
    found = monitor.get_logs().train_scores[-1]["score"]
    assert found == pytest.approx(r2_score(y, model.predict(X), sample_weight=weights))


def test_a_scoring_monitor_is_given_the_validation_rows(waves):
    (X, y), held = waves, slice(100)
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="r2")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model = small().set_callbacks(monitor)
        model.fit(X[100:], y[100:], X_val=X[held], y_val=y[held])
    found = monitor.get_logs().val_scores[-1]["r2"]
    assert found == pytest.approx(r2_score(y[held], model.predict(X[held])))


def test_metadata_that_no_callback_asks_for_is_no_error(waves):
    (X, y), heard = waves, []
    with config_context(enable_metadata_routing=True):
        model = small().set_callbacks(AfterEachPass(heard.append))
        model.fit(X, y, np.ones(len(y)), X_val=X, y_val=y)
    assert heard == list(range(6))


@pytest.mark.parametrize("n_members", [1, 3])
@pytest.mark.parametrize("last", [2, 4])
def test_a_callback_stops_a_fit_and_the_model_works(waves, n_members, last):
    heard = []

    def stop(number):
        heard.append(number)
        return number == last

    model = small(n_members=n_members, max_iter=4 if n_members > 1 else 8)
    model.set_callbacks(AfterEachPass(stop)).fit(*waves)
    assert heard == list(range(last + 1))
    # A blend's first four passes are its trials.
    assert model.n_iter_ == (1 if (n_members, last) == (3, 4) else last + 1)
    assert model.score(*waves) > 0


def test_an_error_in_a_callback_leaves_the_estimator_unfitted(waves):
    model = small().set_callbacks(AfterEachPass(lambda number: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        model.fit(*waves)
    assert not hasattr(model, "n_iter_")


def test_callbacks_survive_a_clone_and_a_search(waves, capsys):
    heard = []
    clone(small().set_callbacks(AfterEachPass(lambda n: heard.append(n)))).fit(*waves)
    assert len(heard) == 6
    search = GridSearchCV(small(), {"dropout": [0.0]}, cv=2)
    search.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(*waves)
    assert "WNNRegressor" in capsys.readouterr().out


def test_the_progress_bar_shows_loss_and_speed(waves, capsys):
    model = small(max_iter=2, verbose=1).fit(*waves)
    shown = capsys.readouterr().err
    assert "2/2" in shown and "rows/s" in shown
    assert f"loss={model.loss_curve_[-1]:.4g}" in shown


@pytest.mark.parametrize(
    ("schedule", "left"),
    [
        ("linear", lambda t: np.minimum(t / 0.15, 1 - t)),
        ("cosine", lambda t: np.minimum(t / 0.15, (1 + np.cos(np.pi * t)) / 2)),
        ("constant", np.ones_like),
    ],
)
def test_the_rate_follows_its_schedule(schedule, left):
    # Each pass is one small step of plain SGD, so the loss falls by the rate's share.
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    options = {"solver": "sgd", "momentum": 0.0, "batch_size": 50, "weight_decay": 0.0}
    model = small(
        max_iter=20, learning_rate_init=1e-3, learning_rate=schedule, **options
    )
    falls = -np.diff(model.fit(X, y).loss_curve_)
    expected = left((np.arange(19) + 0.5) / 20)
    assert_allclose(falls / falls.sum(), expected / expected.sum(), atol=0.004)
