"""Parameters, validation, further training, and failure."""

import copy

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from dask_wnn import WNNClassifier

BAD = {
    "hidden_layer_sizes": [(), (0,), (2.5,), "wide", [[4]]],
    "activation": ["relu", None, ("morlet", "morlet")],
    "preset": ["best", None],
    "n_members": [0, "many"],
    "skip_connection": ["no", 1],
    "scaling": ["minmax", False],
    "n_ramps": [-1, 65, 2.5],
    "solver": ["lbfgs", ["adam"]],
    "learning_rate_init": [0, np.nan, np.inf, "0.1"],
    "learning_rate": [0.1, "adaptive"],
    "momentum": [1, -0.1],
    "batch_size": [0, 1.5, True],
    "max_iter": [0, None],
    "weight_decay": [-1],
    "dropout": [1, (0.1, 0.1), (-0.1,)],
    "early_stopping": ["yes"],
    "validation_fraction": [0, 1],
    "n_iter_no_change": [0],
    "tol": [-1],
    "n_replicas": [0, "workers"],
    "mix_partitions": [None],
    "averaging": ["mean"],
    "class_weight": ["auto", {0: -1}, [1, 2]],
    "checkpoint": [True],
    "n_jobs": [0, 1.0],
    "warm_start": ["no"],
    "random_state": [-1, "seed"],
    "verbose": [-1],
}


@pytest.mark.parametrize("name", WNNClassifier().get_params())
def test_a_bad_parameter_is_named(name, numbers, classifier):
    X, y = numbers[0], numbers[1] > 0
    for value in BAD[name]:
        for method in ("fit", "partial_fit"):
            with pytest.raises(ValueError, match=name):
                getattr(classifier(**{name: value}), method)(X, y)


def test_a_parameter_changed_in_place_is_checked_again(numbers, classifier):
    model = classifier(class_weight={True: 2}).partial_fit(numbers[0], numbers[1] > 0)
    model.class_weight[True] = -2
    with pytest.raises(ValueError, match="class_weight"):
        model.partial_fit(numbers[0], numbers[1] > 0)


def test_the_loss_curve_has_an_entry_for_each_pass(numbers, regressor):
    X, y = numbers
    model = regressor().fit(X, y)
    assert model.n_iter_ == len(model.loss_curve_) == 12
    assert model.validation_loss_curve_ is None
    last = np.mean((model.predict(X) - y) ** 2) / y.var() / 2
    assert model.loss_curve_[0] > model.loss_curve_[-1] == pytest.approx(last, rel=0.3)


@pytest.mark.parametrize("lazy", ["neither", "training", "validation"])
def test_early_stopping_keeps_the_best_pass_on_x_val(lazy, numbers, regressor):
    X, y = numbers
    train = da.from_array(X, (300, 4)) if lazy == "training" else X
    held = da.from_array(X, (250, 2)) if lazy == "validation" else X
    model = regressor(max_iter=50, early_stopping=True, n_iter_no_change=3)
    model.fit(train, y, X_val=held, y_val=-y)  # Learning can only hurt here.
    curve = model.validation_loss_curve_
    assert len(curve) == model.n_iter_ < 20
    loss = np.mean((model.predict(X) + y) ** 2) / y.var() / 2
    assert loss == pytest.approx(min(curve), rel=1e-3)


def test_a_bad_validation_set_is_named(numbers, regressor):
    X, y = pd.DataFrame(numbers[0], columns=list("abcd")), numbers[1]
    for X_val, y_val in [
        (X, None),
        (None, y),
        (X, y[1:]),
        (X[:0], y[:0]),
        (X[list("abc")], y),
        (X.rename(columns={"d": "e"}), y),
        (X.assign(a=np.inf), y),
        (X, np.full(600, np.nan)),
        (X, np.column_stack([y, y])),
    ]:
        with pytest.raises(ValueError, match=r"[Xy]_val"):
            regressor(early_stopping=True).fit(X, y, X_val=X_val, y_val=y_val)


def test_warm_start_carries_on_and_a_plain_fit_does_not(numbers, regressor):
    X, y = numbers
    cold, warm = (regressor(max_iter=2, warm_start=w).fit(X, y) for w in (False, True))
    first = cold.loss_curve_
    assert cold.fit(X, y).loss_curve_ == first
    assert warm.fit(X, y).loss_curve_[:2] == first
    assert warm.n_iter_ == 4
    assert warm.loss_curve_[2] < first[0] / 4
    with pytest.raises(ValueError, match="warm_start cannot change"):
        warm.set_params(hidden_layer_sizes=(3,)).fit(X, y)


def test_partial_fit_carries_on_after_early_stopping(numbers, regressor):
    X, y = numbers
    model = regressor(max_iter=2, early_stopping=True).fit(X, y)
    before = model.score(X, y)
    for _ in range(10):
        model.partial_fit(X, y)
    assert model.n_iter_ == 12
    assert 1 - model.score(X, y) < (1 - before) / 2


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_lazy_prediction_is_of_the_model_as_it_was(method, numbers, regressor):
    X, y = numbers
    model = regressor(max_iter=1, warm_start=True).fit(X, y)
    expected, twin = model.predict(X), copy.copy(model)
    inputs = da.from_array(X, (200, 4)), dd.from_pandas(pd.DataFrame(X), 3)
    earlier = [model.predict(lazy) for lazy in inputs]
    for rows in (slice(8), slice(None)):
        getattr(model, method)(X[rows], y[rows])
    model.coefs_[0][:] = np.nan
    for lazy, before in zip(inputs, earlier, strict=True):
        before, after = da.compute(before, model.predict(lazy))
        assert_array_equal(before, expected)
        assert np.abs(after - expected).max() > 0.1
    assert_array_equal(twin.predict(X), expected)


def test_predicting_computes_nothing(numbers, regressor):
    X, y = numbers
    broken = da.from_array(X, (200, 4)).map_blocks(lambda _: 1 / 0, meta=X[:0])
    lazy = regressor(max_iter=1).fit(X, y).predict(broken)
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


@pytest.mark.parametrize("solver", ["adam", "adamax", "sgd"])
@pytest.mark.parametrize("rate", [3, 1e3, 1e30])
def test_a_huge_learning_rate_gives_a_model_or_names_itself(
    rate, solver, numbers, classifier, regressor
):
    X, y = numbers
    for make, target, floor in ((regressor, y, -0.25), (classifier, y > 0, 0.45)):
        model = make(learning_rate_init=rate, solver=solver)
        try:
            model.fit(X, target)
        except ValueError as error:
            assert "diverged" in str(error) and "learning_rate_init" in str(error)
            assert not hasattr(model, "n_iter_")
        else:
            assert model.score(X, target) > floor


def test_a_failed_fit_leaves_the_estimator_as_it_was(numbers, regressor):
    X, y = numbers
    spoiled = np.vstack([X[1:], np.full(4, np.inf)])
    model = regressor(max_iter=1)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(spoiled, y)
    assert not hasattr(model, "n_features_in_")
    for call in (lambda: check_is_fitted(model), lambda: model.predict(X)):
        with pytest.raises(NotFittedError):
            call()

    expected = model.fit(X, y).predict(X)
    for train in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="infinity"):
            train(spoiled, y)
        model.set_params(learning_rate_init=1e30)
        with pytest.raises(ValueError, match="diverged"):
            train(X, y)
    assert_array_equal(model.predict(X), expected)
