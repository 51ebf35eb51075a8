"""A network's inputs, as ``Encoder.inputs`` and its kernels work them out."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..._data.zones import LOCAL
from ..._kernels.preprocessing import LIMIT
from ..._model.bag import Selection
from ..._model.encoder import Encoder
from ..._model.scaling import Recipe
from .calendar import as_index, read_calendar
from .columns import Columns
from .graph import Tensor, join


class Encoded(NamedTuple):
    """Float32 (rows, any) matrices, or None where empty, and vectors of indices."""

    numbers: Tensor | None
    indices: list[Tensor]
    bag: Tensor | None
    trends: Tensor | None


def find_obstacles(encoder: Encoder) -> list[str]:
    """Say of each column that a graph cannot read why not, and what to do."""
    schema, found = encoder.schema, []
    for j, vocabulary in zip(schema.categorical, encoder.vocabularies, strict=True):
        if j in schema.worded:
            problem = (
                "is free text, whose words standard operators cannot hash; fit "
                "without it, or on its astype('category')"
            )
        elif vocabulary.is_hashed:
            problem = (
                "has a format 1 vocabulary, from dask_wnn 0.1.0, which holds hashes "
                "in place of the values; fit the model again"
            )
        elif (kind := schema.kinds[j]) in ("date", "duration", "time"):
            problem = (
                f"mixes {kind}s with words, which no one input can hold; fit on "
                "its pandas.to_datetime or to_timedelta, with errors='coerce'"
            )
        else:
            continue
        found.append(f"{schema.label(j)} {problem}.")
    return found + [
        f"{schema.label(j)} has times of many zones, which seconds since 1970 cannot "
        "tell apart; fit on its pandas.to_datetime, with utc=True."
        for j, zone in zip(schema.numeric, schema.zones, strict=True)
        if zone == LOCAL
    ]


def encode(encoder: Encoder, columns: Columns) -> Encoded:
    """Add the nodes that turn the user's columns into inputs."""
    scaling, beyond = encoder.scaling, encoder.extrapolation
    numbers, amounts, trends = [], None, None
    if len(scaling.inputs):
        recipe = beyond.bound(scaling) if beyond else scaling.recipe
        numbers.append(_standardise(columns.numbers, recipe))
    pairs = zip(encoder.schema.categorical, encoder.vocabularies, strict=True)
    indices = [columns.texts(j).find(vocabulary) for j, vocabulary in pairs]
    for calendar in encoder.calendars:
        seconds = columns.numbers.take(encoder.dates[calendar.column])
        waves, fields = read_calendar(calendar, seconds)
        numbers, indices = numbers + waves, indices + fields
    for source, low, step, size in encoder.grids:
        cells = (columns.numbers.take(source) - low) / step + 1.5
        indices.append(as_index(cells.apply("Floor"), size))
    for each in encoder.statistics:
        index = indices[encoder.positions[each.index] - encoder.n_numbers]
        table = np.pad(each.table, ((0, 1), (0, 0)))
        numbers.append(index.at_most(len(each.table)).look_up(table))
    if encoder.n_bag_entries:
        cells = columns.matrix(np.arange(encoder.schema.n_sparse))
        amounts = _select(cells, encoder.bag.entries)
    if beyond and len(beyond.trends):
        trends = _measure_excess(columns.numbers, *beyond.plan(scaling))
    return Encoded(join(numbers) if numbers else None, indices, amounts, trends)


def _standardise(numbers: Tensor, recipe: Recipe) -> Tensor:
    spec = recipe.inputs
    values = numbers.take(spec["source"])
    z = ((values - spec["centre"]) * spec["gain"]).astype(np.float32)
    size = abs(z).at_most(LIMIT)
    straight = size.at_most(spec["knee"])
    bent = ((size - straight) / spec["reach"] + 1).apply("Log") * spec["reach"]
    z = (z.apply("Sign") * (straight + bent)).replace(z.is_nan(), spec["fill"])
    inputs = (z - spec["shift"]).clip(spec["low"], spec["high"])
    return _mark(inputs, values, recipe.marks, len(spec))


def _mark(inputs: Tensor, values: Tensor, marks: np.ndarray, width: int) -> Tensor:
    """Overwrite the inputs whose own values are sentinels, a mark of each at a time."""
    counts: Counter = Counter()
    layers = np.full(
        (len(marks) and np.bincount(marks["target"]).max(), 3, width), np.nan
    )
    for _, target, *mark in marks.tolist():
        layers[counts[target], :, target] = mark
        counts[target] += 1
    for low, high, value in layers:
        inputs = inputs.replace(
            (values >= low) & (values <= high), np.nan_to_num(value)
        )
    return inputs


def _measure_excess(numbers: Tensor, trends: np.ndarray, marks: np.ndarray) -> Tensor:
    values = numbers.take(trends["source"])

    def beyond(distance: Tensor) -> Tensor:
        counts = (distance > 0) & (distance < trends["outlier"])
        return distance.at_most(trends["horizon"]).keep(counts, 0)

    above, below = beyond(values - trends["high"]), beyond(trends["low"] - values)
    excess = (above * trends["up"] - below * trends["down"]).astype(np.float32)
    return _mark(excess, values, marks, len(trends))


def _select(cells: Tensor, entries: Selection) -> Tensor:
    amounts = cells.take(entries.columns) * entries.gains
    amounts = amounts.clip(-entries.limit, entries.limit).replace(amounts.is_nan(), 0)
    return amounts.astype(np.float32)
