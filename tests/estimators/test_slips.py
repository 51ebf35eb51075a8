"""Common slips get an error that gives the remedy."""

import pandas as pd
import pytest

from dask_wnn import ReorderingEnsembleClassifier, save


def test_each_slip_is_named(numbers, regressor, tmp_path):
    X, y = pd.DataFrame(numbers[0], columns=list("abcd")), numbers[1]
    model, ensemble = regressor(max_iter=1).fit(X, y), ReorderingEnsembleClassifier()
    slips = {
        "the column itself": lambda: model.fit(X, "a"),
        r"\[record\]": lambda: model.predict(dict(X.iloc[0])),
        "iloc": lambda: model.predict(X.iloc[0]),
        "learning_rate_init": lambda: regressor(learning_rate=0.01).fit(X, y),
        "model comes first": lambda: save("model.wnn", model),
        "model.wnn: there is no such": lambda: save(model, tmp_path / "no/model.wnn"),
        "estimator=WNN": lambda: ensemble.set_params(estimator__max_iter=1),
    }
    for remedy, slip in slips.items():
        with pytest.raises((ValueError, TypeError, OSError), match=remedy):
            slip()


def test_a_category_of_booleans_matches_zeros_and_ones(numbers, regressor):
    flags = numbers[1] > 0
    model = regressor().fit(pd.DataFrame({"on": pd.Categorical(flags)}), flags * 5.0)
    found = model.predict(pd.DataFrame({"on": [0, 1]}))
    assert found == pytest.approx([0, 5], abs=0.1)
