"""scikit-learn's own checks and tools."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from numpydoc.docscrape import ClassDoc, FunctionDoc
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from dask_wnn import WNNClassifier, WNNRegressor, load, make_indexable, save

ESTIMATORS = [
    kind(hidden_layer_sizes=(16,), max_iter=30)
    for kind in (WNNClassifier, WNNRegressor)
]
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "Repeating a row changes the minibatches, so the model is only close to the "
        "weighted one. test_weights_act_as_repeated_rows compares them."
    )
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=["classifier", "regressor"])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_pipeline_passes_on_weights(numbers, regressor):
    X, y = numbers
    weights, scaled = np.arange(600) % 3, StandardScaler().fit_transform(X)
    pipeline = make_pipeline(StandardScaler(), regressor())
    pipeline.fit(X, y, wnnregressor__sample_weight=weights)
    expected = regressor().fit(scaled, y, weights).predict(scaled)
    assert_array_equal(pipeline.predict(X), expected)
    assert "WNNRegressor" in estimator_html_repr(pipeline)


def test_weights_and_validation_rows_are_routed(numbers, regressor):
    X, y = numbers
    weights, held = np.arange(600) % 3, {"X_val": X[:50], "y_val": y[:50]}
    with sklearn.config_context(enable_metadata_routing=True):
        model = regressor(early_stopping=True)
        model.set_fit_request(sample_weight=True, X_val=True, y_val=True)
        model.set_score_request(sample_weight=True)
        params = {"sample_weight": weights, **held}
        scores = cross_validate(model, X, y, cv=KFold(2), params=params)["test_score"]
    model = regressor(early_stopping=True).fit(X[300:], y[300:], weights[300:], **held)
    assert scores[0] == model.score(X[:300], y[:300], weights[:300])


def test_calibration_undoes_a_bias(numbers, classifier):
    X = pd.DataFrame({"x": numbers[0][:, 0], "word": "same"})
    y = np.where(numbers[1] > 0, "up", "down")
    biased = classifier(class_weight={"up": 20})
    calibrated = CalibratedClassifierCV(biased, cv=3).fit(X, y)
    losses = [log_loss(y, m.predict_proba(X)) for m in (calibrated, biased.fit(X, y))]
    assert losses[0] < 0.7 * losses[1]


def test_inspection_finds_the_columns_that_matter(numbers, regressor):
    X = pd.DataFrame({"x": numbers[0][:, 0], "noise": numbers[0][:, 1]})
    X["word"] = pd.Categorical(np.where(numbers[0][:, 2] > 0, "on", "off"))
    y = X["x"] + (X["word"] == "on")
    model = regressor().fit(X, y)
    found = permutation_importance(model, X, y, random_state=0).importances_mean
    assert_allclose(found, np.array([2, 0, 0.5]) / 1.25, atol=0.2)
    effect = partial_dependence(model, X, ["word"], categorical_features=["word"])
    assert np.ptp(effect["average"]) == pytest.approx(1, abs=0.1)


def documented(section):
    return [name for entry in section for name in entry.name.split(", ")]


@pytest.mark.parametrize("kind", [WNNClassifier, WNNRegressor])
def test_class_docstrings_match_the_code(kind, numbers):
    doc, parameters = ClassDoc(kind), inspect.signature(kind).parameters
    assert documented(doc["Parameters"]) == list(parameters)
    for entry in doc["Parameters"]:
        default = repr(parameters[entry.name].default).replace("'", '"')
        stated = entry.type.partition("default=")[2] or "None"
        assert stated == default or float(stated) == float(default), entry.name
    X = pd.DataFrame(numbers[0], columns=list("abcd"))
    model = kind(max_iter=1).fit(X, numbers[1] > 0)
    fitted = {name for name in dir(model) if name[-1] == "_" and name[0] != "_"}
    assert set(documented(doc["Attributes"])) == fitted
    assert all(hasattr(model, name) for name in fitted)


def test_both_estimators_have_the_same_defaults():
    classifier, regressor = WNNClassifier().get_params(), WNNRegressor().get_params()
    differing = {name for name, _ in classifier.items() ^ regressor.items()}
    assert differing == {"class_weight", "loss", "quantile", "power"}


@pytest.mark.parametrize(
    "function",
    [make_indexable, save, load]
    + [
        method
        for kind in (WNNClassifier, WNNRegressor)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if name.endswith(("fit", "score", "function", "predict", "proba"))
        and name[0] != "_"
    ],
    ids=lambda function: function.__qualname__,
)
def test_function_docstrings_match_signatures(function):
    expected = [
        name for name in inspect.signature(function).parameters if name != "self"
    ]
    assert documented(FunctionDoc(function)["Parameters"]) == expected
