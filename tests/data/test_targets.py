"""Labels come back as they were given, and targets in their own units."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn._data.labels import MAX_CLASSES

LABELS = {
    "text": np.array(["low", "mid", "high"]),
    "objects": np.array(["low", "mid", "high"], object),
    "booleans": np.array([False, False, True]),
    "signs": np.array([-1, 0, 1], np.int8),
    "tens": np.array([10, 20, 30]),
    "floats": np.array([1.0, 2.0, 5.0], np.float32),
    "huge": np.array([2**63 + 1, 2**63 + 2, 2**63 + 3], np.uint64),
}


@pytest.fixture
def grades(numbers):
    return numbers[0], np.digitize(numbers[1], [-1, 1])


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_keep_their_values_and_type(labels, grades, classifier):
    X, y = grades[0], labels[grades[1]]
    blocks = da.from_array(X, (250, 4))
    model = classifier().fit(blocks, da.from_array(y, 100))
    assert_array_equal(model.classes_, np.unique(labels), strict=True)
    predicted = model.predict(X)
    assert predicted.dtype == model.predict(blocks).dtype == labels.dtype
    assert model.score(X, y) == (predicted == y).mean() > 0.9
    series = model.predict(dd.from_pandas(pd.DataFrame(X), 2))
    assert series.dtype == series.compute().dtype
    assert series.compute().tolist() == predicted.tolist()


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        ("text", "category"),
        ("text", "string"),
        ("text", np.dtypes.StringDType()),
        ("tens", "category"),
        ("tens", "Int64"),
        ("tens", "int64[pyarrow]"),
        ("tens", object),
        ("booleans", "boolean"),
        ("booleans", "category"),
    ],
    ids=str,
)
def test_labels_in_other_types_give_the_same_model(labels, dtype, grades, classifier):
    X, y = grades[0], LABELS[labels][grades[1]]
    typed = pd.Series(y).astype(dtype) if isinstance(dtype, str) else y.astype(dtype)
    model, plain = classifier().fit(X, typed), classifier().fit(X, y)
    assert model.predict(X).tolist() == plain.predict(X).tolist()
    assert model.score(X, typed) == plain.score(X, y)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", "b", None], "y contains NaN"),
        (["a", "b", np.nan], "y contains NaN"),
        ([0, 1, np.nan], "y contains NaN"),
        ([0, 1, np.inf], "y contains infinity"),
        (["a", "b", " "], "blank"),
        (["a", "b", "b "], "'b' and 'b ' differ only in surrounding spaces"),
        (["a", "b", 1], "Unknown label type"),
        ([0, 1, 1.5], "continuous"),
    ],
)
def test_doubtful_labels_are_refused(labels, cause, grades, classifier):
    X, codes = grades
    with pytest.raises(ValueError, match=cause):
        classifier().fit(X, [labels[code] for code in codes])


def test_score_refuses_labels_that_could_never_match(grades, classifier):
    X, y = grades[0], LABELS["text"][grades[1]]
    model = classifier(max_iter=1).fit(X, y)
    with pytest.raises(ValueError, match="surrounding spaces"):
        model.score(X, np.char.add(" ", y))
    with pytest.raises(ValueError, match="mixes text labels with numbers"):
        model.score(X, grades[1])
    assert model.score(X, ["other"] * len(X)) == 0


def test_too_many_classes_are_refused(classifier):
    y = np.arange(MAX_CLASSES + 1)
    with pytest.raises(ValueError, match="over 10,000 classes"):
        classifier().fit(y[:, None], y)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.nan, "NaN"),
        (None, "NaN"),
        (np.inf, "infinity"),
        ("a", "numbers"),
        (1e200, "beyond"),
    ],
)
def test_bad_quantities_are_refused(value, cause, numbers, regressor):
    X, y = numbers
    with pytest.raises(ValueError, match=f"y .*{cause}"):
        regressor().fit(X, [*y[1:], value])


@pytest.mark.parametrize(("centre", "scale"), [(1e9, 1), (1e-9, 1e-12), (0, 1e30)])
def test_the_units_of_the_target_do_not_matter(centre, scale, numbers, regressor):
    X, y = numbers
    found = regressor().fit(X, centre + scale * y).predict(X)
    assert_allclose(
        (found - centre) / scale, regressor().fit(X, y).predict(X), atol=0.01
    )


def test_a_constant_target_is_predicted_exactly(numbers, regressor):
    X, y = numbers[0], np.full(600, 0.1)
    model = regressor().fit(da.from_array(X, (250, 4)), y)
    assert_array_equal(model.predict(X), y)
    assert model.score(X, y) == 1
