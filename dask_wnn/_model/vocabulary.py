"""The values of a categorical column that have an index of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd

from .._data.summaries import Categories

MAX_LEVELS = 1024  # For one column, level 0 included.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's known categories. ``keys[i]`` is level i + 1; all others are 0."""

    keys: np.ndarray
    dropped: int

    @classmethod
    def fit(cls, categories: Categories) -> "Vocabulary":
        """Keep the most frequent values. One seen just once teaches level 0."""
        frequent = np.argsort(-categories.counts, kind="stable")[: MAX_LEVELS - 1]
        frequent = frequent[categories.counts[frequent] > 1]
        return cls(categories.keys[frequent], categories.dropped)

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls(np.empty(0, np.uint64), 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self._levels == other._levels

    def __hash__(self) -> int:
        return len(self)

    def grow(
        self, categories: Categories, limit: int = MAX_LEVELS
    ) -> tuple["Vocabulary", np.ndarray]:
        """Take in new values, and give the indices that now mean another value."""
        keys = categories.keys[np.argsort(-categories.counts, kind="stable")]
        keys = keys << np.uint64(categories.dropped)
        fresh = pd.unique(keys[self.find(keys) == 0] >> np.uint64(self.dropped))
        keys = np.append(self.keys, fresh)[: limit - 1]
        return Vocabulary(keys, self.dropped), np.empty(0, int)

    def __len__(self) -> int:
        return len(self.keys) + 1

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys)
        # A first look-up builds the hash table, before threads can share it.
        index.get_indexer(self.keys[:1])
        return index

    @cached_property
    def _levels(self) -> dict[int, int]:
        return {key: level for level, key in enumerate(self.keys.tolist(), 1)}

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Give the level of each hashed value."""
        keys = keys >> np.uint64(self.dropped)
        if len(keys) > 400:  # For fewer, pandas' overhead outweighs its speed.
            return self._index.get_indexer(keys) + 1
        return np.fromiter(map(self._levels.get, keys.tolist(), repeat(0)), int)


def find_levels(vocabularies: Sequence[Vocabulary], keys: np.ndarray) -> np.ndarray:
    """Give each category's index, as (columns, rows)."""
    levels = np.empty(keys.shape[::-1], np.int32)
    for i, vocabulary in enumerate(vocabularies):
        levels[i] = vocabulary.find(keys[:, i])
    return levels
