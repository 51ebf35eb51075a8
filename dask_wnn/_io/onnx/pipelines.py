"""Let a model, or a choice of columns, be a step of a pipeline that skl2onnx converts.

A step takes skl2onnx's (rows, columns) variables, in whatever types they have.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from skl2onnx.helpers import add_onnx_graph

from ..._data.names import as_text
from ..._data.schema import Schema
from ..._model.objectives import ClassObjective
from .columns import ROWS, Columns, is_numeric
from .graph import STRING, Graph, Shape, Tensor
from .model import Predictor, answers, readable_schema, target_of
from .objectives import class_labels


class Choice(NamedTuple):
    """The positions of the columns that a selector keeps."""

    schema: Schema
    kept: np.ndarray


class Converter:
    """The three functions that skl2onnx asks for. ``describe`` reads an estimator."""

    def __init__(self, describe: Callable[[Any], Predictor | Choice]) -> None:
        self._describe = describe

    def register(self, kind: type) -> None:
        """Make a class known. Pipelines hand every classifier the option zipmap."""
        alias = f"DaskWnn{kind.__name__}"

        def parse(scope: Any, model: Any, inputs: list, custom_parsers: Any) -> list:
            operator = scope.declare_local_operator(alias, model)
            operator.inputs = inputs
            operator.outputs.extend(self.declare_outputs(model, scope, inputs))
            return [*operator.outputs]

        update_registered_converter(
            kind,
            alias,
            self.shape_outputs,
            self.convert,
            parser=parse,
            options={"zipmap": [True, False]},
        )

    def declare_outputs(self, estimator: Any, scope: Any, inputs: list) -> list:
        """Give the step's variables; those of a model are typed as skl2onnx's own."""
        step, declare = self._describe(estimator), scope.declare_local_variable
        if isinstance(step, Choice):
            if len(inputs) == 1:
                return [
                    declare("variable", type(inputs[0].type)([None, len(step.kept)]))
                ]
            chosen = _choose(step, inputs)
            return [declare(v.raw_name, type(v.type)([None, 1])) for v in chosen]
        target, floats = target_of(step), data_types.FloatTensorType
        if any(isinstance(v.type, data_types.DoubleTensorType) for v in inputs):
            floats = data_types.DoubleTensorType
        if not isinstance(target, ClassObjective):
            return [declare("variable", floats([None, target.n_outputs]))]
        shape, label = [None, len(target.classes)], data_types.Int64TensorType
        if class_labels(target).dtype == STRING:
            label = data_types.StringTensorType
        return [
            declare("label", label(shape if target.seen.multilabel else [None])),
            declare("probabilities", floats(shape)),
        ]

    def shape_outputs(self, operator: Any) -> None:
        """Leave the outputs with the shapes that they were declared with."""

    def convert(self, scope: Any, operator: Any, container: Any) -> None:
        """Add the step's nodes."""
        prefix = scope.get_unique_operator_name("dask_wnn")
        step, graph = self._describe(operator.raw_operator), Graph(prefix)
        variables = [*operator.inputs]
        given = [
            graph.input(f"{prefix}_in{i}_", _dtype(variable), [ROWS, _width(variable)])
            for i, variable in enumerate(variables)
        ]
        if not isinstance(step, Choice):
            columns = _read(readable_schema(step), variables, given)
            results = [tensor for tensor, _ in answers(step, columns).values()]
        elif len(given) == 1:
            results = [given[0].take(step.kept)]
        else:
            results = [given[variables.index(v)] for v in _choose(step, variables)]
        outputs: dict[str, tuple[Tensor, Shape]] = {}
        for i, (tensor, out) in enumerate(zip(results, operator.outputs, strict=True)):
            widths = out.type.shape[1:]
            tensor = tensor.astype(_dtype(out)).along("Reshape", -1, *widths)
            outputs[f"{prefix}_out{i}_"] = tensor, [ROWS, *widths]
        model = graph.finish(outputs)
        # skl2onnx can only merge a graph in which every input is used.
        for name in (each.name for each in given):
            node = helper.make_node("Identity", [name], [f"{name}used_"], f"{name}use_")
            model.graph.node.append(node)
        add_onnx_graph(scope, operator, container, model)


def _dtype(variable: Any) -> np.dtype:
    return helper.tensor_dtype_to_np_dtype(
        variable.type.to_onnx_type().tensor_type.elem_type
    )


def _width(variable: Any) -> Any:
    if len(shape := variable.type.shape) != 2:
        raise ValueError(f"Give {variable.raw_name!r} the shape [None, columns].")
    return shape[1]


def _order(schema: Schema, variables: list) -> list[int]:
    """Order the variables by name if they have the columns' names, or keep them."""
    places = {variable.raw_name: i for i, variable in enumerate(variables)}
    names = [*map(as_text, schema.columns or ())]
    if places.keys() == {*names}:
        return [places[name] for name in names]
    return [*range(len(variables))]


def _choose(choice: Choice, variables: list) -> list:
    if len(variables) != choice.schema.n_columns:
        raise ValueError("A selector takes one input, or one for each column.")
    order = _order(choice.schema, variables)
    return [variables[order[j]] for j in choice.kept]


def _read(schema: Schema, variables: list, given: list[Tensor]) -> Columns:
    widths = [*map(_width, variables)]
    if widths == [None]:
        widths = [schema.n_columns]
    if None in widths or sum(widths) != schema.n_columns:
        raise ValueError(
            f"The model has {schema.n_columns} columns, but its inputs have {widths}."
        )
    if len(given) == 1 and is_numeric(schema) and given[0].dtype != STRING:
        return Columns(schema, given[0])
    order = _order(schema, variables)
    return Columns(schema, [given[i].take(j) for i in order for j in range(widths[i])])
