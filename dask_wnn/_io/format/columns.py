"""A schema and a vocabulary, stored."""

from ..._data.containers import Table
from ..._data.schema import Schema
from ..._model.vocabulary import Vocabulary
from .checks import require


def pack_schema(schema: Schema) -> dict:
    return {"names": schema.names, "kinds": schema.kinds, "n_sparse": schema.n_sparse}


def unpack_schema(state: dict) -> Schema:
    return Schema(state["names"], state["kinds"], state["n_sparse"])


def pack_vocabulary(vocabulary: Vocabulary) -> dict:
    return {"keys": vocabulary.keys, "dropped": vocabulary.dropped}


def unpack_vocabulary(state: dict) -> Vocabulary:
    return Vocabulary(state["keys"], state["dropped"])


def pack_table(table: Table) -> dict:
    return {"numbers": table.numbers, "keys": table.keys}


def unpack_table(state: dict, schema: Schema) -> Table:
    table = Table(state["numbers"], state["keys"], None, schema)
    shapes = (len(table), len(schema.numeric)), (len(table), len(schema.categorical))
    require((table.numbers.shape, table.keys.shape) == shapes, "window")
    return table
