"""The drift detector: Page's (1954) CUSUM test for a rise in a model's errors.

It is also known as the Page-Hinkley test. Errors are averaged over short chunks of
rows, so that it behaves alike at any batch size, and are measured in their own
recent deviation, so that it suits any kind of error.
"""

from collections.abc import Iterable

import numpy as np

from .._model.online_state import DriftState
from . import defaults

Chunk = tuple[float, int]  # The summed error of some consecutive rows, and their count.


def cut_errors(errors: np.ndarray) -> list[Chunk]:
    """Sum each row's error over a few equal stretches."""
    n_rows = len(errors)
    count = min(n_rows // defaults.DRIFT_CHUNK, defaults.DRIFT_MAX_CHUNKS)
    if count < 2:
        return [(float(errors.sum()), n_rows)] if n_rows else []
    starts = [i * n_rows // count for i in range(count + 1)]
    sums = np.add.reduceat(errors, starts[:-1], dtype=float).tolist()
    return [(sums[i], starts[i + 1] - starts[i]) for i in range(count)]


def detect(
    state: DriftState, chunks: Iterable[Chunk], scale: float = 1.0
) -> DriftState:
    """Take in one batch's errors, made by a model that had not learned the batch.

    ``scale`` is about the error of knowing nothing, or zero if that is not known.
    """
    n_chunks, mean, variance, evidence, run, total, n_rows, age, _ = state
    slack, threshold = defaults.DRIFT_SLACK, defaults.DRIFT_THRESHOLD
    least, alarm = defaults.DRIFT_LEAST_DEVIATION * scale, False
    for chunk in chunks:
        total, n_rows, age = total + chunk[0], n_rows + chunk[1], age + chunk[1]
        if n_rows < defaults.DRIFT_CHUNK:
            continue
        gap = total / n_rows - mean
        if n_chunks >= defaults.DRIFT_WARM_UP:
            deviation = max(variance**0.5, least)
            rise = gap / deviation if deviation else np.inf * (gap > 0 or -1)
            step = 2 * slack * n_rows * (rise - slack)  # A log-likelihood ratio.
            evidence = max(evidence + min(step, defaults.DRIFT_MAX_STEP * threshold), 0)
            run = run + n_rows if evidence else 0
            if deviation:  # One wild error must not blind the test to what follows.
                gap = min(gap, defaults.DRIFT_CLIP * deviation / n_rows**0.5)
        if evidence > threshold:
            n_chunks, mean, variance, evidence = 0, 0.0, 0.0, 0.0
            age, run, alarm = run, 0, True
        else:
            n_chunks += 1
            share = 1 / min(n_chunks, defaults.DRIFT_MEMORY)
            mean += share * gap
            weight = defaults.DRIFT_FALLS if gap < 0 else 2 - defaults.DRIFT_FALLS
            variance = (1 - share) * (variance + share * weight * n_rows * gap * gap)
        total, n_rows = 0.0, 0
    return DriftState(
        n_chunks, mean, variance, evidence, run, total, n_rows, age, alarm
    )
