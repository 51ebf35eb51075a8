"""All that a learner has learned, and its stored form."""

from typing import Any, NamedTuple

import numpy as np

from .._data.containers import Table
from .._data.dataset import Block
from .._estimators.online import encoder_of
from .._io.format.checks import require
from .._io.format.columns import pack_table, unpack_table
from .._io.format.tally import pack_tally, unpack_tally
from .._model.metrics import Tally
from .._model.online_state import DriftState
from .results import History
from .window import Window


class Backlog(NamedTuple):
    """How many rows the drift detector is yet to see, and the model before them."""

    n_rows: int = 0
    estimator: Any = None


class LearnerState(NamedTuple):
    """A learner's state. Each update replaces it whole, or not at all.

    ``revision`` names the checkpoint that it was last written to or read from.
    """

    estimator: Any
    is_trained: bool
    window: Window
    drift: DriftState
    tally: Tally | None
    history: History
    n_batches: int = 0
    n_rows: int = 0
    revision: str | None = None
    backlog: Backlog = Backlog()


def pack_state(state: LearnerState, max_history: int) -> dict:
    """Give plain values and the estimator. The keys are the stored format."""
    rows = state.window.rows or Block(None, None)
    X = rows.X
    if isinstance(X, Table):
        X = pack_table(encoder_of(state.estimator).schema.read(X))
    window = {"X": X, "y": rows.y, "weights": rows.weights, "sizes": state.window.sizes}
    return state._asdict() | {
        "window": window,
        "drift": state.drift._asdict(),
        "backlog": tuple(state.backlog),
        "tally": None if state.tally is None else pack_tally(state.tally),
        "history": np.array(state.history.latest(max_history), float),
    }


def unpack_state(state: dict) -> LearnerState:
    """Undo ``pack_state``."""
    X, y, weights, sizes = (state["window"][k] for k in ("X", "y", "weights", "sizes"))
    if isinstance(X, dict):
        X = unpack_table(X, encoder_of(state["estimator"]).schema)
        require(len(X) == len(y) == len(y if weights is None else weights), "window")
    entries = state["history"].tolist()
    return LearnerState(**state)._replace(
        window=Window(None if X is None else Block(X, y, weights), sizes),
        drift=DriftState(**state["drift"]),
        backlog=Backlog(*state["backlog"]),
        tally=None if state["tally"] is None else unpack_tally(state["tally"]),
        history=History(entries, len(entries)),
    )
