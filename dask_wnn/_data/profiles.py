"""The evidence for a column's kind, which merges in any order, and the verdict."""

import heapq
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from .values import (
    ABSENT,
    DATE,
    DECLARED,
    DURATION,
    FORMS_OF_KIND,
    FRACTION,
    NUMBER,
    PLACEHOLDER,
    TIME,
    TYPED,
    UNCLEAR,
    WHOLE,
    WORD,
    ZONED_DATE,
    parse,
    spell,
)
from .zones import find_zone, offset_of

_SAMPLE_SIZE = 128  # Distinct texts; enough to tell shares to within a few percent.
_FEW_VALUES = 20  # So few make good categories, whatever they look like.
_NEARLY_ALL = 0.9  # Leaves room for stray words, yet not for codes of many shapes.
# Free text has more words to a value than names do, and enough of them to learn from.
_MEAN_WORDS, _SAMPLED_WORDS = 2.5, 300
_SHORT = 64  # Longer texts seldom recur, so they are not worth remembering.
_QUANTITIES = NUMBER | DATE | ZONED_DATE | DURATION | TIME
# Thai, Lao, Burmese, Khmer, Japanese and Chinese, where a character counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_NUMBER_PART = re.compile(r".*\d\W*")  # What is left of a quantity is its unit.
_find_words = re.compile(rf"[{UNSPACED}]|[^\s,;|{UNSPACED}]+").findall


class Sampled(NamedTuple):
    """One distinct text, of which only hashes are kept.

    ``rank`` ignores outer zeros, so that "1.1" and "1.10" are sampled together.
    ``number`` is a number's value, a zoned time's seconds, or a hash of an unclear
    quantity's unit. ``offset`` is a zoned time's from UTC.
    """

    rank: int
    identity: int
    form: int
    n_words: int
    number: float
    offset: float


