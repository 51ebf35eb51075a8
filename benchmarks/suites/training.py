"""Training speed against the same Morlet network in JAX and PyTorch, and an MLP.

Every side has one core, and makes the same passes over the same shuffled rows, with
float32 and Adam at one rate. The second table has the loss on those rows at the end,
which shows that each did the work. Ours is the whole public ``fit``, and also learns a
dilation for each input. The peers get data that is ready for them, and scikit-learn's
MLP runs its cheaper ReLU. Compilation is excluded on all sides. A share of ``sgemm``
counts only the matrix products as work, against NumPy's rate on large square matrices.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_squared_error
from threadpoolctl import threadpool_info

from ..harness.models import OURS, mlp, wnn_for_passes
from ..harness.processes import isolated
from ..harness.synthetic import table
from ..harness.tables import write_table
from ..harness.timing import best_seconds
from ..peers import jax_network, network, torch_network

PASSES = 20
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
    def flops_per_row(self):
        """Three products a layer; the first layer needs no gradient of its input."""
        weights = [inputs * units for inputs, units in pairwise(self.sizes)]
        return 6 * sum(weights) - 2 * weights[0]


SHAPES = [
    Shape(3, (37,), 0, 100, 1000),
    Shape(17, (10,), 0, 2048, 256),
    Shape(20, (128,), 0, 256, 256),
    Shape(100, (150,), 2, 32, 512),
    Shape(41, (200, 120, 70), 5, 192, 64),
    Shape(784, (256,), 10, 128, 40),
    Shape(5003, (61,), 2, 96, 24),
]


def run(settings):
    shapes = settings.pick(SHAPES, [Shape(41, (9, 7), 5, 32, 8)])
    # One at a time, since a busy neighbour would take its share of the cache.
    results = [isolated(measure, settings, shape, cores=1) for shape in shapes]
    speeds, losses = zip(*results, strict=True)
    write_table(settings, "training", speeds)
    write_table(settings, "training-loss", losses)


def measure(settings, shape):
    """Give a row of each side's million rows a second, and one of its final loss."""
    X, y = table(shape.batches * shape.batch_size, shape.features, shape.classes)
    trainers, trained = contenders(X, y, shape), {}

    def train(name):
        trained[name] = trainers[name]()

    timed = {name: partial(train, name) for name in trainers}
    speeds = {
        name: len(X) * PASSES / seconds / 1e6
        for name, seconds in best_seconds(timed, settings.pick(2, 1)).items()
    }
    fastest = max(speed for name, speed in speeds.items() if name != OURS)
    kernel, peak = sgemm_gflops(settings)
    speed = {
        "network": shape.label,
        **{f"{name}, M rows/s": value for name, value in speeds.items()},
        "speed, relative to the fastest peer": speeds[OURS] / fastest,
        f"share of sgemm ({kernel})": speeds[OURS] * shape.flops_per_row / 1e3 / peak,
    }
    case = {
        "network": shape.label,
        "rows": len(X),
        "loss": "log loss" if shape.classes else "mean squared error",
    }
    return speed, case | {name: loss(trained[name], X, y, shape) for name in trained}


def contenders(X, y, shape):
    """Give each side's function that trains from scratch, and returns the model."""
    same = {
        "hidden_layer_sizes": shape.hidden,
        "solver": "adam",
        "batch_size": shape.batch_size,
        "learning_rate": "constant",
        "learning_rate_init": network.RATE,
    }
    plain = {"skip_connection": False, "weight_decay": 0, "dropout": 0, "n_ramps": 0}
    ours = wnn_for_passes(y, PASSES, activation="morlet", n_replicas=1, **plain, **same)
    unstopped = {"max_iter": PASSES, "n_iter_no_change": PASSES}
    relu = mlp(y, alpha=0, beta_2=network.BETA_2, **unstopped, **same)
    arguments = X, y, shape.sizes, shape.batch_size, PASSES
    return {
        OURS: partial(ours.fit, X, y),
        **{name: trainer(*arguments) for name, trainer in PEERS.items()},
        "MLP": partial(relu.fit, X, y),
    }


def loss(model, X, y, shape):
    """Score an estimator, or a peer's list of parameters."""
    if isinstance(model, list):
        z = network.forward(np, [np.asarray(array) for array in model], X).astype(float)
        links = {0: np.ravel, 2: expit}
        found = links.get(shape.classes, partial(softmax, axis=1))(z)
    else:
        found = model.predict_proba(X) if shape.classes else model.predict(X)
    return float((log_loss if shape.classes else mean_squared_error)(y, found))


def sgemm_gflops(settings):
    """Give the name of the BLAS kernel in use, and its rate."""
    size = settings.pick(1536, 256)
    a, b, product = np.ones((3, size, size), np.float32)
    times = best_seconds({"sgemm": partial(np.matmul, a, b, out=product)})
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    kernel = blas.get("architecture", blas["internal_api"])
    return kernel, 2 * size**3 / times["sgemm"] / 1e9
