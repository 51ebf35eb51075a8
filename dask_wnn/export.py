"""Export fitted models to ONNX, alone or as steps of a pipeline."""

from __future__ import annotations  # Lets inspect.signature work without onnx.

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ._ensemble import combining
from ._ensemble.classifier import ReorderingEnsembleClassifier
from ._estimators.classifier import WNNClassifier
from ._estimators.member import fit_of
from ._estimators.regressor import WNNRegressor
from ._estimators.validation import check_parameters, one_of
from ._stream.learner import SlidingWindowLearner
from .feature_selection import TStatisticSelector

if TYPE_CHECKING:
    from ._io.onnx.model import ModelProto, Predictor
    from ._io.onnx.pipelines import Choice, Converter

__all__ = ["to_onnx"]


def to_onnx(model: Any) -> ModelProto:
    """Give a fitted model as an ONNX graph, which takes raw columns.

    Missing values, scaling, dates and categories are handled inside it, in standard
    operators. It needs the ``onnx`` extra. To convert a pipeline, pass it to
    ``skl2onnx.to_onnx``, which knows this package's estimators.

    Parameters
    ----------
    model : WNNClassifier, WNNRegressor, or an ensemble or learner made of them
        A fitted model. A learner gives the model that it has now.

    Returns
    -------
    onnx.ModelProto
        Each column is an input of shape (n_samples,) under its own name: strings for
        categories, int64 seconds for dates, and doubles for the rest. A model fitted
        on an array of numbers has the one input ``X``. The outputs are ``label`` and
        ``probabilities``, or a regressor's ``prediction``.

    Raises
    ------
    TypeError
        If the model is, or holds, another library's estimator or a subclass.
    ValueError
        If a column cannot be read by standard operators, such as one of free text.

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> from sklearn.datasets import load_iris
    >>> from dask_wnn import WNNClassifier, to_onnx
    >>> X, y = load_iris(return_X_y=True)
    >>> model = WNNClassifier(n_members=1, random_state=0).fit(X, y)
    >>> session = InferenceSession(to_onnx(model).SerializeToString())
    >>> label, probabilities = session.run(None, {"X": X[::50]})
    >>> label.tolist()
    [0, 1, 2]
    """
    from ._io.onnx.model import export

    return export(_predictor(model))


def _predictor(model: Any) -> Predictor:
    from ._io.onnx.ensemble import Ensemble

    if type(model) is SlidingWindowLearner:
        return _predictor(model.estimator_)
    if type(model) in (WNNClassifier, WNNRegressor):
        return fit_of(model).model
    if type(model) is not ReorderingEnsembleClassifier:
        raise TypeError(
            f"to_onnx exports dask_wnn's own models, not {type(model).__name__}. "
            "Give a search's best_estimator_, and a pipeline to skl2onnx.to_onnx."
        )
    committee = model._model
    check_parameters(model, {"combiner": one_of(*combining.COMBINERS)})
    pairs = zip(committee.members, committee.models, strict=True)
    if others := {type(member).__name__ for member, own in pairs if own is None}:
        raise TypeError(
            "to_onnx exports ensembles of networks only, but this one holds "
            f"{' and '.join(sorted(others))}; fit it on WNNClassifier alone, or pickle."
        )
    rule = model.combiner, combining.FLOOR, combining.TIE_BREAK
    return Ensemble(
        committee.schema, committee.target, committee.models, committee.weights, *rule
    )


def _step(estimator: Any) -> Predictor | Choice:
    from ._io.onnx.pipelines import Choice

    if type(estimator) is TStatisticSelector:
        return Choice(estimator._schema, estimator.get_support(indices=True))
    return _predictor(estimator)


def _converter() -> Converter:
    from ._io.onnx.pipelines import Converter

    return Converter(_step)


def _onnx_parser(self: Any) -> Callable:
    """Register this class with skl2onnx, and give the function that lists outputs."""
    _converter().register(type(self))
    return partial(_converter().declare_outputs, self)


def _onnx_shape_calculator(self: Any) -> Callable:
    """Give skl2onnx the function that shapes this step's outputs."""
    return _converter().shape_outputs


def _onnx_converter(self: Any) -> Callable:
    """Give skl2onnx the function that converts this step."""
    return _converter().convert


# skl2onnx looks for these methods on a class that it does not know. So users have
# nothing to register, and nothing is imported until they convert.
_STEPS: tuple[Any, ...] = (
    ReorderingEnsembleClassifier,
    TStatisticSelector,
    WNNClassifier,
    WNNRegressor,
)
for _class in _STEPS:
    _class.onnx_parser = _onnx_parser
    _class.onnx_shape_calculator = _onnx_shape_calculator
    _class.onnx_converter = _onnx_converter
