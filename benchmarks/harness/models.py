"""Our estimators and the usual peers, each chosen to suit a target ``y``."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dask_wnn import WNNClassifier, WNNRegressor

from .datasets import is_regression
from .synthetic import table

OURS, LONE = "dask_wnn", "`n_members=1`"


def for_target(y, classifier, regressor, **parameters):
    return (regressor if is_regression(y) else classifier)(**parameters)


def wnn(y, random_state=0, **parameters):
    return for_target(
        y, WNNClassifier, WNNRegressor, random_state=random_state, **parameters
    )


def wnn_for_passes(y, passes, **parameters):
    """One network, set to make exactly this many passes over all rows."""
    parameters = {"n_members": 1, "early_stopping": False} | parameters
    return wnn(y, max_iter=passes, **parameters)


@cache
def load_kernels():
    """Fit and predict once in this process, so that no timing includes that cost."""
    for classes in (0, 3):
        X, y = table(200, 4, classes)
        wnn(y, max_iter=1).fit(X, y).predict(X)


def mlp(y, **parameters):
    return for_target(y, MLPClassifier, MLPRegressor, random_state=0, **parameters)


def preparation():
    """Impute and standardise numeric columns, and one-hot encode the others."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", dtype=np.float32)
    return ColumnTransformer([("numbers", numbers, _is_numeric)], remainder=one_hot)


def prepared(y, model):
    """The model behind ``preparation``, with a standardised target in regression."""
    if is_regression(y):
        scaler = StandardScaler()
        model = TransformedTargetRegressor(
            model, transformer=scaler, check_inverse=False
        )
    return make_pipeline(preparation(), model)


def _is_numeric(X):
    if isinstance(X, pd.DataFrame):
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in X.dtypes]
    return [True] * X.shape[1]
