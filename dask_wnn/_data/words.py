"""Count the words of free text into a fixed range of columns."""

import re
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from .profiles import UNSPACED

# The hash and this range are part of the stored format.
N_WORD_COLUMNS = 2**20
_FEW_TEXTS = 16  # Below this, plain Python beats Arrow's overhead.
_TEXTS_AT_ONCE = 2**14  # Bounds the memory that their words take.
# Accents, and the vowels of Hebrew, Arabic and Indic scripts, are no letters to re.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_SIGNS = "!?$%\u2190-\u2bff\U0001f000-\U0001faff"  # Most of these are emoji.
_LETTERS = rf"[^\W{UNSPACED}]+"
_find_words = re.compile(
    rf"{_LETTERS}(?:[{_MARKS}]+(?:{_LETTERS})?)*+(?:\+\+|#)?|[{UNSPACED}{_SIGNS}]"
).findall
# Where no spaces show the words, neighbouring characters come nearest to them.
_find_pairs = re.compile(rf"(?=([{UNSPACED}]{{2}}))").findall


def word_columns(text: str) -> list[int]:
    """Give the column of each word in a text."""
    words = _find_words(text.lower()) + ([] if text.isascii() else _find_pairs(text))
    return [crc32(word.encode()) % N_WORD_COLUMNS for word in words]


def count_columns(rows: list[list[int]], width: int) -> csr_array:
    """Count how often each row lists each column."""
    columns: list[int] = []
    amounts: list[int] = []
    starts = [0]
    for row in rows:
        previous = -1
        for column in sorted(row):
            if column == previous:
                amounts[-1] += 1
            else:
                columns.append(previous := column)
                amounts.append(1)
        starts.append(len(columns))
    layout = np.array(columns, np.int32), np.array(starts, np.int32)
    return csr_array((np.array(amounts, np.float32), *layout), (len(rows), width))


def count_words(texts: list[str]) -> csr_array:
    """Give (texts, N_WORD_COLUMNS) counts, as float32."""
    if len(texts) <= _FEW_TEXTS:
        return count_columns([*map(word_columns, texts)], N_WORD_COLUMNS)
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    return vstack([_count_many(texts[i : i + _TEXTS_AT_ONCE]) for i in starts], "csr")


def _count_many(texts: list[str]) -> csr_array:
    """Arrow splits at spaces, so that Python sees each distinct piece only once."""
    encoded = [text.encode("utf-8", "ignore") for text in texts]
    split = pc.ascii_split_whitespace(pa.array(encoded, pa.large_string()))
    pieces = split.flatten().dictionary_encode()
    words = [*map(word_columns, pieces.dictionary.to_pylist())]
    amounts = np.ones(len(pieces), np.float32)
    layout = pieces.indices.to_numpy(), split.offsets.to_numpy()
    uses = csr_array((amounts, *layout), (len(texts), len(words)))
    counts = uses @ count_columns(words, N_WORD_COLUMNS)
    counts.sort_indices()
    return counts
