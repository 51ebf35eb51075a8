"""A schema and a vocabulary of format 1."""

import numpy as np


def upgrade_schema(names: tuple | None, kinds: tuple) -> dict:
    return {"names": names, "kinds": kinds, "n_sparse": 0}


def upgrade_vocabulary(keys: np.ndarray, dropped: int) -> dict:
    return {"keys": keys, "dropped": dropped}


def upgrade_table(numbers: np.ndarray, keys: np.ndarray) -> dict:
    return {"numbers": numbers, "keys": keys}
