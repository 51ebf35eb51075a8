"""The time zone of times that were written with their offsets from UTC."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .values import spell

# The zone of a column whose rows come from many: each is read on its own clock.
LOCAL = "local"
# Most zones that have summer time change their clocks as one of these does.
_ZONES = (
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Helsinki")),
    *("America/Anchorage", "America/Halifax", "America/Santiago", "Asia/Jerusalem"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_find_offset = re.compile(r"([-+])(\d\d):?(\d\d)?$").search


def offset_of(time: Any) -> float:
    """Give the seconds by which a zoned time, or its text, is ahead of UTC."""
    if isinstance(time, datetime.datetime):
        return (time.utcoffset() or datetime.timedelta()).total_seconds()
    if not (found := _find_offset(spell(time))):
        return 0.0
    sign, hours, minutes = found.groups("0")
    return float(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes))


def find_zone(seconds: Sequence[float], offsets: Sequence[float]) -> str:
    """Name a zone that had these offsets at these moments, or else give ``LOCAL``."""
    moments = np.array(seconds).astype(np.int64).astype("M8[s]")
    clocks = moments + np.array(offsets).astype(np.int64).astype("m8[s]")
    times = pd.DatetimeIndex(moments, tz="UTC")
    fitting = (
        z for z in _ZONES if (times.tz_convert(z).tz_localize(None) == clocks).all()
    )
    return next(fitting, LOCAL)
