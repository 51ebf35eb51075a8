"""Check given columns against those seen in training."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import validate_data

from .._data.containers import Table
from .._data.schema import Schema


def check_columns(estimator: Any, schema: Schema, sample: Any) -> None:
    """Refuse other columns than were seen in training, naming them."""
    if isinstance(sample, Table):
        return
    names = tuple(sample.columns.tolist()) if isinstance(sample, pd.DataFrame) else None
    if names == schema.names and sample.shape[1] == schema.n_columns:
        return
    if names and schema.names and set(names) == set(schema.names):
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            f"Expected {list(schema.names[:20])}, but got {list(names[:20])}; "
            "use X[estimator.feature_names_in_]."
        )
    validate_data(estimator, sample, reset=False, skip_check_array=True)
