"""A schema, a vocabulary and a table of format 1, which kept categories as hashes."""

import numpy as np

from ..._model.vocabulary import HASHED_CELL, HASHED_VALUE
from ..format.columns import pack_texts


def upgrade_schema(names: tuple | None, kinds: tuple) -> dict:
    is_category = np.array([kind == "category" for kind in kinds])
    return {
        "columns": names,
        "kinds": kinds,
        "profiles": [None] * len(kinds),
        "numeric": np.flatnonzero(~is_category),
        "categorical": np.flatnonzero(is_category),
        "worded": np.empty(0, int),
        "zones": (None,) * int((~is_category).sum()),
        "n_sparse": 0,
        "n_rows": 0,
        "n_missing": np.empty(0),
    }


def upgrade_vocabulary(keys: np.ndarray, dropped: int) -> dict:
    return {
        "values": pack_texts([f"{HASHED_VALUE}{key}" for key in keys.tolist()]),
        # Only the order of the counts is known: the most frequent came first.
        "counts": np.arange(len(keys) + 1, 1, -1, dtype=np.int64),
        "dropped": dropped,
    }


def upgrade_table(numbers: np.ndarray, keys: np.ndarray) -> dict:
    hashes, codes = np.unique(keys, return_inverse=True)
    return {
        "numbers": numbers,
        "codes": codes.reshape(keys.shape).astype(np.int32),
        "texts": pack_texts([f"{HASHED_CELL}{key}" for key in hashes.tolist()]),
        "bag": None,
    }
