"""The hour, weekday and season of a date column, in the column's own time zone."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.zones import LOCAL
from .._kernels.calendar import DAY, FIELD, FIELDS, HOUR
from .sources import Embedding, Source

WEEK, YEAR = 7 * DAY, round(365.2425 * DAY)
_WAVES = {"day": (DAY, DAY / 2), "week": (WEEK,), "year": (YEAR, YEAR / 2)}
_WAVE_CYCLES = 0.9  # With less of a cycle, a wave would only restate the trend.
_FIELD_CYCLES = 1.9  # An effect of one value must be seen to repeat.
_ROWS_PER_VALUE = 2  # With fewer, an index is only a way to learn rows by heart.
_PERIOD_SPAN = 4 * WEEK  # A period is compared with its like in neighbouring weeks.
_MAX_PERIODS = 2**17
_REMEMBERED = 64  # Times that stand for those seen so far.


class _Cycle(NamedTuple):
    """A field that repeats. It says nothing of dates that are ``gap`` apart."""

    n_values: int
    length: int
    gap: int


_CYCLES = {
    "hour": _Cycle(24, DAY, DAY),
    "weekday": _Cycle(7, WEEK, WEEK),
    "day of month": _Cycle(31, YEAR // 12, 4 * WEEK),
    "month": _Cycle(12, YEAR, 365 * DAY),
    "day of year": _Cycle(12 * 31, YEAR, 4 * WEEK),
}
PERIODS = {"date": DAY, "date and hour": HOUR}


class Field(NamedTuple):
    """A part of a date as an index: its value - ``first`` + 1, if below ``size``."""

    name: str
    first: int
    size: int


@dataclass(frozen=True)
class Calendar:
    """The inputs that one date column gives, beside its plain value.

    Local time is UTC plus ``offsets[i]``, where i of the ``changes`` have passed.
    Each of ``waves`` (name, period in seconds) gives a sine and a cosine of it.
    ``seen`` has some of the local times met, the earliest and the latest among them.
    """

    column: int
    changes: np.ndarray
    offsets: np.ndarray
    seen: np.ndarray
    waves: tuple[tuple[str, float], ...] = ()
    fields: tuple[Field, ...] = ()

    @classmethod
    def empty(cls, column: int, zone: Any) -> Calendar:
        """Give a calendar that has met no date yet."""
        return cls(column, *_zone_offsets(zone), np.empty(0))

    def follow(self, seconds: np.ndarray, n_rows: int, periods: bool) -> Calendar:
        """Add the parts that vary among the ``n_rows`` dates met so far.

        ``periods`` allows the day and the hour themselves, which never recur.
        """
        seconds = seconds[~np.isnan(seconds)]
        local = seconds + self.offsets[self.changes.searchsorted(seconds, "right")]
        times = np.union1d(self.seen, local)
        if len(times) < 2:
            return replace(self, seen=times)
        gap = np.diff(times).min()
        span = times[-1] - times[0] + gap
        waves = [
            (name, period)
            for name, lengths in _WAVES.items()
            for period in lengths
            if span >= _WAVE_CYCLES * lengths[0] and 2 * gap < period
        ]
        fields = [
            Field(name, 0, cycle.n_values + 1)
            for name, cycle in _CYCLES.items()
            if span >= _FIELD_CYCLES * cycle.length and gap < cycle.gap
        ]
        for name, length in PERIODS.items():
            if periods and span >= _PERIOD_SPAN and gap < 24 * length:
                # The sample may lack the first and the last few.
                margin = 8 * span / len(times)
                first, last = (times[[0, -1]] + [-margin, margin]) // length
                fields.append(Field(name, int(first), int(last - first) + 2))
        most = min(n_rows / _ROWS_PER_VALUE, _MAX_PERIODS)
        fields = [field for field in fields if field.size <= most]
        kept = np.linspace(0, len(times) - 1, min(len(times), _REMEMBERED)).astype(int)
        return replace(
            self,
            seen=times[kept],
            waves=tuple(dict.fromkeys([*self.waves, *waves])),
            fields=tuple(dict.fromkeys([*self.fields, *fields])),
        )

    @property
    def sources(self) -> list[Source]:
        """Describe the sine and the cosine of each wave."""
        return [
            Source(self.column, "calendar", name, sign * period)
            for name, period in self.waves
            for sign in (1, -1)
        ]

    @property
    def embeddings(self) -> list[Embedding]:
        roles = dict.fromkeys(PERIODS, "period") | dict.fromkeys(_CYCLES, "calendar")
        return [
            Embedding(Source(self.column, roles[name], name), size, name in _CYCLES)
            for name, _, size in self.fields
        ]

    @cached_property
    def plan(self) -> tuple[np.ndarray, ...]:
        """The changes, offsets, periods and fields, as the kernel takes them."""
        periods = np.array([period for _, period in self.waves], float)
        fields = [(FIELDS.index(name), *rest) for name, *rest in self.fields]
        return (
            self.changes.copy(),
            self.offsets.copy(),
            periods,
            np.array(fields, FIELD),
        )

    def without_periods(self) -> Calendar:
        """Keep only the parts that recur."""
        return replace(self, fields=tuple(f for f in self.fields if f.name in _CYCLES))


@lru_cache(maxsize=64)
def _zone_offsets(zone: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the times from 1900 to 2100 at which a zone's offset changes, and those."""
    if zone in (None, LOCAL):
        return np.empty(0), np.zeros(1)

    def offsets_at(seconds: np.ndarray) -> np.ndarray:
        times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
        return times.tz_localize(None).to_numpy("M8[s]").astype(np.int64) - seconds

    weeks = np.arange(-70 * YEAR, 130 * YEAR, WEEK)
    offsets = offsets_at(weeks)
    (changed,) = np.diff(offsets).nonzero()
    before, after = weeks[changed], weeks[changed + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        passed = offsets_at(middle) != offsets[changed]
        before = np.where(passed, before, middle)
        after = np.where(passed, middle, after)
    return after.astype(float), offsets[np.r_[0, changed + 1]].astype(float)
