"""What a model that learns online carries from one batch to the next."""

from math import inf
from typing import NamedTuple


class DriftState(NamedTuple):
    """What the drift detector knows of a stream's errors.

    ``mean`` and ``variance`` are a row's, from the ``n_chunks`` since the last alarm.
    ``evidence`` of a rise has built up over the latest ``run`` rows. ``n_waiting``
    rows, whose errors sum to ``waiting``, are too few to judge yet. ``age`` counts
    the rows since the last drift began, and ``alarm`` is for the latest batch.
    """

    n_chunks: int = 0
    mean: float = 0.0
    variance: float = 0.0
    evidence: float = 0.0
    run: int = 0
    waiting: float = 0.0
    n_waiting: int = 0
    age: float = inf
    alarm: bool = False


class OnlineState(NamedTuple):
    """How far online learning has come.

    ``reached`` is the loss of the ``fit`` that it carries on from, until a drift ends
    that fit's worth, and ``usual`` is the recent loss.
    ``unsummarised`` counts the rows learned since the encoder last followed the data.
    """

    reached: float | None = None
    usual: float | None = None
    n_rows: int = 0
    unsummarised: int = 0
    drift: DriftState = DriftState()
