"""The methods and attributes that explain a fitted network."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._data.partitions import RowView, is_frame, is_lazy
from .._model.explanations import Explainer, draw_background, draw_importances
from .._model.fit import Fit
from .._model.objectives import ClassObjective, Objective
from .lazy import map_rows


def _choose_output(target: Objective, output: Any) -> tuple[int, float]:
    """Give the place among the margins that ``output`` names, and its sign."""
    is_class = isinstance(target, ClassObjective) and not target.seen.multilabel
    names = target.output_names
    names = (
        [*range(target.n_outputs)]
        if names is None
        else np.asarray(names, object).tolist()
    )
    if output is None and target.n_outputs == 1:
        return 0, 1.0
    if np.ndim(output) == 0 and output in names:
        place = names.index(output)
        # One logit is the second class's log odds, and so minus the first's.
        is_shared = len(names) > target.n_outputs
        return (0, 2.0 * place - 1) if is_shared else (place, 1.0)
    if not is_class and isinstance(output, Integral) and 0 <= int(output) < len(names):
        return int(output), 1.0
    raise ValueError(
        f"output must name the {'class' if is_class else 'output'} to explain, one of "
        f"{names[:20]}; got {output!r}."
    )


def _explainer(fit: Fit, output: Any) -> Explainer:
    model, background = fit.model, fit.background
    if background is None or len(background) != len(model.encoder.sources):
        background = draw_background(model)
    return Explainer(model, background, *_choose_output(model.encoder.target, output))


class ExplanationMixin:
    """Explanations, for an estimator that holds a ``Fit``."""

    _fitted: Any

    @property
    def feature_importances_(self) -> np.ndarray:
        fit = self._fitted
        if fit.importances is None or fit.online is not None:
            return draw_importances(fit.model)
        return np.array(fit.importances)

    def explain(self, X: Any, output: Any = None) -> Any:
        """Split each row's prediction into a contribution from each column.

        Contributions are Shapley values, against typical values of each column. They
        are exact for up to six columns, and otherwise for all effects of one or two.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns seen in training.
        output : class, name, quantile or int, optional
            What to explain, if the model has several outputs: a class, or the name,
            level or position of a target, label or quantile. Of two classes, the
            default is the second.

        Returns
        -------
        DataFrame of shape (n_samples, n_features + 1)
            A column for each feature, and then ``baseline``. A row sums to
            ``decision_function`` for a classifier, to the logarithm of ``predict`` for
            the Poisson, gamma and Tweedie losses, and otherwise to ``predict``. It is
            lazy for Dask input, and a sparse array if the model was fitted on one.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from dask_wnn import WNNRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = WNNRegressor(n_members=1, random_state=0).fit(X, y)
        >>> parts = model.explain(X)
        >>> sorted(parts.drop(columns="baseline").abs().mean().nlargest(2).index)
        ['bmi', 's5']
        >>> bool(abs(parts.sum(axis=1) - model.predict(X)).max() < 1e-6)
        True
        """
        twin = self.__copy__()  # type: ignore[attr-defined]  # The fit may be replaced.
        explainer = _explainer(twin._fitted, output)
        schema = explainer.encoder.schema
        if schema.n_sparse:
            return map_rows(twin, schema, X, explainer)
        labels, baseline = list(schema.labels), "baseline"
        while baseline in labels:
            baseline += "_"
        labels.append(baseline)
        values = map_rows(twin, schema, X, explainer, labels)
        if isinstance(X, RowView) or not is_lazy(X):
            index = X.index if isinstance(X, pd.DataFrame) else None
            return pd.DataFrame(values, index, labels, copy=False)
        return values if is_frame(X) else values.to_dask_dataframe(columns=labels)
