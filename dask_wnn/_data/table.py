"""Rows that have been read, in the form that summaries and encoders take."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

_SPARE_TEXTS = 256  # Unused texts that joining may leave, however few the rows.


def as_objects(items: Any) -> np.ndarray:
    """Give a sized collection as a 1-D array of objects."""
    return np.fromiter(items, object, len(items))


@dataclass(frozen=True)
class Keys:
    """Categories, as int32 places in ``texts``, where "" is a missing value.

    ``codes`` is (rows, columns), or (rows,) for one column. Texts may repeat.
    """

    codes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of_texts(cls, texts: list[str], shape: tuple[int, ...]) -> Keys:
        """Take every cell's text, row by row."""
        codes = np.arange(len(texts), dtype=np.int32).reshape(shape)
        return cls(codes, as_objects(texts))

    @staticmethod
    @lru_cache(maxsize=64)
    def without_columns(n_rows: int) -> Keys:
        return Keys.of_texts([], (n_rows, 0))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, places: Any) -> Keys:
        return Keys(self.codes[places], self.texts)

    def used(self) -> tuple[np.ndarray, list[str]]:
        """Give one column as places in a list of texts no longer than itself."""
        codes = self.codes
        if len(codes) and (high := codes.max()) - (low := codes.min()) < len(codes):
            return codes - low, self.texts[low : high + 1].tolist()
        return np.arange(len(codes)), self.texts.take(codes).tolist()

    def compact(self) -> Keys:
        """Keep each text that is in use, once."""
        places: dict[str, int] = {}
        cells = self.texts.take(self.codes.ravel()).tolist()
        codes = [places.setdefault(text, len(places)) for text in cells]
        return Keys(np.array(codes, np.int32).reshape(self.shape), as_objects(places))

    def resized(self, width: int) -> Keys:
        """Drop the last columns, or add missing ones."""
        if width <= self.shape[1]:
            return self[:, :width]
        codes = np.full((len(self), width), len(self.texts), np.int32)
        codes[:, : self.shape[1]] = self.codes
        return Keys(codes, np.append(self.texts, as_objects([""])))

    @classmethod
    def join(cls, parts: list[Keys]) -> Keys:
        if not parts[0].shape[1]:
            return cls.without_columns(sum(map(len, parts)))
        codes, start = [], 0
        for part in parts:
            codes.append(part.codes + start if start else part.codes)
            start += len(part.texts)
        keys = cls(np.concatenate(codes), np.concatenate([p.texts for p in parts]))
        return keys.compact() if start > 2 * keys.codes.size + _SPARE_TEXTS else keys


@dataclass(frozen=True)
class Table:
    """Rows as ``schema`` has read them.

    ``numbers`` are floats, with NaN for missing ones. ``bag`` has the float32 counts
    of words, or the cells of a sparse X, if there are any.
    """

    numbers: np.ndarray
    keys: Keys
    bag: csr_array | None = None
    schema: Any = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> Table:
        if type(rows) is np.ndarray and rows.dtype.kind == "i":
            numbers, codes = self.numbers.take(rows, 0), self.keys.codes.take(rows, 0)
        else:
            numbers, codes = self.numbers[rows], self.keys.codes[rows]
        bag = None if self.bag is None else self.bag[rows]
        return Table(numbers, Keys(codes, self.keys.texts), bag, self.schema)

    @property
    def widths(self) -> tuple[int, int, int]:
        """The numbers of columns in ``numbers``, ``keys`` and ``bag``."""
        bag_width = 0 if self.bag is None else self.bag.shape[1]
        return self.numbers.shape[1], self.keys.codes.shape[1], bag_width

    def key_hashes(self) -> np.ndarray:
        """Give a 64-bit hash of each category's text."""
        keys = self.keys
        keys = keys.compact() if len(keys.texts) > keys.codes.size else keys
        texts = [text.encode("utf-8", "surrogatepass") for text in keys.texts]
        hashes = pd.util.hash_array(as_objects(texts), categorize=False)
        return hashes.take(keys.codes)

    def resized(self, widths: tuple[int, ...], schema: Any) -> Table:
        """Restate the rows in an earlier or later form of a schema that has grown."""
        if widths == self.widths:
            return Table(self.numbers, self.keys, self.bag, schema)
        n_numbers, n_keys, bag_width = widths
        numbers = np.full((len(self), n_numbers), np.nan)
        numbers[:, : self.numbers.shape[1]] = self.numbers[:, :n_numbers]
        bag = None
        if bag_width:
            empty = csr_array((len(self), bag_width), dtype=np.float32)
            bag = empty if self.bag is None else self.bag.copy()
            bag.resize(empty.shape)
        return Table(numbers, self.keys.resized(n_keys), bag, schema)

    @classmethod
    def join(cls, *parts: Table) -> Table:
        """Put rows one under another, with all the columns that any of them has."""
        widest = parts[-1]
        if any(part.schema is not widest.schema for part in parts):
            widest = max(reversed(parts), key=lambda part: part.widths)
            parts = tuple(part.resized(widest.widths, None) for part in parts)
        return cls(
            np.concatenate([part.numbers for part in parts]),
            Keys.join([part.keys for part in parts]),
            None if widest.bag is None else vstack([p.bag for p in parts], "csr"),
            widest.schema,
        )
