"""What a learner reports: one result a batch, and a bounded history of them."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

logger = logging.getLogger("dask_wnn.streaming")


class Metrics(Mapping[str, float]):
    """A read-only mapping from the name of a metric to its value."""

    __slots__ = ("_values",)

    def __init__(self, names: tuple[str, ...], values: tuple[float, ...]) -> None:
        self._values = dict(zip(names, values, strict=True))

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, eq=False)
class BatchResult:
    """How a batch was predicted by a model that had not yet seen it.

    Attributes
    ----------
    batch : int
        The number of batches learned before this one.
    n_rows : int
        The rows in this batch.
    predictions : read-only array or None
        None before the first training. Lazy for a Dask batch.
    probabilities : read-only array or None
        One column for each of ``classes``, if the model gives probabilities.
    classes : read-only array or None
        The classes that the model knew.
    metrics : mapping
        ``accuracy``, ``sensitivity``, ``specificity``, ``auc`` and ``log_loss``,
        or ``mse``, ``mae`` and ``r2``, with ``pinball`` and ``coverage`` for
        quantiles. A metric that is undefined here is NaN.
    cumulative : mapping
        The same over every row scored so far.
    drift : bool
        Whether this batch raised a drift alarm: the errors have risen by more than
        chance explains.

    Examples
    --------
    >>> from dask_wnn import SlidingWindowLearner, WNNRegressor
    >>> learner = SlidingWindowLearner(WNNRegressor())
    >>> first = learner.update([[0.0], [1.0]], [5.0, 5.0])
    >>> first.predictions is None
    True
    >>> learner.update([[2.0], [3.0]], [4.0, 8.0]).metrics
    {'mse': 5.0, 'mae': 2.0, 'r2': -0.25}
    """

    batch: int
    n_rows: int
    predictions: Any
    probabilities: Any
    classes: np.ndarray | None
    metrics: Metrics
    cumulative: Metrics
    drift: bool = False

    def __post_init__(self) -> None:
        for array in (self.predictions, self.probabilities, self.classes):
            if isinstance(array, np.ndarray):
                array.setflags(write=False)


class History(NamedTuple):
    """The first ``size`` of ``entries``.

    Later histories append to the same list, so adding one copies nothing.
    """

    entries: list
    size: int

    def add(self, entry: tuple, limit: int) -> History:
        entries = self.entries
        if len(entries) > self.size or self.size >= 2 * limit:
            entries = self.latest(limit)
        entries.append(entry)
        return History(entries, len(entries))

    def latest(self, limit: int) -> list:
        return self.entries[max(0, self.size - limit) : self.size]
