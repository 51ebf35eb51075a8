"""The kernel that reads the parts of dates."""

import math

import numpy as np
from numba import float32, float64, from_dtype

from .compile import inlined, kernel, reads, writes
from .layout import record

HOUR, DAY = 3600, 86_400
FIELDS = (
    *("hour", "weekday", "day of month", "month", "day of year"),
    *("date", "date and hour"),
)
FIELD = record("code first size")
LATEST = 1e15  # Seconds either side of 1970; anything further counts as missing.
_SINE, _COSINE = (
    np.array([(-1) ** (n // 2) / math.factorial(n) for n in range(last, -1, -2)])
    for last in (13, 12)
)


@inlined
def _month_and_day(days: int) -> tuple[int, int]:
    """Give the Gregorian month and day, both from zero, of days since 1970."""
    day = (days + 719_468) % 146_097  # Of 400 years that start on 1 March.
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return (month + 2) % 12, day - (153 * month + 2) // 5


@inlined
def _sin_and_cos(turns: float) -> tuple[float, float]:
    """Give those of 2 pi turns, within 1e-6, from the series for half the angle."""
    half = math.pi * (turns - np.floor(turns + 0.5))
    square, sine, cosine = half * half, 0.0, 0.0
    for i in range(len(_SINE)):
        sine, cosine = sine * square + _SINE[i], cosine * square + _COSINE[i]
    return 2 * half * sine * cosine, 2 * cosine * cosine - 1


@kernel(
    (
        writes(float64),
        reads(float64),
        reads(float64),
        reads(float64),
        reads(from_dtype(FIELD)),
        writes(float32, 2),
        writes(float32, 2),
    )
)
def read_calendar(
    seconds: np.ndarray,
    changes: np.ndarray,
    offsets: np.ndarray,
    periods: np.ndarray,
    fields: np.ndarray,
    waves: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Fill ``waves`` (2 periods, rows) and ``indices`` (fields, rows).

    ``seconds`` is overwritten with the local time t, by adding offsets[the number of
    ``changes`` up to then]. A period gives sin and cos of 2 pi t / period. A field
    gives its value - first + 1, or 0 if that is not in [0, size). Weekdays count from
    Monday, and the day of the year is 31 month + day, which leap years do not shift.
    NaN gives zeros.
    """
    for row in range(len(seconds)):
        passed, left = 0, len(changes)
        while left:
            half = left // 2
            passed += (left - half) * (changes[passed + half] <= seconds[row])
            left = half
        seconds[row] += offsets[passed]
    for i in range(len(periods)):
        sines, cosines, period = waves[2 * i], waves[2 * i + 1], periods[i]
        for row in range(len(seconds)):
            sine, cosine = _sin_and_cos(seconds[row] / period)
            known = abs(seconds[row]) < LATEST
            sines[row], cosines[row] = sine if known else 0, cosine if known else 0
    for row in range(len(seconds)):
        known = abs(seconds[row]) < LATEST
        hours = math.floor(seconds[row] / HOUR) if known else 0
        days = hours // 24
        month, day = _month_and_day(days)
        values = hours % 24, (days + 3) % 7, day, month, 31 * month + day, days, hours
        for i in range(len(fields)):
            index = values[fields[i].code] - fields[i].first + 1
            indices[i, row] = index if known and 0 <= index < fields[i].size else 0
