"""Where each of a network's inputs comes from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np


class Source(NamedTuple):
    """What one input tells of the user's column at position ``column``.

    A number's role is "value", "log", "missing", "sentinel", "calendar",
    "statistic", "count" or "trend"; an index's is "category", "calendar", "period"
    or "grid".
    ``part`` names the part of the calendar behind it, if any, and ``detail`` tells
    apart inputs that are otherwise alike. No two inputs of an encoder are equal, and
    an input keeps its source while the encoder follows a stream.
    """

    column: int
    role: str
    part: str = ""
    detail: float = 0


class Embedding(NamedTuple):
    """An input that is an index below ``size``, where 0 means unknown.

    Without ``has_vector``, networks see only its target statistics.
    """

    source: Source
    size: int
    has_vector: bool = True


@dataclass(frozen=True)
class Statistic:
    """The numbers that join the inputs for each value of one index.

    ``table`` is float32, with a row for each index; any beyond it reads as zeros.
    Its columns are target statistics and, if ``counted``, a last one for the count.
    """

    index: Source
    table: np.ndarray
    counted: bool

    @property
    def sources(self) -> list[Source]:
        n_means = self.table.shape[1] - self.counted
        means = [
            self.index._replace(role="statistic", detail=i) for i in range(n_means)
        ]
        return means + [self.index._replace(role="count")] * self.counted

    def without(self, indices: np.ndarray) -> Statistic:
        """Let these indices read as unseen values do."""
        table = self.table.copy()
        table[indices[indices < len(table)]] = 0
        return replace(self, table=table)
