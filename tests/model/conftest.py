"""Encoders and encoded rows, made as a fit makes them."""

from dataclasses import replace

import numpy as np

from dask_wnn._data.dataset import Dataset
from dask_wnn._data.summaries import summarise_data
from dask_wnn._model.encoder import Encoder
from dask_wnn._model.objectives import Regression
from dask_wnn._parallel.executors import Executor


def encode(X, y=None, weights=None, task=None):
    """Give an encoder for the data, and the rows in random folds."""
    rng, task = np.random.default_rng(len(X)), task or Regression()
    y = rng.normal(size=len(X)) if y is None else y
    with Executor(1) as executor:
        data = Dataset(executor, X, y, weights)
        summary = summarise_data(data, task)
    encoder = Encoder.fit(summary, task.objective(summary.target), True)
    folds = rng.integers(256, size=len(X), dtype=np.uint8)
    return encoder, replace(encoder.rows(data.block), folds=folds)


def inputs(encoder, X):
    """Give each input's values for some rows, by its source."""
    columns = encoder.inputs(encoder.schema.read(X)).columns[:, : len(X)]
    return dict(zip(encoder.sources, columns, strict=True))
