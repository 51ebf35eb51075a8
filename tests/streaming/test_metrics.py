from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import SGDClassifier

from dask_wnn import SlidingWindowLearner, WNNClassifier, WNNRegressor
from dask_wnn._io.format.tally import pack_tally, unpack_tally
from dask_wnn._model.metrics import (
    ClassTally,
    RegressionTally,
    exact_auc,
    merge_tallies,
)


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
            loss = sum(map(metrics.log_loss, y.T, chances.T, strict=True))
            return reference(y > 0, predicted > 0, chances, loss)
        loss, start = metrics.log_loss(y, chances), int(kind == "binary")
        truth, predicted = (v[:, None] == np.unique(y)[start:] for v in (y, predicted))
        return reference(truth, predicted, chances[:, start:], loss)

    last, overall = results[-1], expected(results, y[60:])
    assert dict(last.metrics) == pytest.approx(expected([last], y[-60:]))
    overall["auc"] = pytest.approx(overall["auc"], abs=0.002)
    assert dict(last.cumulative) == pytest.approx(overall)
    assert learner.metrics_ == last.cumulative
    row = [60, *last.metrics.values(), *last.cumulative.values(), last.drift]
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
    assert np.isnan(stream(regression, X[:2], X[:2, 0], 1)[0].metrics["r2"])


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


def merged(tallies):
    """Merge tallies, each of which has been through its stored form."""
    return reduce(merge_tallies, (unpack_tally(pack_tally(tally)) for tally in tallies))


@pytest.mark.parametrize("pos_label", ["a", "b", "c"])
def test_weighted_class_tallies_judge_the_positive_label(pos_label):
    rng, classes = np.random.default_rng(0), np.array(["a", "b", "c"])
    chances, weights = rng.dirichlet([1, 1, 1], 400).T, rng.integers(0, 4, 400) / 2
    codes = (chances + rng.random((3, 400))).argmax(axis=0)
    truth, predicted = (np.arange(3)[:, None] == c for c in (codes, chances.argmax(0)))
    tally = merged(
        ClassTally.of(
            classes,
            False,
            truth[:, rows],
            predicted[:, rows],
            chances[:, rows],
            True,
            weights[rows],
            pos_label,
        )
        for rows in np.split(np.arange(400), [1, 150])
    )
    i, given = classes.searchsorted(pos_label), {"sample_weight": weights}
    auc = metrics.roc_auc_score(truth[i], chances[i], **given)
    assert exact_auc(truth[[i]], chances[[i]], weights) == pytest.approx(auc)
    assert tally.values() == (
        pytest.approx(metrics.accuracy_score(codes, chances.argmax(axis=0), **given)),
        pytest.approx(metrics.recall_score(truth[i], predicted[i], **given)),
        pytest.approx(metrics.recall_score(~truth[i], ~predicted[i], **given)),
        pytest.approx(auc, abs=0.002),
        pytest.approx(metrics.log_loss(codes, chances.T, **given)),
    )


@pytest.mark.parametrize("levels", [(0.3,), (0.9, 0.1), (0.2, 0.5, 0.95)])
def test_weighted_quantile_tallies_agree_with_scikit_learn(levels):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=300), rng.integers(0, 4, 300) / 2
    middle = 0.5 * y + rng.normal(size=300)
    predicted = middle[:, None] + 3 * (np.array(levels) - 0.5) * (len(levels) > 1)
    tally = merged(
        RegressionTally.of(y[rows], predicted[rows], weights[rows], levels)
        for rows in np.split(np.arange(300), [1, 100])
    )
    given = {"sample_weight": weights}
    losses = [
        metrics.mean_pinball_loss(y, column, alpha=level, **given)
        for column, level in zip(predicted.T, levels, strict=True)
    ]
    low = predicted.min(axis=1) if len(levels) > 1 else -np.inf
    covered = (low <= y) & (y <= predicted.max(axis=1))
    errors = metrics.mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [error(y, middle, **given) for error in errors]
    expected += [np.mean(losses), np.average(covered, weights=weights)]
    assert tally.values() == pytest.approx(expected)
