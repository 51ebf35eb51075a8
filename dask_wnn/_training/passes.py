"""The loop over passes: loss curves, early stopping and divergence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._data.runners import Handle, Runner
from .._network.network import Loss, Network
from .recipe import Recipe
from .rounds import Course, Replica, run_pass


@dataclass(frozen=True)
class Run:
    """One network's training so far. ``best`` is the network to keep."""

    replica: Replica
    best: Network
    losses: tuple[float, ...] = ()
    validation_losses: tuple[float, ...] = ()

    def after(self, replica: Replica, loss: Loss, held: Loss, recipe: Recipe) -> "Run":
        """Record one more pass."""
        require_finite(replica.network, loss, recipe)
        losses = (*self.losses, loss.mean)
        if not held.weight:
            return Run(replica, replica.network, losses, self.validation_losses)
        worse = held.mean >= min(self.validation_losses, default=np.inf)
        best = self.best if worse and recipe.patience is not None else replica.network
        return Run(replica, best, losses, (*self.validation_losses, held.mean))

    def steer(self, recipe: Recipe) -> Recipe:
        """Give the recipe with the weight decay that the curves call for by now."""
        if recipe.watch is None:
            return recipe
        factor = recipe.watch.factor(self.losses, self.validation_losses)
        decay = recipe.descent.weight_decay * factor
        return replace(recipe, descent=recipe.descent._replace(weight_decay=decay))

    def is_over(self, recipe: Recipe) -> bool:
        """Tell whether the passes are used up, or have stopped helping."""
        curve, patience = self.validation_losses, recipe.patience
        if patience is not None and len(curve) > patience:
            gain = min(curve[:-patience]) - min(curve[-patience:])
            if gain < recipe.tol:
                return True
        return len(self.losses) >= recipe.max_iter


def diverged(recipe: Recipe, how: str) -> ValueError:
    """Make the error for training that went wrong."""
    momentum = f", or momentum ({recipe.descent.momentum:g})"
    return ValueError(
        f"Training diverged: {how}. Lower learning_rate_init ({recipe.rate:g})"
        f"{momentum if recipe.descent.solver == 'sgd' else ''}."
    )


def require_finite(network: Network, loss: Loss, recipe: Recipe) -> None:
    """Refuse a network that could predict NaN."""
    if not (loss.total < np.inf and network.is_finite()):
        raise diverged(recipe, "the weights or the loss grew without bound")


def require_useful(run: Run, baseline: float, recipe: Recipe) -> None:
    """Refuse a fit that ended far worse than a constant prediction."""
    loss = run.losses[-1]
    if run.validation_losses and recipe.patience is not None:
        loss = min(loss, *run.validation_losses)
    if loss > 1.5 * baseline + 0.25:
        raise diverged(
            recipe, f"the loss is {loss:.3g}, and a constant's {baseline:.3g}"
        )


def run_passes(
    runner: Runner,
    courses: Sequence[Course],
    runs: Sequence[Run],
    held: Sequence[Handle],
) -> Iterator[list[Run]]:
    """Train networks side by side, and yield their runs after every pass."""
    runs = list(runs)
    while going := [
        i for i, run in enumerate(runs) if not run.is_over(courses[i].recipe)
    ]:
        number = len(runs[going[0]].losses)
        replicas = [runs[i].replica for i in going]
        steered = [
            replace(courses[i], recipe=runs[i].steer(courses[i].recipe)) for i in going
        ]
        results = run_pass(runner, steered, replicas, number, held)
        for i, result in zip(going, results, strict=True):
            runs[i] = runs[i].after(*result, courses[i].recipe)
        yield list(runs)
