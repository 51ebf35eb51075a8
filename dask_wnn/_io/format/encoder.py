"""An encoder, stored."""

from ..._model.encoder import Encoder
from ..._model.scaling import Scaling
from ..._model.vocabulary import MAX_LEVELS
from .checks import require
from .columns import pack_schema, pack_vocabulary, unpack_schema, unpack_vocabulary
from .objective import pack_objective, unpack_objective


def pack_encoder(encoder: Encoder) -> dict:
    scaling = encoder.scaling
    return {
        "schema": pack_schema(encoder.schema),
        "centre": scaling.centre,
        "scale": scaling.scale,
        "flagged": scaling.flagged,
        "scaled": scaling.active,
        "tails": scaling.tails,
        "levels": [*map(pack_vocabulary, encoder.levels)],
        "target": pack_objective(encoder.target),
        "n_rows": encoder.n_rows,
    }


def unpack_encoder(state: dict) -> Encoder:
    schema = unpack_schema(state["schema"])
    scaling = Scaling(
        state["centre"],
        state["scale"],
        state["flagged"],
        state["scaled"],
        state["tails"],
    )
    levels = tuple(map(unpack_vocabulary, state["levels"]))
    n_numeric, sources = len(schema.numeric), scaling.inputs["source"]
    require(scaling.centre.shape == scaling.scale.shape == (n_numeric,), "scaling")
    require(((sources >= 0) & (sources < n_numeric)).all(), "scaling")
    require(len(levels) == len(schema.categorical), "list of categories")
    require(max(map(len, levels), default=0) <= MAX_LEVELS, "list of categories")
    return Encoder(
        schema, scaling, levels, unpack_objective(state["target"]), state["n_rows"]
    )
