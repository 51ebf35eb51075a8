"""Measures of error."""

import numpy as np

from .datasets import is_regression


def error(y, predictions):
    """Root mean squared error in regression; percent wrong in classification."""
    predictions = np.asarray(predictions)
    if is_regression(y):
        return float(np.sqrt(np.mean((predictions - y) ** 2, dtype=np.float64)))
    return float(100 * np.mean(predictions != y))


def held_out_error(model, split):
    return error(split.y_test, model.predict(split.X_test))


def ratio(ours, theirs):
    """Divide errors, where two perfect scores are a tie."""
    with np.errstate(divide="ignore"):
        return 1.0 if ours == theirs else float(np.divide(ours, theirs))


def geometric_mean(values):
    with np.errstate(divide="ignore"):
        return float(np.exp(np.mean(np.log(list(values)))))
