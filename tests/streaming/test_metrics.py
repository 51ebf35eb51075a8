import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import SGDClassifier

from dask_wnn import SlidingWindowLearner, WNNClassifier, WNNRegressor


def stream(learner, X, y, size=60):
    starts = range(0, len(y), size)
    return [learner.update(X[i : i + size], y[i : i + size]) for i in starts][1:]


def reference(truth, predicted, chances, loss):
    """Give the metrics of 0/1 columns, by scikit-learn."""
    columns = list(zip(truth.T, predicted.T, chances.T, strict=True))
    return {
        "accuracy": (truth == predicted).all(axis=1).mean(),
        "sensitivity": np.mean([metrics.recall_score(t, p) for t, p, _ in columns]),
        "specificity": np.mean([metrics.recall_score(~t, ~p) for t, p, _ in columns]),
        "auc": np.mean([metrics.roc_auc_score(t, c) for t, _, c in columns]),
        "log_loss": loss,
    }


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
def test_class_metrics_agree_with_scikit_learn(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(480, 3))
    noisy = X + rng.normal(size=X.shape)
    y = {
        "binary": np.where(noisy[:, 0] > 0.5, "yes", "no"),
        "multiclass": noisy.argmax(axis=1) * 10,
        "multilabel": (noisy > 0) * 1,
    }[kind]
    learner = SlidingWindowLearner(WNNClassifier(random_state=0))
    results = stream(learner, X, y)

    def expected(results, y):
        predicted = np.concatenate([result.predictions for result in results])
        chances = np.concatenate([result.probabilities for result in results])
        if kind == "multilabel":
            loss = sum(map(metrics.log_loss, y.T, chances.T))
            return reference(y > 0, predicted > 0, chances, loss)
        loss, start = metrics.log_loss(y, chances), int(kind == "binary")
        truth, predicted = (v[:, None] == np.unique(y)[start:] for v in (y, predicted))
        return reference(truth, predicted, chances[:, start:], loss)

    last, overall = results[-1], expected(results, y[60:])
    assert dict(last.metrics) == pytest.approx(expected([last], y[-60:]))
    overall["auc"] = pytest.approx(overall["auc"], abs=0.002)
    assert dict(last.cumulative) == pytest.approx(overall)
    assert learner.metrics_ == last.cumulative
    row = [60, *last.metrics.values(), *last.cumulative.values()]
    assert learner.history_.loc[7].tolist() == row


@given(st.sampled_from([0, 1e9]), st.sampled_from([(), (1,), (3,)]), st.integers(2, 40))
def test_error_metrics_agree_with_scikit_learn(offset, shape, size):
    rng = np.random.default_rng(size)
    X, y = rng.normal(size=(4 * size, 2)), offset + rng.normal(size=(4 * size, *shape))
    results = stream(SlidingWindowLearner(WNNRegressor(random_state=0)), X, y, size)
    predicted = np.concatenate([result.predictions for result in results])
    for found, count in (results[-1].metrics, size), (results[-1].cumulative, 3 * size):
        pair = y[-count:], predicted[-count:]
        assert dict(found) == pytest.approx(
            {
                "mse": metrics.mean_squared_error(*pair),
                "mae": metrics.mean_absolute_error(*pair),
                "r2": metrics.r2_score(*pair),
            },
            rel=1e-5,
        )


def test_undefined_metrics_are_nan(batches, new_learner):
    learner, (X, y) = new_learner(), batches(1)[0]
    assert np.isnan([*learner.update(X, y).metrics.values()]).all()
    found = learner.update(X[y == 1], y[y == 1]).metrics
    assert np.isnan([found["auc"], found["specificity"]]).all()
    assert found["sensitivity"] == found["accuracy"]
    regression = SlidingWindowLearner(WNNRegressor())
    assert np.isnan(stream(regression, X, X[:, 0] * 0 + 0.1, 20)[0].metrics["r2"])


def test_a_class_that_was_unknown_counts_as_given_no_chance():
    rng = np.random.default_rng(0)
    y = np.concatenate([[5] * 120, rng.choice([2, 5], 60), rng.choice([2, 5, 3], 120)])
    X = y[:, None] + rng.normal(size=(300, 1))
    results = stream(SlidingWindowLearner(WNNClassifier(random_state=0)), X, y)
    chances, classes = np.zeros((4, 60, 3)), np.array([2, 3, 5])
    for table, result in zip(chances, results, strict=True):
        table[:, classes.searchsorted(result.classes)] = result.probabilities
    chances, predicted = np.vstack(chances), np.hstack([r.predictions for r in results])
    truth, predicted = (v[:, None] == classes for v in (y[60:], predicted))
    expected = reference(truth, predicted, chances, metrics.log_loss(y[60:], chances))
    assert dict(results[-1].cumulative) == pytest.approx(expected, abs=0.005)


def test_margins_give_an_auc_but_no_log_loss(batches):
    learner = SlidingWindowLearner(SGDClassifier(random_state=0), classes=[0, 1])
    first, (X, y) = batches(2)
    learner.update(*first)
    expected = metrics.roc_auc_score(y, learner.estimator_.decision_function(X))
    result = learner.update(X, y)
    assert result.metrics["auc"] == pytest.approx(expected)
    assert result.cumulative["auc"] == pytest.approx(expected, abs=0.01)
    assert np.isnan(result.metrics["log_loss"]) and result.probabilities is None
