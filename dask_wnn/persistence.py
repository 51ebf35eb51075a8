"""Save and load models without pickle."""

import io
import os
from typing import Any

import numpy as np

from ._io import archive
from ._storable import CLASSES, Storable, blank


def save(obj: Any, path: str | os.PathLike) -> None:
    """Write a model to a file of plain arrays and JSON.

    The file is replaced in one step, so a failure leaves the old one whole.

    Parameters
    ----------
    obj : WNNClassifier, WNNRegressor, or an ensemble or learner made of them
        What to store, fitted or not.
    path : str or path
        The file to write: a local path, or any URL that fsspec knows.

    Raises
    ------
    TypeError
        If ``obj`` holds another library's estimator. Pickle those.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> from dask_wnn import WNNClassifier, load, save
    >>> X, y = load_iris(return_X_y=True)
    >>> model = WNNClassifier(random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/iris.wnn")
    ...     load(f"{folder}/iris.wnn").score(X, y) == model.score(X, y)
    True
    """
    if isinstance(obj, str | os.PathLike):
        raise TypeError("The model comes first: save(model, path).")
    if not isinstance(obj, Storable):
        _refuse(obj)
    archive.write(path, obj, _reduce)


def dumps(state: Any) -> bytes:
    """Give what a file of a model, or of a part of its state, would hold."""
    archive.writer("The model", state, _reduce)(content := io.BytesIO())
    return content.getvalue()


def load(path: str | os.PathLike) -> Any:
    """Read a model that :func:`save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file to read: a local path, or any URL that fsspec knows.

    Returns
    -------
    object
        The stored estimator or learner.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, over 4 GiB or of a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from dask_wnn import WNNRegressor, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(WNNRegressor(max_iter=7), f"{folder}/model.wnn")
    ...     load(f"{folder}/model.wnn")
    WNNRegressor(max_iter=7)
    """
    obj = archive.read(path, _restore)
    if not isinstance(obj, Storable):
        raise ValueError(
            f"{path} is the checkpoint of a fit, not a model; to resume it, repeat "
            "the fit with the same checkpoint directory."
        )
    return obj


def _refuse(value: Any) -> None:
    raise TypeError(
        f"save stores dask_wnn's own models, not {type(value).__name__}; use pickle."
    )


def _reduce(value: Any) -> tuple[str, Any]:
    if isinstance(value, os.PathLike):
        return "path", os.fspath(value)
    if isinstance(value, np.random.RandomState):
        return "RandomState", value.get_state()
    name = type(value).__name__
    if CLASSES.get(name) is not type(value):
        _refuse(value)
    state = value.__getstate__()
    # Private attributes are other tools' notes, such as metadata requests.
    parameters = {k: v for k, v in state["parameters"].items() if k[0] != "_"}
    return name, state | {"parameters": parameters}


def _restore(reduced: tuple[str, Any]) -> Any:
    name, state = reduced
    if name == "path":
        return str(state)
    if name == "RandomState":
        generator = np.random.RandomState()
        generator.set_state(state)
        return generator
    obj = blank(name)
    obj.__setstate__(state)
    return obj
