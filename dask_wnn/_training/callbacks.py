"""What watches and steers training between passes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from . import defaults
from .jobs import TrainingJob, TrainState


class Callback:
    """Hooks of the training loop. Each gives back the state, or a new one.

    They run on the driver. All that they need later is in the state, so a fit that
    resumes from a checkpoint goes on as an unbroken one.
    """

    def on_start(
        self, jobs: Sequence[TrainingJob], states: list[TrainState]
    ) -> list[TrainState]:
        """Run before the first pass."""
        return states

    def on_job_pass_end(self, job: TrainingJob, state: TrainState) -> TrainState:
        """Run for each job that has just made a pass."""
        return state

    def on_pass_end(
        self, jobs: Sequence[TrainingJob], states: list[TrainState]
    ) -> list[TrainState]:
        """Run once after each pass, when every job has had its own hook."""
        return states


class EarlyStopping(Callback):
    """Keep the best pass of jobs with ``patience``, and stop when it stays the best."""

    def on_job_pass_end(self, job: TrainingJob, state: TrainState) -> TrainState:
        curve, patience = state.validation_losses, job.config.patience
        if patience is None or not curve:
            return state
        if curve[-1] < min(curve[:-1], default=math.inf):
            state = replace(state, best=state.network)
        gain = min(curve[:-patience], default=math.inf) - min(curve[-patience:])
        return replace(state, is_stopped=gain < job.config.tol)


class WeightDecayController(Callback):
    """Raise the weight decay of a job that starts to learn its rows by heart.

    The decay climbs while the best held-out loss, less a standard error or so, trails
    the training loss by too large a share of what has been learned. It sinks back only
    while that loss itself does not.

    Half way, the held-out rows join the others, and their best loss goes on
    serving: most noise is learned late, when the rate is low.
    """

    def __init__(self, baseline: float, n_rows: float) -> None:
        self.baseline, self.n_rows = baseline, n_rows

    def on_job_pass_end(self, job: TrainingJob, state: TrainState) -> TrainState:
        losses, held = state.losses, state.validation_losses
        if not (job.config.controls_decay and held):
            return state
        state = replace(state, holds_out=len(losses) < job.config.max_iter // 2)
        # Too much decay worsens both losses, and must not then call for more.
        gain = max(self.baseline - min(losses), 1e-3)
        if gain < 0.02 * self.baseline:  # Nothing is learned yet.
            return state
        doubt = 1 / math.sqrt(max(job.held.fraction * self.n_rows, 1))
        best = min(held)
        if held[0] > losses[0]:  # These rows were harder from the start.
            best *= losses[0] / held[0]
        low, high = (
            (best * factor - losses[-1]) / gain / defaults.TOLERANCE - 1
            for factor in (1 - doubt, 1)
        )
        excess = low if low > 0 else min(high, 0)
        least, most = defaults.DECAY_FACTORS
        pace = min(defaults.DECAY_PACE / job.config.max_iter, 1.0)
        factor = state.decay_factor * math.exp(pace * min(max(excess, -0.5), 1))
        return replace(state, decay_factor=min(max(factor, least), most))


def held_out_callbacks(baseline: float, n_rows: float) -> list[Callback]:
    """Give the callbacks that act on held-out losses.

    ``baseline`` is a constant's loss, and ``n_rows`` the rows' worth in equal ones.
    """
    return [EarlyStopping(), WeightDecayController(baseline, n_rows)]
