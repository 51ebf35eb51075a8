"""Generated tables of any size: standardised features and a smooth, noisy target."""

import dask.array as da
import numpy as np
import pandas as pd


def table(rows, features, classes=0, seed=0):
    """Float32 features, with a float32 target or else balanced class labels."""
    X = _features((rows, features), [seed, 0])
    y = _target(X, [seed, 1])
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X, y


def lazy_table(rows, features, partitions):
    """The same regression problem as Dask arrays, whose blocks the tasks generate."""
    shape = (rows // partitions, features)
    X = da.map_blocks(
        lambda block_id=None: _features(shape, [block_id[0], 2]),
        chunks=((shape[0],) * partitions, (features,)),
        meta=np.empty((0, 0), np.float32),
    )
    y = X.map_blocks(
        lambda block, block_id=None: _target(block, [block_id[0], 3]),
        drop_axis=1,
        meta=np.empty(0, np.float32),
    )
    return X, y


def as_frame(X):
    return pd.DataFrame(X).add_prefix("x")


def mixed_table(rows):
    """Six numeric columns with gaps, two of categories and one of strings."""
    X, y = table(rows, 6)
    rng = np.random.default_rng(0)
    frame = as_frame(X).mask(rng.random(X.shape) < 0.05)
    for name, levels in {"few": 4, "many": 20, "text": 8}.items():
        words = [f"{name} {level}" for level in range(levels)]
        frame[name] = pd.Categorical.from_codes(rng.integers(levels, size=rows), words)
    return frame.astype({"text": "string"}), y


def _features(shape, seed):
    X = np.random.default_rng(seed).random(shape, np.float32)
    X -= 0.5
    X *= 12**0.5
    return X


def _target(X, seed):
    """A sum of eight plane waves, of variance near one, plus noise of deviation 0.1."""
    directions = np.random.default_rng(0).standard_normal((X.shape[1], 8), np.float32)
    waves = np.sin(X @ (directions * (1.5 / X.shape[1] ** 0.5)))
    noise = np.random.default_rng(seed).standard_normal(len(X), np.float32)
    return waves.sum(axis=1) / 2 + 0.1 * noise
