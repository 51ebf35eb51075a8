"""All that a learner has learned, and its stored form."""

from typing import Any, NamedTuple

import numpy as np

from .._data.containers import Table
from .._io.format.checks import require
from .._model.metrics import ClassTally, ErrorTally
from .._online.drift import UsualError
from .results import History
from .window import Rows, Window


class Progress(NamedTuple):
    """A learner's state. Each update replaces it whole, or not at all."""

    estimator: Any
    is_trained: bool
    window: Window
    tally: Any
    history: History
    n_batches: int
    n_rows: int


def pack_progress(progress: Progress, max_history: int) -> dict:
    """Give plain values and the estimator. The keys are the stored format."""
    tally, (X, y) = progress.tally, progress.window.rows or (None, None)
    if isinstance(X, Table):
        X = {"numbers": X.numbers, "keys": X.keys}
    return progress._asdict() | {
        "window": {
            "X": X,
            "y": y,
            "sizes": progress.window.sizes,
            "usual": tuple(progress.window.usual),
        },
        "tally": None if tally is None else tally._asdict(),
        "history": np.array(progress.history.latest(max_history)),
    }


def unpack_progress(state: dict) -> Progress:
    """Undo ``pack_progress``."""
    X, y, sizes, usual = (state["window"][k] for k in ("X", "y", "sizes", "usual"))
    if isinstance(X, dict):
        X, schema = Table(X["numbers"], X["keys"]), state["estimator"]._schema
        shapes = (len(y), len(schema.numeric)), (len(y), len(schema.categorical))
        require((X.numbers.shape, X.keys.shape) == shapes, "window")
    window = Window(None if X is None else Rows(X, y), sizes, UsualError(*usual))
    tally, entries = state["tally"], state["history"].tolist()
    if tally is not None:
        tally = (ClassTally if "classes" in tally else ErrorTally)(**tally)
    history = History(entries, len(entries))
    return Progress(**state)._replace(window=window, tally=tally, history=history)
