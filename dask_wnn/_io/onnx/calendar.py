"""The parts of a date, as ``_kernels.calendar`` reads them."""

import numpy as np

from ..._kernels.calendar import HOUR, LATEST
from ..._model.calendar import Calendar
from .graph import Tensor


def read_calendar(
    calendar: Calendar, seconds: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Give a matrix of the waves, if there are any, and each field's indices."""
    if len(calendar.changes):
        seconds += seconds.rank_in(calendar.changes).look_up(calendar.offsets)
    else:
        seconds += calendar.offsets[0]
    known = abs(seconds) < LATEST
    seconds, waves, indices = seconds.keep(known, 0), [], []
    if calendar.waves:
        periods = np.repeat([period for _, period in calendar.waves], 2)
        # A cosine is a sine that is a quarter of a turn ahead.
        leads = np.resize([0, 0.25], len(periods))
        turns = (seconds.along("Unsqueeze", 1) / periods + leads) % 1
        sines = (turns * (2 * np.pi)).astype(np.float32).apply("Sin")
        waves.append(sines.keep(known.along("Unsqueeze", 1), 0))
    values = _fields(seconds // HOUR)
    for name, first, size in calendar.fields:
        index = as_index(values[name] + (1 - first), size)
        indices.append(index.keep(known, 0))
    return waves, indices


def as_index(values: Tensor, size: int) -> Tensor:
    """Give whole numbers as integers, with 0 for any that is not in [0, size)."""
    return values.keep((values >= 0) & (values < size), 0).astype(np.int64)


def _fields(hours: Tensor) -> dict[str, Tensor]:
    days = hours // 24
    day = (days + 719_468) % 146_097  # Of 400 years that start on 1 March.
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    month, day = (month + 2) % 12, day - (153 * month + 2) // 5
    return {
        "hour": hours % 24,
        "weekday": (days + 3) % 7,
        "day of month": day,
        "month": month,
        "day of year": 31 * month + day,
        "date": days,
        "date and hour": hours,
    }
