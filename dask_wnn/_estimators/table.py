"""What every estimator of tables shares: its columns, and one immutable fit."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from .._data.dataset import Dataset
from .._data.schema import Schema
from .._data.table import Table
from .._model.encoder import Encoder
from .._model.predictor import predict_in_pieces
from .._parallel.executors import Executor
from .._storable import Storable
from .._training.fitting import checking_validation
from .columns import check_columns, describe_columns
from .lazy import map_rows
from .validation import Rule, check_parameters

# Set only while the names are hidden: None once assigned that, False once deleted.
_NAMES_SHOWN = "_names_shown"


class TableEstimator(Storable, BaseEstimator):
    """An estimator whose fitted attributes all come from one immutable ``_fit``.

    Training replaces it in one assignment. So a failed fit changes nothing, and
    another thread always predicts with one whole model.
    """

    _rules: ClassVar[dict[str, Rule]]

    @property
    def _fitted(self) -> Any:
        if self._fit is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first."
            )
        return self._fit

    @property
    def _model(self) -> Any:
        return self._fitted.model

    @property
    def _schema(self) -> Schema:
        return self._model.encoder.schema

    def _predictor(self, method: str) -> Callable:
        return partial(predict_in_pieces, model=self._model, method=method)

    def _predict(self, X: Any, method: str) -> Any:
        twin = self.__copy__()  # Another thread may replace the fit meanwhile.
        encoder = twin._model.encoder
        labels = encoder.target.output_names
        return map_rows(twin, encoder.schema, X, twin._predictor(method), labels)

    @property
    def n_features_in_(self) -> int:
        return self._schema.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray | None:
        names = self.__dict__.get(_NAMES_SHOWN, self._schema.names is not None)
        if names is False:
            raise AttributeError("feature_names_in_: X had no column names.")
        return names and np.array(self._schema.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        """Hide the names, as SHAP does in order to pass arrays, or show them again."""
        if names is None:
            self.__dict__[_NAMES_SHOWN] = None
        elif tuple(names) == self._schema.names:
            self.__dict__.pop(_NAMES_SHOWN, None)
        else:
            raise ValueError(
                "feature_names_in_ can only be None or the names seen in training; "
                "rename the columns of X instead."
            )

    @feature_names_in_.deleter
    def feature_names_in_(self) -> None:
        self.__dict__[_NAMES_SHOWN] = False

    @property
    def columns_(self) -> pd.DataFrame:
        return describe_columns(self._schema, self._encoder)

    @property
    def _encoder(self) -> Encoder | None:
        """The encoder, if one reads all the rows."""
        encoder = getattr(getattr(self._fitted, "model", None), "encoder", None)
        return encoder if isinstance(encoder, Encoder) else None

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _pair(
        self,
        executor: Executor,
        X: Any,
        y: Any,
        weights: Any,
        continuing: bool,
        groups: Any = None,
    ) -> Dataset:
        """Check the parameters, and pair training data."""
        check_parameters(self, self._rules)
        return self._pair_checked(executor, (X, y, weights, groups), continuing)

    def _pair_checked(
        self, executor: Executor, given: tuple, continuing: bool
    ) -> Dataset:
        """Pair X, y, weights and groups, once the parameters have been checked."""
        data = Dataset(executor, *given)
        if continuing:
            check_columns(self, self._schema, data.sample)
        else:
            self.__dict__.pop(_NAMES_SHOWN, None)
        if data.y_shape == (1,) and is_classifier(self):
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.",
                DataConversionWarning,
                stacklevel=4,
            )
        return data


def pair_validation(data: Dataset, X_val: Any, y_val: Any) -> Dataset | None:
    """Pair the validation set, which must have the training data's columns."""
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("Pass X_val and y_val together, or neither.")
    with checking_validation():
        validation = Dataset(data.executor, X_val, y_val)
        if not isinstance(data.sample, Table):
            Schema.blank(data.sample).source(validation.sample, slice(0, 1))
    n_wanted, n_given = (int(np.prod(d.y_shape)) for d in (data, validation))
    if n_given != n_wanted:
        raise ValueError(f"y_val has {n_given} column(s), but y has {n_wanted}.")
    return validation
