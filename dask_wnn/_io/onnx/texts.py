"""Read strings as ``_data.values`` does, and find them in a vocabulary."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..._data.table import Keys
from ..._data.values import (
    DATE,
    NUMBER,
    READ_AS_MISSING,
    TIME,
    ZONED_DATE,
    canonical,
    parse,
    spell,
)
from ..._model.vocabulary import Vocabulary
from .graph import STRING, Tensor, join

# Exponents stay within the range of doubles, beyond which a cast may fail.
_POWER = r"0*[12]?\d?\d"
_NUMBER = (
    rf"(?i)[-+]?(\d+|(\d+\.\d*|\.\d+)(e[-+]?{_POWER})?|\d+e[-+]{_POWER}|\de\d\d?"
    "|inf(inity)?)"
)
_SHORT = ".{1,48}"
_PADDED = r"(?s)[\s\v\pZ].*|.*[\s\v\pZ]"
_PRECISIONS = "minutes", "seconds", "milliseconds", "microseconds"
_EXACT = 2.0**53  # Beyond this, different whole numbers share a double.


class Texts:
    """One column as strings, without the spaces around them."""

    def __init__(self, cells: Tensor, label: str) -> None:
        graph = cells.graph
        if cells.dtype.kind == "f":  # A cast would round, so these are found by value.
            self.numbers = cells.astype(np.float64)
            cells = graph.constant("", STRING).keep(cells.is_nan(), "(a number)")
        cells = cells.astype(STRING)
        parts = graph.node("StringSplit", [cells], cells.dtype, 2, maxsplit=0)
        # If every cell is blank, there are no parts at all.
        self._cells = join([parts, cells.along("Unsqueeze", 1)]).take(0)
        self._cells = self._cells.replace(self._matches(" *"), "")
        self._label = label

    def _matches(self, pattern: str) -> Tensor:
        return self._cells.apply("RegexFullMatch", dtype=bool, pattern=pattern)

    @cached_property
    def numbers(self) -> Tensor:
        """The number that each text spells, or NaN."""
        is_number = self._matches(_NUMBER) & self._matches(_SHORT)
        numbers = self._cells.keep(is_number, "NaN").astype(np.float64)
        numbers = numbers.replace(self._matches("(?i)true"), 1)
        return numbers.replace(self._matches("(?i)false"), 0)

    @cached_property
    def _checked(self) -> Tensor:
        """Zeros, unless a text is padded with white space that ONNX cannot trim."""
        faults = self._matches(_PADDED).astype(np.int64)
        return faults.refuse(
            f"{self._label} has a tab, a line break or a special space around a "
            "value; strip it."
        )

    def find(self, vocabulary: Vocabulary) -> Tensor:
        """Give each text's index: by its spelling, or else by the number it spells."""
        known = [*vocabulary.spellings()]
        texts = [
            *dict.fromkeys(
                ["", *sorted(READ_AS_MISSING), *known, *_other_spellings(known)]
            )
        ]
        indices = self._cells.apply(
            "LabelEncoder",
            dtype=np.int64,
            keys_strings=[text.encode("utf-8", "surrogatepass") for text in texts],
            values_int64s=_indices(vocabulary, [*map(spell, texts)]).tolist(),
            default_int64=0,
        )
        if len(numbers := _numbers_among(known)):
            texts = [canonical(spell(number)) for number in numbers.tolist()]
            rank = self.numbers.rank_in(numbers)
            found = rank.look_up(np.r_[0, _indices(vocabulary, texts)])
            is_equal = rank.look_up(np.r_[np.nan, numbers]).equals(self.numbers)
            indices = indices.keep(indices > 0, found.keep(is_equal, 0))
        return indices + self._checked


def _indices(vocabulary: Vocabulary, texts: list[str]) -> np.ndarray:
    return vocabulary.find(Keys.of_texts(texts, (len(texts),))).astype(np.int64)


def _other_spellings(texts: list[str]) -> Iterator[str]:
    """Give texts with their accents decomposed, and dates and times in ISO forms."""
    for text in texts:
        yield normalize("NFD", text)
        form, seconds = parse(text)
        if form & (DATE | ZONED_DATE):
            moment = pd.Timestamp(text)
            yield str(moment.date())
            for separator, precision in product("T ", _PRECISIONS):
                yield (spelled := moment.isoformat(separator, precision))
                yield spelled.replace("+00:00", "Z")
        elif form == TIME:
            clock = pd.Timestamp(seconds, unit="s").time()
            yield from map(clock.isoformat, _PRECISIONS)


def _numbers_among(texts: list[str]) -> np.ndarray:
    """Sort the numbers that texts spell, and what float32 makes of them."""
    numbers = np.array([x for form, x in map(parse, texts) if form & NUMBER])
    numbers = numbers[np.abs(numbers) < _EXACT]
    return np.union1d(numbers, numbers.astype(np.float32))
