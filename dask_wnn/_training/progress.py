"""Tell listeners of each pass, and let them stop a fit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from .callbacks import Callback
from .jobs import TrainingJob, TrainState


class PassReport(NamedTuple):
    """The leading network's latest losses. ``snapshot`` gives the fit as it stands."""

    loss: float
    validation_loss: float | None
    n_rows: int
    snapshot: Callable[[], Any]


class Listener(Protocol):
    """Something outside training that follows a fit."""

    def start(self, n_passes: int) -> None:
        """Hear how many passes the fit will make at most."""

    def report(self, report: PassReport) -> bool:
        """Hear of a pass. True stops the fit, which keeps the model that it has."""


class Reporter(Callback):
    """Reports the passes of one call of ``train``.

    ``snapshot(states)`` gives what the fit would keep if it ended there.
    """

    def __init__(
        self, listeners: Sequence[Listener], snapshot: Callable, n_rows: int
    ) -> None:
        self.listeners, self.snapshot, self.n_rows = listeners, snapshot, n_rows
        self.has_stopped = False

    def on_pass_end(
        self, jobs: Sequence[TrainingJob], states: list[TrainState]
    ) -> list[TrainState]:
        if not self.listeners:
            return states
        lead = min(states, key=lambda state: state.latest_loss)
        report = PassReport(
            lead.losses[-1],
            lead.validation_losses[-1] if lead.validation_losses else None,
            self.n_rows * len(jobs),
            lambda: self.snapshot(states),
        )
        wishes = [listener.report(report) for listener in self.listeners]
        self.has_stopped = any(wishes)
        return [replace(s, is_stopped=True) for s in states] if any(wishes) else states


class ProgressBar:
    """A listener that shows the passes, the losses and the speed."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._started, self._n_rows = 0.0, 0

    def start(self, n_passes: int) -> None:
        from tqdm.auto import tqdm

        self._bar = tqdm(total=n_passes, unit="pass")
        self._started = time.perf_counter()

    def report(self, report: PassReport) -> bool:
        self._n_rows += report.n_rows
        figures = {"loss": f"{report.loss:.4g}"}
        if report.validation_loss is not None:
            figures["validation"] = f"{report.validation_loss:.4g}"
        figures["rows/s"] = (
            f"{self._n_rows / (time.perf_counter() - self._started):,.0f}"
        )
        self._bar.set_postfix(figures, refresh=False)
        self._bar.update()
        return False

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
