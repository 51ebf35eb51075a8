"""The values of a categorical column that have an index of their own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from .._data.summaries import Categories
from .._data.table import Keys
from .._data.values import canonical

MAX_LEVELS = 2**17  # For one column, index 0 included.
_FEW_ROWS = 256  # For so few, looking up every cell beats finding the distinct ones.
# Format 1 kept hashes and no texts. These prefixes mark one in a vocabulary, where
# it may have lost low bits, and one in a stored window of rows, where it is whole.
HASHED_VALUE, HASHED_CELL = "\x01", "\x02"
_WHOLE_FLOAT = re.compile(r"[-+]?\d+\.0")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's known categories. ``values[i]`` has index i + 1; all others have 0.

    A text finds the value that is spelled as it is. Failing that, it finds the one
    that another reader would make of it: "04100" finds "4100", and the other way.
    ``counts`` has each value's rows. ``dropped`` is None unless some values are
    hashes, and is then the number of bits that they lack.
    """

    values: tuple[str, ...]
    counts: np.ndarray
    dropped: int | None = None

    @classmethod
    def empty(cls) -> Vocabulary:
        return cls((), np.empty(0, np.int64))

    @classmethod
    def fit(cls, categories: Categories) -> Vocabulary:
        """Keep the most frequent values. One seen just once teaches index 0."""
        tally = categories.tally
        repeated = [text for text, count in tally.items() if count > 1]
        values = _by_count(repeated, tally)[: MAX_LEVELS - 1]
        if len(values) < len(tally):
            # A rare value must not pass for a frequent one that it was told from.
            kept = cls(tuple(values), np.empty(0))
            rare = (text for text in tally if text not in kept._exact)
            twins = sorted(filter(kept._find_other_spelling, rare))
            values = (values + twins)[: MAX_LEVELS - 1]
        return cls(tuple(values), np.array([tally[v] for v in values], np.int64))

    def __len__(self) -> int:
        return len(self.values) + 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return (self.values, self.dropped) == (other.values, other.dropped)

    def __hash__(self) -> int:
        return hash(self.values[:8])

    def __reduce__(self) -> tuple:
        return Vocabulary, (self.values, self.counts, self.dropped)

    @property
    def is_hashed(self) -> bool:
        return self.dropped is not None

    @cached_property
    def _exact(self) -> dict[str, int]:
        return dict(zip(self.values, range(1, len(self)), strict=True))

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return _add_aliases({}, self.values, 1)

    def spellings(self) -> dict[str, int]:
        """Give the index of each value's text, and of its canonical spelling."""
        return self._aliases | self._exact

    def _find_other_spelling(self, text: str) -> int:
        if self.dropped is not None:
            hashed = f"{HASHED_VALUE}{_hash(text) >> self.dropped}"
            if hashed in self._exact:
                return self._exact[hashed]
        text = canonical(text)
        return self._exact.get(text) or self._aliases.get(text, 0)

    def _indices(self, texts: list[str]) -> list[int]:
        found: list = [*map(self._exact.get, texts)]
        if None not in found:
            return found
        pairs = zip(found, texts, strict=True)
        return [index or self._find_other_spelling(text) for index, text in pairs]

    def find(self, keys: Keys) -> np.ndarray:
        """Give the index of each row of one column."""
        places, texts = keys.used()
        return np.array(self._indices(texts), np.int32).take(places)

    def grow(
        self, categories: Categories, limit: int = MAX_LEVELS
    ) -> tuple[Vocabulary, np.ndarray]:
        """Count more rows, and give the indices that now mean another value.

        New values are appended until there are ``limit`` indices. Then each replaces
        one of the least counted and inherits its count, as in Space-Saving, so a
        value that has become frequent always gets in.
        """
        tally, counts = categories.tally, self.counts.copy()
        fresh, touched = [], []
        for text, index in zip(tally, self._indices([*tally]), strict=True):
            value = self.values[index - 1] if index else None
            # Spellings that occur side by side are different values.
            if index and (value == text or value not in tally):
                counts[index - 1] += tally[text]
                touched.append(index - 1)
            elif not text.startswith(HASHED_CELL):
                fresh.append(text)
        fresh = _by_count(fresh, tally)
        room = max(limit - len(self), 0)
        added, waiting = fresh[:room], fresh[room:]
        evicted = _least_counted(counts, touched, len(waiting))
        replacements = dict(zip(evicted.tolist(), waiting, strict=False))
        counts[evicted] += np.array([tally[t] for t in replacements.values()], np.int64)
        counts = np.append(counts, np.array([tally[t] for t in added], np.int64))
        return self._changed(added, replacements, counts), evicted + 1

    def _changed(
        self, added: list[str], replacements: dict[int, str], counts: np.ndarray
    ) -> Vocabulary:
        """Give the new vocabulary, whose look-up tables start from these."""
        values, exact, aliases = self.values, self._exact, self._aliases
        if added or replacements:
            listed, exact = [*values, *added], exact.copy()
            for place, text in replacements.items():
                del exact[listed[place]]
                listed[place], exact[text] = text, place + 1
            exact.update(zip(added, range(len(self), len(listed) + 1), strict=True))
            values, aliases = tuple(listed), _add_aliases(aliases, added, len(self))
        new = Vocabulary(values, counts, self.dropped)
        vars(new)["_exact"] = exact
        swapped = [*replacements.values(), *(self.values[i] for i in replacements)]
        if all(canonical(text) == text for text in swapped):
            vars(new)["_aliases"] = aliases
        return new


def _by_count(texts: list[str], tally: dict[str, int]) -> list[str]:
    """Put the most frequent first, in an order that the rows' own cannot change."""
    return sorted(sorted(texts), key=tally.__getitem__, reverse=True)


def _least_counted(counts: np.ndarray, spared: list[int], size: int) -> np.ndarray:
    if not size:
        return np.empty(0, np.intp)
    places = np.delete(np.arange(len(counts)), spared)
    if size < len(places):
        ranks = counts[places] * len(counts) + places  # No ties, so no chance.
        places = np.sort(places[np.argpartition(ranks, size)[:size]])
    return places


def _add_aliases(aliases: dict, values: Sequence[str], start: int) -> dict[str, int]:
    """Of values that share a canonical spelling, the first has it."""
    pairs = zip(map(canonical, values), values, strict=True)
    found = [(c, index) for index, (c, text) in enumerate(pairs, start) if c != text]
    return dict(reversed(found)) | aliases if found else aliases


def _hash(text: str) -> int:
    """Hash a text as format 1 did."""
    if text.startswith(HASHED_CELL) and text[1:].isdecimal():
        return int(text[1:])
    if not text:
        return 0
    text = {"True": "1", "False": "0"}.get(text, text)
    text = text[:-2] if _WHOLE_FLOAT.fullmatch(text) else text
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def find_levels(vocabularies: Sequence[Vocabulary], keys: Keys) -> np.ndarray:
    """Give each category's index, as int32 (columns, rows)."""
    shape = len(vocabularies), len(keys)
    if len(keys) <= _FEW_ROWS:
        columns = keys.texts.take(keys.codes.T).tolist()
        found = [*map(Vocabulary._indices, vocabularies, columns, strict=True)]
        return np.array(found, np.int32).reshape(shape)
    levels = np.empty(shape, np.int32)
    for i, vocabulary in enumerate(vocabularies):
        levels[i] = vocabulary.find(keys[:, i])
    return levels
