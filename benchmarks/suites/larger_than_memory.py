"""Train on 6 GB of float32 with two workers that are limited to 1 GB each.

The tasks generate the blocks, so no process ever holds the table. A restart shows as a
new process id. The driver's figure includes the scheduler, which runs inside it.
"""

import os

from ..harness.clusters import local_cluster
from ..harness.memory import peak_megabytes
from ..harness.metrics import error
from ..harness.models import wnn_for_passes
from ..harness.processes import isolated
from ..harness.synthetic import lazy_table, table
from ..harness.tables import write_table
from ..harness.timing import seconds

FEATURES, BLOCK_ROWS, PASSES = 100, 100_000, 2


def run(settings):
    write_table(settings, "larger-than-memory", isolated(measure, settings))


def measure(settings):
    blocks = settings.pick(150, 2)
    X, y = lazy_table(blocks * BLOCK_ROWS, FEATURES, blocks)
    model = wnn_for_passes(y, PASSES, hidden_layer_sizes=(32,))
    with local_cluster(workers=2, memory_limit="1GB") as client:
        before = set(client.run(os.getpid).values())
        time = seconds(model.fit, X, y)
        restarts = len(before - set(client.run(os.getpid).values()))
        worker_peak = max(client.run(peak_megabytes).values()) / 1e3
        driver_peak = peak_megabytes() / 1e3
    X_test, y_test = table(20_000, FEATURES)
    facts = {
        "features, GB": X.nbytes / 1e9,
        "rows": len(X),
        "replicas": int(model.n_replicas_),
        f"fit of {PASSES} passes with 32 units, s": time,
        "test RMSE": error(y_test, model.predict(X_test)),
        "test RMSE of the mean": error(y_test, y_test.mean()),
        "workers restarted": restarts,
        "peak memory of a worker, GB": worker_peak,
        "peak memory of the driver, GB": driver_peak,
    }
    return [{"measure": name, "result": value} for name, value in facts.items()]
