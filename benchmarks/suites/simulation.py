"""A SIMULATION of 64 threads: a real scheduler and real workers, whose steps sleep.

The fit is a network with layers of 192 and 96 units and 64 replicas, worth 30 minutes
of one core in five passes. A small table stands for the large one. Only the SGD kernel
is replaced, by a sleep as long as it would take over the rows that each row stands
for, at the speed measured here first. Graphs, transfers over TCP and merges are real.
To keep the suite short, two of the five passes are run, with rounds of full length.

The workers live in this process, so they share one GIL with one another and with the
scheduler. That overstates the cost of a round, and the CPU column includes theirs.
Reading and mixing are not scaled up, so the estimate adds them by arithmetic. No
figure here was measured on more than one machine.
"""

import logging
import math
import time
from unittest.mock import patch

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from dask_wnn._model.network import Loss
from dask_wnn._training import local_sgd
from dask_wnn._training.shards import MAX_STAGES, SHARD_BYTES

from ..harness.models import load_kernels, wnn_for_passes
from ..harness.processes import isolated
from ..harness.synthetic import table
from ..harness.tables import write_table
from ..harness.timing import seconds

NETWORK = {"hidden_layer_sizes": (192, 96)}
THREADS, FEATURES, ROWS = 64, 17, 2**16
PASSES, PASS_SECONDS = 2, 30 * 60 / 5


def run(settings):
    simulated, estimated = isolated(measure, settings)
    write_table(settings, "simulation", simulated)
    write_table(settings, "simulation-estimate", estimated)


def measure(settings):
    load_kernels()
    X, y = table(settings.pick(500_000, 5000), FEATURES)
    one, three = (
        seconds(wnn_for_passes(y, n, n_replicas=1, n_jobs=1, **NETWORK).fit, X, y)
        for n in (1, 3)
    )
    training = (three - one) / 2 / len(X)
    preparing = max(one / len(X) - training, 0)
    work = settings.pick(PASS_SECONDS, 1)
    rows = [simulate(n, work, training) for n in settings.pick([2, 8, 32], [2, 4])]
    return rows, estimate(rows, training, preparing)


def simulate(n_workers, pass_seconds, row_seconds):
    n_steps = []

    def sleep_instead(network, rows, optimizer, rates, seed, subset):
        n_steps.append(1)
        time.sleep(len(subset) * pass_seconds / ROWS)
        return network.copy(), Loss(0.0, float(len(subset)))

    X, y = table(ROWS, FEATURES)
    model = wnn_for_passes(y, PASSES, n_replicas=THREADS, **NETWORK)
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=THREADS // n_workers,
            processes=False,
            memory_limit=None,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
        patch.object(local_sgd, "train", sleep_instead),
    ):
        cpu = time.process_time()
        spent = seconds(model.fit, da.from_array(X, -1), da.from_array(y, -1))
        cpu, n_tasks = time.process_time() - cpu, cluster.scheduler.n_tasks
    alone, n_rounds = PASSES * pass_seconds, len(n_steps) // THREADS
    return {
        "workers": n_workers,
        "threads each": THREADS // n_workers,
        "rows stood for": round(pass_seconds / row_seconds),
        "one core, s": float(alone),
        "simulated, s": spent,
        "speed-up": alone / spent,
        "tasks": n_tasks,
        "CPU, s": cpu,
        "overhead of a round, ms": 1e3 * (spent - alone / THREADS) / n_rounds,
    }


def estimate(simulated, training, preparing):
    """Five passes over a billion rows, on machines of eight threads and 10 Gbit/s.

    There are 256 replicas and 160 rounds. A round's overhead is the straight line
    through the simulated ones. Preparing takes three tasks for each 32 MiB of rows and
    one for each stage of mixing, at the CPU time that a simulated task took in all.
    Nothing overlaps.
    """
    n_rows, n_replicas, n_rounds = 1e9, 256, 160
    n_bytes = 4 * (FEATURES + 1) * n_rows
    column = {name: [row[name] for row in simulated] for name in simulated[0]}
    overhead = np.polyfit(column["workers"], column["overhead of a round, ms"], 1)
    task_seconds = column["CPU, s"][-1] / column["tasks"][-1]
    rows = []
    for machines in 1, 10, 100:
        threads = 8 * machines
        busy = n_replicas / math.ceil(n_replicas / threads)
        parts = {
            "training, s": 5 * n_rows * training / busy,
            "rounds, s": n_rounds * np.polyval(overhead, machines) / 1e3,
            "preparing, s": n_rows * preparing / threads,
            "scheduling that, s": (3 + MAX_STAGES)
            * n_bytes
            / SHARD_BYTES
            * task_seconds,
            "moving rows, s": MAX_STAGES
            * n_bytes
            / 1.25e9
            * (machines - 1)
            / machines**2,
        }
        total = float(sum(parts.values()))
        speed_up = rows[0]["total, s"] / total if rows else 1.0
        rows.append(
            {"machines": machines, **parts, "total, s": total, "speed-up": speed_up}
        )
    return rows
