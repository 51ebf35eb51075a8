"""Dask's query plans. This is the only module that uses its private interfaces.

No public call optimises several DataFrames as one expression and gives them back:
``dask.optimize`` and ``dask.persist`` fuse each apart, which repeats what they share.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

_UNORDERED_STEPS = {"DiskShuffle", "P2PShuffle", "HashJoinP2P"}
_SORTS = {"SortIndexBlockwise": "index", "SortValuesBlockwise": "values"}


class Shuffle(NamedTuple):
    """A step whose rows arrive in any order, and what they are sorted by later."""

    name: str
    sorted_by: str | None


def optimise_together(frames: Sequence[Any]) -> list:
    """Plan Dask frames as ``dask.compute(*frames)`` does, short of fusing tasks.

    The plan decides how Parquet files are grouped into partitions, and with that
    which rows ``sample`` and ``random_split`` draw.
    """
    from dask.base import collections_to_expr

    plans = collections_to_expr(list(frames)).optimize(fuse=False).operands
    return [type(frame)(plan) for frame, plan in zip(frames, plans, strict=True)]


def fuse(frame: Any) -> Any:
    """Let Dask fuse the tasks of an optimised frame, and plan nothing anew."""
    return type(frame)(frame.expr.fuse())


def last_shuffle(frame: Any) -> Shuffle | None:
    """Find the shuffle, if any, that the order of an optimised frame depends on."""
    step, sorted_by = frame.expr, None
    while (kind := type(step).__name__) not in _UNORDERED_STEPS:
        sorted_by = sorted_by or _SORTS.get(kind)
        if not (inputs := step.dependencies()):
            return None
        # Scalars and look-up tables have one partition, and come after the frame.
        step = max(inputs, key=lambda source: source.npartitions)
    return Shuffle(step._name, sorted_by)
