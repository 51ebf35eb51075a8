"""What one cell holds: its form, the quantity that it stands for, and its spelling."""

import datetime
import re
from collections.abc import Hashable
from decimal import Decimal
from functools import lru_cache
from math import isfinite, nan
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

# Forms are bits, so that a set of them is an integer. A missing value has none.
# These are stored with a model, and must keep their values.
NUMBER, DATE, ZONED_DATE, DURATION, TIME = 1, 2, 4, 8, 16
TYPED = 32  # A quantity that came as one, and not as text.
WHOLE, FRACTION = 64, 128  # Numbers as text.
UNCLEAR = 256  # A quantity with a unit, or in a format that differs by country.
PLACEHOLDER = 512  # Missing among quantities, and a value among categories.
WORD = 1024
DECLARED = 2048  # The column's type says that it holds categories.
ABSENT = 4096  # Some records lack the key.

FORMS_OF_KIND = {
    "number": NUMBER,
    "date": DATE | ZONED_DATE,
    "duration": DURATION | TIME,
    "time": DURATION | TIME,
}

_MAX_LENGTH = 48  # Longer text is no quantity.
_FEW_DATES = 32  # Below this, parsing one by one beats pandas' overhead.
_TRUTHS = {"true": 1.0, "false": 0.0}
# The spellings that pandas' readers turn into a missing value.
READ_AS_MISSING = {"NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "<NA>"}
_EPOCH = datetime.datetime(1970, 1, 1)

# Patterns match a text's shape, in which every digit is 0: a column has few shapes.
_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
_DIGIT = re.compile(r"\d")
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_WEEKDAY = "(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_CLOCK = r"0{1,2}:00(:00(\.0+)?)?( ?[ap]m)?"
_ZONE = r" ?(z|utc|gmt|[-+]00(:?00)?)"
_ORDINAL = "0{1,2}(st|nd|rd|th)?"
_DAY = (
    rf"({_WEEKDAY},? )?(0000-0{{1,2}}-0{{1,2}}|0000/0{{1,2}}/0{{1,2}}"
    rf"|{_ORDINAL}[- /]{_MONTH},?[- /]0000|{_MONTH} {_ORDINAL},? 0000"
    rf"|00{_MONTH}0000|0000-{_MONTH}-00)"
)
_MOMENT = rf"({_DAY}(t|,? ){_CLOCK}|0{{8}}t0{{6}})"
_AMOUNT = r"[-+−]?(0+([.,' \xa0\u202f]0+)*|\.0+)"
_CURRENCY = r"([a-z]{0,2}[$€£¥₹₩₽]|usd|eur|gbp|chf|jpy|inr|cad|aud|rs\.?|kr\.?)"
# Other single letters end codes, such as the seat 12A, more often than amounts.
_UNIT = r"(%|°[cf]?|[kmbgslh]|(sq\.? )?[a-zµ/][a-z/²³.]+| [a-zµ])"
_UNCLEAR_AMOUNTS = [
    rf"[-+(]?{_CURRENCY} ?{_AMOUNT} ?{_UNIT}?\)?|{_AMOUNT} ?({_CURRENCY}|{_UNIT})",
    rf"\({_AMOUNT}\)|−{_AMOUNT}|{_AMOUNT}-",  # Accountants' negative numbers.
    rf"['\"\[]{_AMOUNT}['\"\]]?|{_CURRENCY} ?{_AMOUNT}(/| an? | per )[a-z]+",
    r"[(\[]?-?0+\.0+[,;] ?-?0+\.0+[)\]]?",  # Coordinates.
    r"[-+]?0+(,00)*([,' \xa0\u202f]000)+([.,]0+)?",  # Groups of digits.
    r"[-+]?0+(\.000)*,0+|0{1,3}\.000\.000",  # Decimal commas.
    r"0+ ?[dh][a-z]* ?0+ ?[hm][a-z]*|0' ?0+\"?",  # Hours and minutes; feet and inches.
]
_UNCLEAR_DATES = [
    r"(0{1,2}[-/]0{1,2}[-/](00){1,2}|0{1,2}\.0{1,2}\.0000|(00){1,2}\.00\.00)([t, ].*)?",
    rf"{_DAY}[t, ]+0.*|{_DAY}[-_]00[-.:]00([-.:]0+){{0,2}}",
    # Any other arrangement of digits around a month's name or a time of day.
    rf"(?=({_MONTH}|{_WEEKDAY}|st|nd|rd|th|[ap]m|of|at|utc|gmt|[0\W年月日時时分秒tz])+$)"
    rf"(?=.*0).*({_MONTH}|0:00(?!0)|年)(?s:.*)",
]
_PATTERNS = [
    (NUMBER | WHOLE, "[-+]?0+"),
    # A bare exponent is rarer than a hexadecimal id, such as 12e456.
    (
        NUMBER | FRACTION,
        r"[-+]?((0+\.0*|\.0+)(e[-+]?0+)?|0+e[-+]0+|0e00?|inf(inity)?)",
    ),
    (NUMBER, "true|false"),
    (PLACEHOLDER, r"[-–—?.]+|\*|#?n[/.]?a\.?|<na>|nan|nat|null|none|nil|missing|\\n"),
    (DATE, rf"{_DAY}|{_MOMENT}|0000-00|{_MONTH}[- ]0000"),
    (ZONED_DATE, _MOMENT + _ZONE),
    (TIME, rf"0?{_CLOCK}"),
    (DURATION, r"-?0+ days?,? \+?0{1,2}:00:00(\.0+)?|-?0+ days|p(0+d)?t([0.]+[hms])+"),
    (UNCLEAR, "|".join(_UNCLEAR_AMOUNTS + _UNCLEAR_DATES)),
]
_match_any = re.compile(
    "|".join(f"(?P<_{form}>{pattern})" for form, pattern in _PATTERNS), re.IGNORECASE
).fullmatch


def spell(value: Any) -> str:
    """Give a value as a category's text, which is empty if it is missing."""
    if type(value) is not str:
        if value is None:
            return ""
        if isinstance(value, bytes):
            value = value.decode("utf-8", "surrogateescape")
        elif not isinstance(value, Hashable):
            raise TypeError(
                f"each argument must be a string or a number, not {type(value)}"
            )
        elif value is pd.NA or value != value:
            return ""
        elif isinstance(value, bool | np.bool_):
            value = int(value)
        elif isinstance(value, float | np.floating):
            value = int(value) if float(value).is_integer() else float(value)
        value = str(value)
    return value.strip() if value.isascii() else normalize("NFC", value.strip())


def canonical(text: str) -> str:
    """Give the spelling shared by all the texts that readers make of one value."""
    if text in READ_AS_MISSING:
        return ""
    if (form := _form_of_text(text)) == WORD:
        return text
    if form & WHOLE:
        return str(int(text))
    if form & NUMBER:
        number = _number(text, form)
        if not isfinite(number) or abs(number) >= 2**53:
            return text
        if number.is_integer():
            return str(int(number))
        # A float32 that was widened is spelled as it was before.
        narrow = np.float32(number)
        return repr(float(str(narrow)) if float(narrow) == number else number)
    if form & (DATE | ZONED_DATE | TIME | DURATION):
        form, seconds = parse(text)
        if form & (DATE | ZONED_DATE):
            moment = np.datetime64(round(seconds * 1e6), "us")
            return f"{moment}{'Z' * bool(form & ZONED_DATE)}"
        if form != WORD:
            return str(datetime.timedelta(seconds=seconds))
    return text


@lru_cache(maxsize=4096)
def _form_of_shape(shape: bytes) -> int:
    match = _match_any(shape.decode())
    return int(match.lastgroup[1:]) if match and match.lastgroup else WORD


def _form_of_text(text: str) -> int:
    if len(text) > _MAX_LENGTH:
        return WORD
    if not text.isascii():
        text = _DIGIT.sub("0", text)  # Python reads the digits of any script.
    shape = text.encode("utf-8", "replace").translate(_SHAPE)
    return _form_of_shape(shape) if text else 0


def _number(text: str, form: int) -> float:
    return _TRUTHS[text.lower()] if form == NUMBER else float(text)


def _time_of_day(text: str) -> float:
    clock = text.lower().rstrip("apm ")
    hours, minutes, seconds = [*map(float, clock.split(":")), 0.0][:3]
    if len(clock) < len(text):
        hours = hours % 12 + 12 * (text[-2] in "pP")
    return 3600 * hours + 60 * minutes + seconds


def _parse_text(text: str, form: int) -> tuple[int, float]:
    try:
        if form & NUMBER:
            return form, _number(text, form)
        if form & (DATE | ZONED_DATE):
            return form, pd.Timestamp(text).timestamp()
        if form == DURATION:
            return form, pd.Timedelta(text).total_seconds()
    except ValueError, OverflowError:  # It only has the shape, as 2019-20 does.
        return WORD, nan
    return form, _time_of_day(text) if form == TIME else nan


def _parse_object(value: Any) -> tuple[int, float]:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, Real | Decimal | np.bool_):
        return (TYPED | NUMBER, float(value)) if value == value else (0, nan)
    if value is pd.NaT:
        return 0, nan
    if isinstance(value, datetime.datetime):
        if value.tzinfo is not None:
            return TYPED | ZONED_DATE, value.timestamp()
        return TYPED | DATE, value.replace(tzinfo=datetime.UTC).timestamp()
    if isinstance(value, datetime.date):
        return TYPED | DATE, 86400.0 * (value.toordinal() - _EPOCH.toordinal())
    if isinstance(value, datetime.timedelta):
        return TYPED | DURATION, value.total_seconds()
    if isinstance(value, datetime.time):
        moment = datetime.datetime.combine(_EPOCH, value, None)
        return TYPED | TIME, (moment - _EPOCH).total_seconds()
    if isinstance(value, complex):
        raise ValueError("Complex data not supported")
    return parse(spell(value))


