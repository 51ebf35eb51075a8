import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, log_loss, recall_score
from sklearn.utils.class_weight import compute_sample_weight

TASKS = {
    "binary": lambda X, y: np.where(y > 0, "up", "down"),
    "multiclass": lambda X, y: 10 * np.digitize(y, [-1, 1]),
    "multilabel": lambda X, y: (X[:, :3] > 0).astype(int),
}
METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"


@pytest.fixture(params=TASKS)
def task(request, numbers):
    return request.param, numbers[0], TASKS[request.param](*numbers)


def test_the_four_kinds_of_answer_agree(task, classifier):
    kind, X, y = task
    model = classifier().fit(X[:400], y[:400])
    labels, chances, logs, logits = (getattr(model, name)(X) for name in METHODS)
    assert accuracy_score(y[400:], labels[400:]) > 0.85
    assert_allclose(np.exp(logs), chances)
    if kind == "multilabel":
        assert_allclose(chances, expit(logits))
        assert_array_equal(labels, chances > 0.5)
    else:
        logits = (
            np.column_stack([np.zeros(600), logits]) if kind == "binary" else logits
        )
        assert_allclose(chances, softmax(logits, axis=1))
        assert_array_equal(labels, model.classes_[chances.argmax(axis=1)])


@pytest.mark.parametrize("method", METHODS)
def test_lazy_answers_keep_chunks_and_index(method, task, classifier):
    _, X, y = task
    model = classifier(max_iter=2).fit(X, y)
    answer = getattr(model, method)
    expected = answer(X)
    array = answer(da.from_array(X, ((100, 0, 500), 2)))
    assert (array.shape, array.chunks[0]) == (expected.shape, (100, 0, 500))
    assert_array_equal(array.compute(), expected, strict=True)
    table = pd.DataFrame(X, index=np.arange(600) // 2 * 7)
    frame = answer(dd.from_pandas(table, 3)).compute()
    assert_array_equal(frame.index, table.index)
    assert_array_equal(frame, expected)
    if expected.ndim == 2:
        assert_array_equal(frame.columns, model.classes_)


def test_score_is_the_weighted_accuracy(task, classifier):
    _, X, y = task
    model, weights = classifier(max_iter=1).fit(X, y), np.arange(600) % 5
    expected = accuracy_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, weights) == pytest.approx(expected)
    lazy = da.from_array(X, ((0, 250, 350), 4)), da.from_array(y, 170), weights
    assert model.score(*lazy) == pytest.approx(expected)


def test_the_validation_curve_is_the_cross_entropy(numbers, classifier):
    X, y = numbers[0], np.digitize(numbers[1], [-1, 1])
    model = classifier(early_stopping=True, n_iter_no_change=12)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    expected = log_loss(y[400:], model.predict_proba(X[400:]))
    assert min(model.validation_loss_curve_) == pytest.approx(expected, rel=1e-3)


@pytest.fixture
def rare():
    """Overlapping classes, 95 to 5, with all the rare ones at the end."""
    y = np.arange(2000) >= 1900
    return np.random.default_rng(0).normal(size=(2000, 2)) + y[:, None], y


def test_balanced_weights_come_from_all_partitions(rare, classifier):
    X, y = rare
    blocks = da.from_array(X, (500, 2))
    plain = classifier(max_iter=4).fit(blocks, y)
    balanced = classifier(max_iter=4, class_weight="balanced").fit(blocks, y)
    assert recall_score(y, plain.predict(X)) < 0.3
    assert recall_score(y, balanced.predict(X)) > 0.6
    by_hand = classifier(max_iter=4).fit(
        blocks, y, compute_sample_weight("balanced", y)
    )
    assert_allclose(balanced.predict_proba(X), by_hand.predict_proba(X), atol=1e-3)


def test_class_and_sample_weights_multiply(classifier):
    X, y = np.zeros((400, 1)), np.arange(400) % 2
    model = classifier(class_weight={1: 3}).fit(X, y, np.where(y, 2.0, 1.0))
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(6 / 7, abs=0.02)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [({"1": 5}, r"class_weight names \['1'\]"), ({0: 0, 1: 0}, "weight of zero")],
)
def test_class_weights_that_cannot_be_meant_are_refused(
    weights, cause, rare, classifier
):
    with pytest.raises(ValueError, match=cause):
        classifier(class_weight=weights).fit(rare[0], rare[1].astype(int))


def test_several_multiclass_columns_are_refused(numbers, classifier):
    with pytest.raises(ValueError, match="only 0 and 1"):
        classifier().fit(numbers[0], np.arange(1200).reshape(600, 2) % 3)


def test_a_validation_label_that_training_lacks_is_named(numbers, classifier):
    X, y = numbers[0], np.arange(600) % 2
    with pytest.raises(ValueError, match="label 2 is not among"):
        classifier(early_stopping=True).fit(X, y, X_val=X, y_val=2 * y)