def _hash(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


def _least(*texts: str | None) -> str | None:
    return min((text for text in texts if text is not None), default=None)


class Profile(NamedTuple):
    """What a column has held.

    ``forms`` has the forms of all its values, and ``typed`` those of the values that
    were not text. ``sample`` has the distinct texts of least rank, in order.
    ``unclear`` is an example of an unclear quantity.
    """

    forms: int = 0
    typed: int = 0
    zone: str | None = None
    unclear: str | None = None
    sample: tuple[Sampled, ...] = ()

    @classmethod
    def of_type(cls, form: int, zone: str | None = None) -> Profile:
        return cls(form | TYPED, form, zone)

    @classmethod
    def of(
        cls, texts: list[str], forms: list[int], numbers: list[float], zone: str | None
    ) -> Profile:
        seen = typed = 0
        for form in set(forms):
            seen |= form
            typed |= form & _QUANTITIES if form & TYPED else 0
        places = {
            texts[i]: i
            for i, form in enumerate(forms)
            if form and not form & (TYPED | PLACEHOLDER)
        }
        unclear = None
        if seen & UNCLEAR:
            unclear = min(text for text, i in places.items() if forms[i] == UNCLEAR)
        chosen: Iterable[str] = places
        if len(places) > _SAMPLE_SIZE:
            ranks = [_hash(text.strip("0.")) for text in places]
            last = heapq.nsmallest(_SAMPLE_SIZE, ranks)[-1]
            chosen = (t for t, rank in zip(places, ranks, strict=True) if rank <= last)
        sample = sorted(
            _sampled(text, forms[places[text]], numbers[places[text]])
            for text in chosen
        )
        return cls(seen, typed, zone, unclear, tuple(sample[:_SAMPLE_SIZE]))

    def merge(self, other: Profile) -> Profile:
        """Give the profile of both, which is this very one if it gains nothing."""
        if other is self or other is EMPTY:
            return self
        if self is EMPTY:
            return other
        sample = self.sample
        if fresh := [each for each in other.sample if self._would_keep(each)]:
            sample = tuple(sorted([*sample, *fresh])[:_SAMPLE_SIZE])
        merged = Profile(
            self.forms | other.forms,
            self.typed | other.typed,
            _least(self.zone, other.zone),
            _least(self.unclear, other.unclear),
            sample,
        )
        return self if merged == self else merged

    @property
    def calendar_zone(self) -> str | None:
        """The zone in which to tell the hour and the day."""
        zoned = [(s.number, s.offset) for s in self.sample if s.form == ZONED_DATE]
        if len({offset for _, offset in zoned}) < 2:
            return self.zone
        return find_zone(*zip(*zoned, strict=True))

    def has_no_use_for(self, text: str | None) -> bool:
        """Tell that a text would change nothing. False may also mean unsure."""
        if text is None or len(text) > _SHORT:
            return text is None
        sampled = _sample_text(text)
        return not (
            sampled.form & ~self.forms
            or sampled.form & (UNCLEAR | ZONED_DATE)
            or self._would_keep(sampled)
        )

    def _would_keep(self, sampled: Sampled) -> bool:
        place = bisect_left(self.sample, sampled)
        return place < _SAMPLE_SIZE and self.sample[place : place + 1] != (sampled,)


def _sampled(text: str, form: int, number: float) -> Sampled:
    n_words = len(_find_words(text)) if form == WORD else 1
    offset = offset_of(text) if form == ZONED_DATE else 0
    if not form & (NUMBER | ZONED_DATE):
        number = _hash(_NUMBER_PART.sub("", text)) if form == UNCLEAR else 0
    return Sampled(_hash(text.strip("0.")), _hash(text), form, n_words, number, offset)


@lru_cache(maxsize=4096)
def _sample_text(text: str) -> Sampled:
    return _sampled(spell(text), *parse(text))


EMPTY, NUMBERS, OPTIONAL = Profile(), Profile.of_type(NUMBER), Profile(ABSENT)


class Verdict(NamedTuple):
    """A column's kind, and whether its values are categories too.

    ``problem`` says why the column cannot be read, if it cannot.
    """

    kind: str
    is_categorical: bool = False
    problem: str | None = None


def decide(profile: Profile, accepted: Profile = EMPTY) -> Verdict:
    """Say how to read a column.

    Unclear values that were ``accepted`` while they could pass for labels are no
    reason to refuse the clear ones that follow.
    """
    forms, sample = profile.forms, profile.sample
    if forms & DECLARED:
        return Verdict("category", True)
    if not forms & ~(PLACEHOLDER | ABSENT):
        return Verdict("undecided")
    is_news = forms & ~accepted.forms & UNCLEAR or _unclear(profile) - _unclear(
        accepted
    )
    if is_news and (profile.typed or _is_nearly_all_quantities(sample)):
        return Verdict("undecided", problem=f"holds text such as {profile.unclear!r}")
    kinds = [
        kind
        for kind in ("number", "date", "duration")
        if profile.typed & FORMS_OF_KIND[kind]
    ]
    if len(kinds) > 1:
        return Verdict("undecided", problem=f"mixes {kinds[0]}s with {kinds[1]}s")
    kind = kinds[0] if kinds else _kind_of_texts(sample)
    if kind in ("category", "text"):
        return Verdict(kind, True)
    if kind == "date" and forms & DATE and forms & ZONED_DATE:
        return Verdict(kind, problem="mixes times that have a zone with naive ones")
    has_others = forms & (_QUANTITIES | WORD | UNCLEAR) & ~FORMS_OF_KIND[kind]
    may_be_codes = forms & (WHOLE | FRACTION | TYPED) == WHOLE
    numbers = [each.number for each in sample if each.form & (WHOLE | FRACTION)]
    has_twins = len(set(numbers)) < len(numbers)  # Such as versions 1.1 and 1.10.
    if kind == "duration" and not forms & DURATION:
        kind = "time"
    return Verdict(kind, bool(has_others or may_be_codes or has_twins))


def _unclear(profile: Profile) -> set[Sampled]:
    if not profile.forms & UNCLEAR:
        return set()
    return {each for each in profile.sample if each.form == UNCLEAR}


def _is_nearly_all_quantities(sample: tuple[Sampled, ...]) -> bool:
    """Quantities have few units, whereas postcodes such as 1012 AB have many."""
    count = sum(each.form != WORD for each in sample)
    units = {each.number for each in sample if each.form == UNCLEAR}
    return len(units) <= _FEW_VALUES < count and count > _NEARLY_ALL * len(sample)


def _kind_of_texts(sample: tuple[Sampled, ...]) -> str:
    for kind in ("number", "date", "duration"):
        count = sum(bool(each.form & FORMS_OF_KIND[kind]) for each in sample)
        if 2 * count > len(sample):
            return kind
    n_words = sum(each.n_words for each in sample)
    is_wordy = n_words >= max(_SAMPLED_WORDS, _MEAN_WORDS * len(sample))
    return "text" if is_wordy and len(sample) > _FEW_VALUES else "category"