def parse(value: Any) -> tuple[int, float]:
    """Give a value's form, and its number or seconds, or else NaN."""
    if isinstance(value, str):
        text = value.strip()
        return _parse_text(text, _form_of_text(text))
    return (0, nan) if value is None else _parse_object(value)


def parse_all(values: list) -> tuple[list[int], list[float]]:
    """Parse each value. Many dates in text take one call."""
    if len(values) <= _FEW_DATES or set(map(type, values)) != {str}:
        parsed = [*map(parse, values)]
        return [form for form, _ in parsed], [number for _, number in parsed]
    texts = [*map(str.strip, values)]
    forms, numbers, dated = [*map(_form_of_text, texts)], [nan] * len(texts), []
    for i, form in enumerate(forms):
        if form & (DATE | ZONED_DATE):
            dated.append(i)
        elif form != WORD:
            forms[i], numbers[i] = _parse_text(texts[i], form)
    if dated:
        dates = pd.to_datetime(
            [texts[i] for i in dated], "coerce", utc=True, format="mixed", cache=False
        )
        seconds = as_seconds(dates.tz_localize(None).to_numpy()).tolist()
        for i, number in zip(dated, seconds, strict=True):
            numbers[i] = number
            # pandas also gives up on 9999-12-31, if another time has nanoseconds.
            if number != number:
                forms[i], numbers[i] = _parse_text(texts[i], forms[i])
    return forms, numbers


def as_seconds(times: np.ndarray) -> np.ndarray:
    """Give NumPy's dates or durations in seconds, with NaN for NaT."""
    ticks = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    return np.where(np.isnat(times), nan, ticks / 1e6)
