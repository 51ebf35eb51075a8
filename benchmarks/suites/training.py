"""Training speed against the same Morlet network in JAX and PyTorch, and an MLP.

Ours is the public ``fit`` for 20 passes, preparation included. The peers make two
passes over data that is ready for them, with compilation excluded, and
scikit-learn's MLP runs its cheaper ReLU. All use float32, Adam and shuffled rows.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..harness.models import OURS, mlp, wnn_for_passes
from ..harness.processes import CORE_COUNTS, isolated
from ..harness.synthetic import table
from ..harness.tables import at_least, write_table
from ..harness.timing import best_seconds
from ..peers import jax_network, network, torch_network

PASSES, PEER_PASSES = 20, 2
PEERS = {
    "JAX": jax_network.trainer,
    "PyTorch": torch_network.eager_trainer,
    "PyTorch compiled": torch_network.compiled_trainer,
}


class Shape(NamedTuple):
    features: int
    hidden: tuple[int, ...]
    classes: int  # Zero for regression.
    batch_size: int
    batches: int

    @property
    def sizes(self):
        return self.features, *self.hidden, self.classes if self.classes > 2 else 1

    @property
    def label(self):
        return f"{'-'.join(map(str, self.sizes))}, batch {self.batch_size}"

    @property
    def narrow(self):
        return self.features <= 100 and len(self.hidden) == 1

    @property
    def flops_per_row(self):
        """Three products a layer; the first layer needs no gradient of its input."""
        weights = [inputs * units for inputs, units in pairwise(self.sizes)]
        return 6 * sum(weights) - 2 * weights[0]


SHAPES = [
    Shape(17, (10,), 0, 2048, 256),
    Shape(100, (150,), 2, 32, 512),
    Shape(20, (128,), 0, 256, 256),
    Shape(3, (37,), 0, 100, 1000),
    Shape(784, (256,), 10, 128, 40),
    Shape(5003, (61,), 2, 96, 24),
    Shape(41, (200, 120, 70), 5, 192, 64),
]


def run(settings):
    shapes = settings.pick(SHAPES, [Shape(41, (9, 7), 5, 32, 8)])
    results = [
        result
        for cores in CORE_COUNTS
        for result in isolated(measure, settings, shapes, cores, cores=cores)
    ]
    speeds, efficiencies = zip(*results, strict=True)
    write_table(settings, "training", speeds)
    write_table(settings, "training-sgemm", filter(None, efficiencies))
    draw(speeds).savefig(settings.out / "training.png", dpi=130)


def measure(settings, shapes, cores):
    return [measure_shape(settings, shape, cores) for shape in shapes]


def measure_shape(settings, shape, cores):
    """Million rows a second for each side and, unless narrow, our share of sgemm."""
    X, y = table(shape.batches * shape.batch_size, shape.features, shape.classes)
    same = {
        "hidden_layer_sizes": shape.hidden,
        "solver": "adam",
        "batch_size": shape.batch_size,
        "learning_rate": "constant",
        "learning_rate_init": network.RATE,
    }
    plain = {"skip_connection": False, "weight_decay": 0, "dropout": 0}
    ours = wnn_for_passes(y, PASSES, activation="morlet", **plain, **same)
    contenders = {OURS: partial(ours.fit, X, y)}
    for name, trainer in PEERS.items():
        contenders[name] = trainer(X, y, shape.sizes, shape.batch_size, PEER_PASSES)
    contenders["MLP"] = partial(mlp(y, max_iter=PEER_PASSES, alpha=0, **same).fit, X, y)

    speeds = {
        name: len(X) * (PASSES if name == OURS else PEER_PASSES) / time / 1e6
        for name, time in best_seconds(contenders, settings.pick(3, 1)).items()
    }
    lead = speeds[OURS] / max(speeds[name] for name in speeds if name != OURS)
    case = {"network": shape.label, "cores": cores}
    speed = {
        **case,
        "rows": len(X),
        "replicas": int(ours.n_replicas_),
        **{f"{name}, M rows/s": value for name, value in speeds.items()},
        "over the fastest peer": lead,
        **at_least(lead, 6 if shape.narrow else 2),
    }
    if shape.narrow:
        return speed, None
    rate, peak = speeds[OURS] * shape.flops_per_row / 1e3, sgemm_gflops(settings)
    rates = {f"{OURS}, GFLOP/s": rate, "sgemm, GFLOP/s": peak, "share": rate / peak}
    return speed, case | rates | at_least(rate / peak, 0.75)


def sgemm_gflops(settings):
    size = settings.pick(1536, 256)
    a, b, product = np.ones((3, size, size), np.float32)
    times = best_seconds({"sgemm": partial(np.matmul, a, b, out=product)})
    return 2 * size**3 / times["sgemm"] / 1e9


def draw(speeds):
    """Bars of each side's speed over that of the fastest peer, a panel a core count."""
    figure = Figure((5.5 * len(CORE_COUNTS), 6), layout="constrained")
    panels = figure.subplots(1, len(CORE_COUNTS), sharey=True, squeeze=False)[0]
    names = [OURS, *PEERS, "MLP"]
    colours = ["#c2410c", "#1e3a5f", "#4f7cac", "#9dbbd8", "#a3a3a3"]
    for cores, panel in zip(CORE_COUNTS, panels, strict=True):
        rows = [row for row in speeds if row["cores"] == cores]
        values = np.array([[row[f"{n}, M rows/s"] for row in rows] for n in names])
        values /= values[1:].max(axis=0)
        places = np.arange(len(rows))
        for i, name in enumerate(names):
            panel.barh(places + 0.16 * i, values[i], 0.16, color=colours[i], label=name)
        panel.bar_label(panel.containers[0], fmt="%.1f×", padding=3)
        panel.set_yticks(places + 0.32, [row["network"] for row in rows])
        panel.set(title=f"{cores} core{'s' * (cores > 1)}", xmargin=0.12)
        panel.set_xlabel("rows a second, over the fastest peer")
    panels[0].invert_yaxis()
    figure.legend(panels[0].containers, names, loc="outside lower center", ncols=5)
    return figure
