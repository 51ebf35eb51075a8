"""An encoder, stored."""

import numpy as np

from ..._kernels.calendar import FIELDS
from ..._model.bag import Bag, Selection
from ..._model.calendar import Calendar, Field
from ..._model.encoder import Encoder
from ..._model.extrapolation import Extrapolation
from ..._model.grids import Grid
from ..._model.scaling import Bend, Scaling
from ..._model.sources import Source, Statistic
from .checks import require
from .columns import pack_schema, pack_vocabulary, unpack_schema, unpack_vocabulary
from .objective import pack_objective, unpack_objective


def pack_encoder(encoder: Encoder) -> dict:
    beyond = encoder.extrapolation
    return {
        "schema": pack_schema(encoder.schema),
        "scaling": _pack_scaling(encoder.scaling),
        "vocabularies": [*map(pack_vocabulary, encoder.vocabularies)],
        "target": pack_objective(encoder.target),
        "n_rows": encoder.n_rows,
        "bag": _pack_bag(encoder.bag),
        "extrapolation": beyond
        and {
            "bounded": beyond.bounded,
            "trends": beyond.trends,
            "slopes": beyond.slopes,
        },
        "grids": [*map(tuple, encoder.grids)],
        "calendars": [*map(_pack_calendar, encoder.calendars)],
        "statistics": [
            {"index": tuple(each.index), "table": each.table, "counted": each.counted}
            for each in encoder.statistics
        ],
    }


def unpack_encoder(state: dict) -> Encoder:
    schema = unpack_schema(state["schema"])
    encoder = Encoder(
        schema,
        _unpack_scaling(state["scaling"], len(schema.numeric)),
        tuple(map(unpack_vocabulary, state["vocabularies"])),
        unpack_objective(state["target"]),
        state["n_rows"],
        _unpack_bag(state["bag"]),
        tuple(map(_unpack_calendar, state["calendars"])),
        tuple(
            Statistic(Source(*each["index"]), each["table"], each["counted"])
            for each in state["statistics"]
        ),
        state["extrapolation"] and Extrapolation(**state["extrapolation"]),
        tuple(Grid(*grid) for grid in state["grids"]),
    )
    require(len(encoder.vocabularies) == len(schema.categorical), "list of categories")
    require({c.column for c in encoder.calendars} <= {*encoder.dates}, "calendar")
    require(all(0 <= g.source < len(schema.numeric) for g in encoder.grids), "grid")
    indices = {each.source for each in encoder.embeddings}
    for each in encoder.statistics:
        shaped = each.table.dtype == np.float32 and each.table.ndim == 2
        filled = shaped and each.table.shape[1] > each.counted
        require(each.index in indices and filled, "statistic")
    if beyond := encoder.extrapolation:
        shape = len(beyond.trends), encoder.target.n_outputs
        known = {*beyond.columns} <= {*range(len(schema.numeric))}
        require(known and beyond.slopes.shape == shape, "list of trends")
    require(len(encoder.positions) == len(encoder.sources), "list of inputs")
    return encoder


def _pack_scaling(scaling: Scaling) -> dict:
    return {
        "centre": scaling.centre,
        "scale": scaling.scale,
        "flagged": scaling.flagged,
        "active": scaling.active,
        "extremes": scaling.extremes,
        "outermost": scaling.outermost,
        "tails": scaling.tails,
        "sentinels": scaling.sentinels,
        "bend": tuple(scaling.bend),
        "strayed": scaling.strayed,
    }


def _unpack_scaling(state: dict, n_numeric: int) -> Scaling:
    state = state | {"bend": Bend(*state["bend"])}
    scaling = Scaling(**state)
    require(scaling.centre.shape == scaling.scale.shape == (n_numeric,), "scaling")
    require(scaling.extremes.shape == (2, n_numeric), "scaling")
    require(scaling.outermost.shape[:-1] == (n_numeric,), "scaling")
    sources = scaling.inputs["source"]
    require(((sources >= 0) & (sources < n_numeric)).all(), "scaling")
    return scaling


def _pack_bag(bag: Bag) -> dict:
    return {
        "columns": bag.entries.columns,
        "gains": bag.entries.gains,
        "limit": bag.entries.limit,
        "groups": bag.entries.groups,
        "counts": bag.counts,
        "n_rows": bag.n_rows,
        "unit": bag.unit,
    }


def _unpack_bag(state: dict) -> Bag:
    entries = Selection(
        *(state[key] for key in ("columns", "gains", "limit", "groups"))
    )
    groups = state["counts"] if entries.groups is None else entries.groups
    arrays = entries.columns, entries.gains, state["counts"], groups
    require(all(a.shape == (len(entries),) for a in arrays), "bag")
    require(all(a.min(initial=0) >= 0 for a in arrays), "bag")
    require(entries.groups is None or groups.max(initial=0) < 2**31, "bag")
    return Bag(entries, state["counts"], state["n_rows"], state["unit"])


def _pack_calendar(calendar: Calendar) -> dict:
    return {
        "column": calendar.column,
        "changes": calendar.changes,
        "offsets": calendar.offsets,
        "seen": calendar.seen,
        "waves": calendar.waves,
        "fields": tuple(map(tuple, calendar.fields)),
    }


def _unpack_calendar(state: dict) -> Calendar:
    state = state | {"fields": tuple(Field(*f) for f in state["fields"])}
    calendar = Calendar(**state)
    require(calendar.offsets.shape == (len(calendar.changes) + 1,), "calendar")
    require(all(field.name in FIELDS for field in calendar.fields), "calendar")
    return calendar
