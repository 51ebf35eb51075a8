"""A whole model as a graph: its inputs, its outputs and its description."""

import json

import numpy as np
from onnx import ModelProto, helper

from ..._data.schema import Schema
from ..._model.objectives import ClassObjective, Objective
from ..._model.predictor import Model
from .columns import ROWS, Columns
from .encoder import encode, find_obstacles
from .ensemble import Ensemble, combine
from .graph import Graph, Shape, Tensor
from .network import raw_outputs
from .objectives import class_labels, labels, probabilities, quantities

Predictor = Model | Ensemble


def target_of(predictor: Predictor) -> Objective:
    return (
        predictor.encoder.target if isinstance(predictor, Model) else predictor.target
    )


def readable_schema(predictor: Predictor) -> Schema:
    """Give the columns, or refuse by name all those that a graph cannot read."""
    models = (predictor,) if isinstance(predictor, Model) else predictor.models
    found = dict.fromkeys(text for m in models for text in find_obstacles(m.encoder))
    if found:
        raise ValueError(
            "\n".join(["This model cannot be exported to ONNX.", *found])
            + "\nTo serve it as it is, use dask_wnn.save."
        )
    return (predictor.encoder if isinstance(predictor, Model) else predictor).schema


def answers(predictor: Predictor, columns: Columns) -> dict[str, tuple[Tensor, Shape]]:
    """Give the outputs by name, each shaped as the estimator's own answer is."""
    target = target_of(predictor)
    if isinstance(predictor, Ensemble):
        return _classify(predictor.target, combine(predictor, columns))
    outputs = raw_outputs(predictor, encode(predictor.encoder, columns))
    if isinstance(target, ClassObjective):
        return _classify(target, probabilities(target, outputs))
    values = quantities(target, outputs)
    if target.seen.flat:
        return {"prediction": (values.take(0), [ROWS])}
    return {"prediction": (values, [ROWS, target.n_outputs])}


def _classify(
    target: ClassObjective, shares: Tensor
) -> dict[str, tuple[Tensor, Shape]]:
    shape: Shape = [ROWS, len(target.classes)]
    return {
        "label": (labels(target, shares), shape if target.seen.multilabel else [ROWS]),
        "probabilities": (shares, shape),
    }


def export(predictor: Predictor) -> ModelProto:
    """Give the graph from raw columns to answers."""
    graph, target = Graph(), target_of(predictor)
    columns = Columns.declare(graph, readable_schema(predictor))
    model = graph.finish(answers(predictor, columns))
    names = target.output_names
    if isinstance(target, ClassObjective) and isinstance(names, np.ndarray):
        names = class_labels(target).tolist()
    if names is not None:
        helper.set_model_props(model, {"output_columns": json.dumps(names)})
    return model
