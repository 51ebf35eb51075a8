"""Store one of everything that can be saved, and what it predicts.

Run it once with each release that raises the format's version, and keep the older
folders. ``tests/test_stored.py`` opens them all.
"""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    TStatisticSelector,
    WNNClassifier,
    WNNRegressor,
    save,
)

NUMBERS = ["flow", "cost"]
SMALL = {"hidden_layer_sizes": (6,), "n_ramps": 2, "max_iter": 40, "random_state": 0}


def table(n_rows, seed):
    """Give every kind of column, a quantity that depends on them, and its class."""
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.integers(0, 900, n_rows), "D")
    X = pd.DataFrame(
        {
            "flow": rng.normal(size=n_rows).round(2),
            "cost": rng.lognormal(0, 2, n_rows).round(2),
            "site": rng.choice(["a", "é", "007", "1.50", "true", None], n_rows),
            "code": pd.Categorical(rng.integers(1, 5, n_rows)),
            "day": pd.Timestamp("2020-01-01") + days,
            "zoned": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + days[::-1],
            "wait": pd.to_timedelta(rng.integers(0, 500, n_rows), "s"),
        }
    )
    y = X["flow"] + X["site"].isin(["é", "007"]) + (X["code"] == 2) + days.days / 900
    X.loc[::9, "flow"] = np.nan
    return X, y, pd.cut(y, [-99, 0.5, 1.6, 99], labels=["low", "mid", "top"])


def probe():
    """Give rows to predict, with an outlier and an unseen category among them."""
    X = table(30, 1)[0]
    X.loc[1, "flow"], X.loc[2, "site"] = 40.0, "new"
    return X


def columns_for(name, X):
    """Give the columns that the stored object of this name reads."""
    return X[NUMBERS].fillna(0) if name in ("selector", "mixed", "multilabel") else X


def answer(name, model):
    """Give what a stored object says of the probe."""
    X = columns_for(name, probe())
    if name == "selector":
        return model.transform(X).to_numpy()
    is_classifier = hasattr(getattr(model, "estimator_", model), "classes_")
    return model.predict_proba(X) if is_classifier else model.predict(X)


def _stream(estimator, X, y, **options):
    learner = SlidingWindowLearner(estimator, **options)
    for start in range(0, len(X), 20):
        learner.update(X[start : start + 20], y[start : start + 20])
    return learner


def _build():
    X, y, labels = table(400, 0)
    numbers = columns_for("mixed", X)
    many = pd.concat([X] * 200, ignore_index=True)  # More values than are counted.
    many.loc[4000:, "site"] = [f"id{i}" for i in range(len(many) - 4000)]
    members = [WNNClassifier(**SMALL), LogisticRegression()]
    return {
        "classifier": WNNClassifier(**SMALL).fit(X, labels),
        "regressor": WNNRegressor(**SMALL).fit(X, y),
        "blend": WNNClassifier((6,), n_members=3, random_state=0).fit(X, labels),
        "multilabel": WNNClassifier(**SMALL).fit(numbers, np.c_[y > 1, y > 2]),
        "ids": WNNRegressor(**SMALL | {"max_iter": 2}).fit(many, np.tile(y, 200)),
        "ensemble": ReorderingEnsembleClassifier(
            WNNClassifier(**SMALL), 3, threshold=None, random_state=0
        ).fit(X, labels),
        "mixed": ReorderingEnsembleClassifier(members, random_state=0).fit(
            numbers, labels
        ),
        "learner": _stream(
            WNNClassifier((6,), random_state=0),
            X,
            labels,
            checkpoint="checkpoint.wnn",
            checkpoint_every=10,
        ),
        "window": _stream(WNNRegressor(**SMALL).fit(X, y), X, y, window=4),
        "selector": TStatisticSelector(k=1).fit(numbers, labels),
    }


if __name__ == "__main__":
    version = WNNClassifier().__getstate__()["version"]
    folder = Path(__file__).resolve().with_name(f"format-{version}")
    folder.mkdir()
    os.chdir(folder)
    expected = {}
    for name, model in _build().items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
        if name != "mixed":
            save(model, f"{name}.wnn")
        expected[name] = answer(name, model).round(7).tolist()
    Path("expected.json").write_text(json.dumps(expected) + "\n")
