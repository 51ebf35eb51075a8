"""A schema, a vocabulary and a table, stored."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..._data.names import PrintedLabel
from ..._data.profiles import NUMBERS, Profile, Sampled
from ..._data.schema import Schema
from ..._data.table import Keys, Table, as_objects
from ..._data.values import FORMS_OF_KIND
from ..._model.vocabulary import Vocabulary
from .checks import require

_KINDS = {*FORMS_OF_KIND, "category", "text", "undecided"}
_PLACES = "numeric", "categorical", "worded"


def pack_texts(texts: Sequence[str]) -> dict:
    """Give texts as arrays, since a file has far more room for those than for JSON."""
    joined = "".join(texts).encode("utf-8", "surrogatepass")
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    return {"utf8": np.frombuffer(joined, np.uint8), "lengths": lengths}


def _unpack_texts(state: dict) -> list[str]:
    joined = state["utf8"].tobytes().decode("utf-8", "surrogatepass")
    edges = [0, *state["lengths"].cumsum().tolist()]
    require(edges[-1] == len(joined), "list of texts")
    return [joined[start:stop] for start, stop in pairwise(edges)]


def _pack_profile(profile: Profile | None) -> tuple | int | None:
    if profile is None or profile == NUMBERS:
        return profile and 0  # The commonest one, kept short.
    return (*profile[:-1], [value for sampled in profile.sample for value in sampled])


def _unpack_profile(state: tuple | int | None) -> Profile | None:
    if not isinstance(state, tuple):
        return None if state is None else NUMBERS
    forms, typed, zone, unclear, flat = state
    size = len(Sampled._fields)
    sample = (Sampled(*flat[i : i + size]) for i in range(0, len(flat), size))
    return Profile(forms, typed, zone, unclear, tuple(sample))


def _pack_label(label: Any) -> Any:
    return [str(label)] if isinstance(label, PrintedLabel) else label


def _unpack_label(state: Any) -> Any:
    return PrintedLabel(*state) if isinstance(state, list) else state


def pack_schema(schema: Schema) -> dict:
    return {
        "columns": schema.columns and tuple(map(_pack_label, schema.columns)),
        "kinds": schema.kinds,
        "profiles": [*map(_pack_profile, schema.profiles)],
        **{name: np.array(getattr(schema, name), np.int64) for name in _PLACES},
        "zones": schema.zones,
        "n_sparse": schema.n_sparse,
        "n_rows": schema.n_rows,
        "n_missing": schema.n_missing,
    }


def unpack_schema(state: dict) -> Schema:
    places = {name: state[name].tolist() for name in _PLACES}
    profiles = tuple(map(_unpack_profile, state["profiles"]))
    columns = state["columns"] and tuple(map(_unpack_label, state["columns"]))
    fields: dict = state | places | {"profiles": profiles, "columns": columns}
    schema = Schema(**fields)
    used = {j for columns in places.values() for j in columns}
    if schema.n_sparse:
        is_known = all(0 <= j < schema.n_sparse for j in used)
        require(is_known and schema.numeric == sorted(used), "list of columns")
    else:
        require(used == set(range(len(schema.kinds))), "list of columns")
    require(set(schema.kinds) <= _KINDS, "list of columns")
    require(len(schema.labels) == schema.n_columns, "list of columns")
    require(len(profiles) == len(schema.kinds), "list of columns")
    require(len(schema.zones) == len(schema.numeric), "list of time zones")
    return schema


def pack_vocabulary(vocabulary: Vocabulary) -> dict:
    return {
        "values": pack_texts(vocabulary.values),
        "counts": vocabulary.counts,
        "dropped": vocabulary.dropped,
    }


def unpack_vocabulary(state: dict) -> Vocabulary:
    values = tuple(_unpack_texts(state["values"]))
    require(state["counts"].shape == (len(values),), "list of categories")
    return Vocabulary(values, state["counts"], state["dropped"])


def pack_table(table: Table) -> dict:
    """Give a table's rows. They are read back with the schema that read them."""
    keys, bag = table.keys.compact(), table.bag
    return {
        "numbers": table.numbers,
        "codes": keys.codes,
        "texts": pack_texts(keys.texts.tolist()),
        "bag": None if bag is None else (bag.data, bag.indices, bag.indptr),
    }


def unpack_table(state: dict, schema: Schema) -> Table:
    numbers, codes, bag = state["numbers"], state["codes"], state["bag"]
    texts = as_objects(_unpack_texts(state["texts"]))
    require(numbers.ndim == codes.ndim == 2 and len(numbers) == len(codes), "window")
    require(((codes >= 0) & (codes < len(texts))).all(), "window")
    if bag is not None:
        bag = csr_array(bag, (len(numbers), schema.bag_width))
        bag.check_format()
    table = Table(numbers, Keys(codes, texts), bag)
    require(all(np.less_equal(table.widths, schema.widths)), "window")
    return table.resized(schema.widths, schema)
