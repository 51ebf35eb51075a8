"""Draw the images in the docs, into ``docs/images``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    WNNClassifier,
    plotting,
)

from ..harness.datasets import load


def run(settings):
    # A smoke test must not replace the real images.
    folder = settings.pick(Path(__file__).parents[2] / "docs/images", settings.out)
    folder.mkdir(exist_ok=True)

    def draw(name, plot, model, title, width=6.4):
        figure, ax = plt.subplots(figsize=(width, 3.8), layout="constrained")
        plot(model, ax=ax).set_title(title)
        figure.savefig(folder / f"{name}.png", dpi=100)
        plt.close(figure)
        print(folder / f"{name}.png")

    X, y = load(settings, "phoneme")
    model = WNNClassifier(n_members=1, early_stopping=True, random_state=0).fit(X, y)
    draw("loss-curves", plotting.plot_loss_curves, model, "Training on phoneme")
    draw("wavelets", plotting.plot_wavelets, model, "Units learned on phoneme")

    members = [
        WNNClassifier(sizes, activation, max_iter=30)
        for activation in ("morlet", "gaussian", "tanh")
        for sizes in ((8,), (64,), (64, 64))
    ]
    ensemble = ReorderingEnsembleClassifier(members, threshold=0.95, random_state=0)
    title = "Nine members on phoneme, threshold 0.95"
    plot = plotting.plot_error_correlations
    draw("error-correlations", plot, ensemble.fit(X, y), title, width=5.2)

    X, y = load(settings, "gas_drift")
    learner = SlidingWindowLearner(WNNClassifier(random_state=0))
    for rows in np.array_split(np.arange(len(y)), len(y) // 50):
        learner.update(X.iloc[rows], y[rows])
    title = "Drifting gas sensors, learned from nothing in batches of 50"
    draw("stream-metrics", plotting.plot_stream_metrics, learner, title)
