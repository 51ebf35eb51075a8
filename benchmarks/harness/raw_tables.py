"""Raw tables that come with their split, and the form that boosted trees need."""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from .datasets import QUICK_ROWS, is_regression, take
from .metrics import error

CALENDAR = "year", "month", "day", "day_of_week", "hour"


def load_raw(settings, name):
    """Split a table as its ``is_test`` says, or else at random."""
    frame = pd.read_parquet(settings.data / f"{name}.parquet")
    frame = frame[:: settings.pick(1, len(frame) // QUICK_ROWS)]
    chosen = np.random.default_rng(0).random(len(frame)) < 0.2
    is_test = np.asarray(frame.get("is_test", chosen))
    X = frame.drop(columns=["target", "is_test"], errors="ignore")
    return take(
        X, frame["target"].to_numpy(), *map(np.flatnonzero, (~is_test, is_test))
    )


def is_free_text(column):
    return column.dtype == "str" and column.str.count(" ").mean() > 5


def for_trees(split):
    """Give both tables in numbers, shared categories and free text, plainly named."""
    X, columns = pd.concat([split.X_train, split.X_test], ignore_index=True), []
    for _, column in X.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            columns.append((column - column.min()).dt.total_seconds())
            columns += [getattr(column.dt, part) for part in CALENDAR]
        elif pd.api.types.is_numeric_dtype(column) or is_free_text(column):
            columns.append(column)
        else:
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            columns.append(pd.Series(codes, dtype="category"))
    X = pd.concat(columns, axis=1, keys=[f"x{j}" for j in range(len(columns))])
    return split._replace(
        X_train=X[: len(split.y_train)], X_test=X[len(split.y_train) :]
    )


def scores(model, split):
    """Give the error (RMSE, 1 − AUC, or log loss for more classes) and any log loss."""
    y = split.y_test
    if is_regression(y):
        return {"error": error(y, model.predict(split.X_test)), "log loss": np.nan}
    shares, classes = model.predict_proba(split.X_test), model.classes_
    loss = log_loss(y, shares, labels=classes)
    ranked = (
        loss if len(classes) > 2 else 1 - roc_auc_score(y == classes[1], shares[:, 1])
    )
    return {"error": float(ranked), "log loss": float(loss)}
