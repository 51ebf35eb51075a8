"""A schema and a vocabulary, stored."""

from ..._data.schema import Schema
from ..._model.vocabulary import Vocabulary


def pack_schema(schema: Schema) -> dict:
    return {"names": schema.names, "kinds": schema.kinds}


def unpack_schema(state: dict) -> Schema:
    return Schema(state["names"], state["kinds"])


def pack_vocabulary(vocabulary: Vocabulary) -> dict:
    return {"keys": vocabulary.keys, "dropped": vocabulary.dropped}


def unpack_vocabulary(state: dict) -> Vocabulary:
    return Vocabulary(state["keys"], state["dropped"])
