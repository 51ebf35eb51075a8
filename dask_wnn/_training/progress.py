"""The progress bar."""

import time
from collections.abc import Iterator

import numpy as np

from .trainer import TrainState


def show_progress(
    passes: Iterator[list[TrainState]], total: int, n_rows: int
) -> Iterator[list[TrainState]]:
    """Pass on each yield, showing the mean loss and the rate of ``n_rows`` a pass."""
    from tqdm.auto import tqdm

    with tqdm(total=total, unit="pass") as bar:
        started = time.perf_counter()
        for count, runs in enumerate(passes, 1):
            figures = {"loss": f"{np.mean([run.losses[-1] for run in runs]):.4g}"}
            held = [run.validation_losses[-1] for run in runs if run.validation_losses]
            if held:
                figures["validation"] = f"{np.mean(held):.4g}"
            figures["rows/s"] = (
                f"{count * n_rows / (time.perf_counter() - started):,.0f}"
            )
            bar.set_postfix(figures, refresh=False)
            bar.update(max(len(run.losses) for run in runs) - bar.n)
            yield runs
