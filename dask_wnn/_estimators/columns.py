"""An estimator's view of its columns: their names, their check, and their report."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from .._data.containers import Records, as_features, to_external
from .._data.names import given_labels
from .._data.schema import Schema
from .._data.table import Table
from .._model.encoder import Encoder


def check_columns(estimator: Any, schema: Schema, sample: Any) -> None:
    """Refuse, at the call and in scikit-learn's words, other columns than were seen.

    Records are matched by key when they are read, as each partition is by name.
    """
    if isinstance(sample, Table | Records):
        return
    given = given_labels(sample)
    labels = None if given is None else tuple(given)
    if labels in (schema.columns, schema.names) and sample.shape[1] == schema.n_columns:
        return
    if schema.completed(sample) is not sample:
        return
    if labels and schema.names and set(labels) == set(schema.names):
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            f"Expected {list(schema.names[:20])}, but got {list(labels[:20])}; "
            "use X[estimator.feature_names_in_]."
        )
    validate_data(estimator, to_external(sample), reset=False, skip_check_array=True)
    schema.source(as_features(sample), slice(0, 0))


def describe_columns(schema: Schema, encoder: Encoder | None) -> pd.DataFrame:
    """Give a row for each of the user's columns. ``encoder`` has the values kept."""
    n_values, n_words = np.full((2, schema.n_columns), np.nan)
    kinds = np.array(schema.kinds or ["sparse"] * schema.n_sparse, object)
    for j in schema.categorical:
        kinds[j] += "" if kinds[j] in ("category", "text") else " and category"
    kinds[schema.full_columns] = "number"
    zones = np.full(schema.n_columns, None)
    zones[schema.numeric] = schema.zones
    if encoder is not None:
        n_values[schema.categorical] = [len(v.values) for v in encoder.vocabularies]
        counts = np.bincount(encoder.bag_columns, minlength=schema.n_columns)
        n_words[schema.worded] = counts[schema.worded]
    missing = np.full(schema.n_columns, np.nan)
    missing[: len(schema.n_missing)] = schema.n_missing / max(schema.n_rows, 1)
    return pd.DataFrame(
        {
            "kind": kinds,
            "values": pd.array(n_values, "Int64"),
            "words": pd.array(n_words, "Int64"),
            "zone": zones,
            "missing": missing,
        },
        pd.Index(schema.labels),
    )
