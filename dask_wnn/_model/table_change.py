"""What training did to a network's tables, in the room of the entries it touched."""

import math
from typing import NamedTuple

import numpy as np

from .network import Network

_ROUNDING = 1e-5  # Of a value: no more comes of applying the decay in float32.


class TableChange(NamedTuple):
    """New tables are the old times ``scale``, plus ``values`` at sorted ``positions``.

    Changes are linear: a weighted mean of them gives that mean of the new tables.
    """

    scale: float
    positions: np.ndarray
    values: np.ndarray

    def times(self, weight: float) -> TableChange:
        values = self.values * np.float32(weight)
        return TableChange(self.scale * weight, self.positions, values)

    def plus(self, other: TableChange) -> TableChange:
        positions = np.concatenate([self.positions, other.positions])
        order = positions.argsort(kind="stable")  # Merges sorted runs in linear time.
        positions = positions[order]
        firsts = np.flatnonzero(np.diff(positions, prepend=-1))
        values = np.concatenate([self.values, other.values])[order]
        summed = np.add.reduceat(values, firsts)
        return TableChange(self.scale + other.scale, positions[firsts], summed)

    def apply(self, tables: np.ndarray) -> np.ndarray:
        """Give the new tables, in new memory."""
        changed = tables * np.float32(self.scale)
        changed[self.positions] += self.values
        return changed


def table_change(start: Network, trained: Network) -> TableChange:
    """Describe the tables of a network that ``train`` alone made from ``start``."""
    scale = math.exp(trained.log_decay - start.log_decay)
    decayed = start.tables * np.float32(scale)
    moves = trained.tables - decayed
    decayed *= np.float32(_ROUNDING)
    # NaN is a change too, so that divergence is not lost.
    positions = np.flatnonzero(~(np.abs(moves) <= np.abs(decayed, out=decayed)))
    kind = np.int32 if len(moves) < 2**31 else np.int64
    return TableChange(scale, positions.astype(kind), moves[positions])
