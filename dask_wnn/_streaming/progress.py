"""All that a learner has learned, and its stored form."""

from typing import Any, NamedTuple

import numpy as np

from .._data.containers import Table
from .._training.stored import require
from .metrics import ClassTally, ErrorTally
from .results import History
from .window import Rows


class Progress(NamedTuple):
    """A learner's state. Each update replaces it whole, or not at all."""

    estimator: Any
    is_trained: bool
    window: tuple[Rows, ...]
    tally: Any
    history: History
    n_batches: int
    n_rows: int


def pack_progress(progress: Progress, max_history: int) -> dict:
    """Give plain values and the estimator. The keys are the stored format."""
    tally = progress.tally
    return progress._asdict() | {
        "window": [
            ({"numbers": X.numbers, "keys": X.keys} if isinstance(X, Table) else X, y)
            for X, y in progress.window
        ],
        "tally": None if tally is None else tally._asdict(),
        "history": np.array(progress.history.latest(max_history)),
    }


def unpack_progress(state: dict) -> Progress:
    """Undo ``pack_progress``."""
    window = tuple(
        Rows(Table(**X) if isinstance(X, dict) else X, y) for X, y in state["window"]
    )
    for X, y in window:
        if isinstance(X, Table):
            schema = state["estimator"]._schema
            shapes = (len(y), len(schema.numeric)), (len(y), len(schema.categorical))
            require((X.numbers.shape, X.keys.shape) == shapes, "window")
    tally, entries = state["tally"], state["history"].tolist()
    if tally is not None:
        tally = (ClassTally if "classes" in tally else ErrorTally)(**tally)
    history = History(entries, len(entries))
    return Progress(**state | {"window": window, "tally": tally, "history": history})
