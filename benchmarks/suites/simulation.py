"""A SIMULATION of 64 threads: a real scheduler and real workers, whose steps sleep.

The fit is a network with layers of 192 and 96 units and 64 replicas, worth 30 minutes
of one core in five passes. A small table stands for the large one. Only the SGD kernel
is replaced, by a sleep as long as it would take over the rows that each row stands
for, at the speed measured here first. Graphs, transfers over TCP and merges are real.
To keep the suite short, two of the five passes are run, with rounds of full length.

Two processes host all the workers, and share two cores with the driver and its
scheduler. On a real cluster the workers' messages would not wait for one another, so
this overstates the cost of a round. Reading and mixing are not scaled up, and the
estimate adds them by arithmetic. Nothing here ran on more than one machine.
"""

import asyncio
import logging
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, Worker

from dask_wnn._model.network import Loss
from dask_wnn._training import local_sgd
from dask_wnn._training.shards import MAX_STAGES, SHARD_BYTES

from ..harness.models import load_kernels, wnn_for_passes
from ..harness.processes import isolated
from ..harness.synthetic import table
from ..harness.tables import write_table
from ..harness.timing import seconds

NETWORK = {"hidden_layer_sizes": (192, 96)}
HOSTS, THREADS, FEATURES, ROWS = 2, 64, 17, 2**16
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
    with ProcessPoolExecutor(HOSTS, multiprocessing.get_context("spawn")) as pool:
        counts = settings.pick([2, 8, 32], [2, 4])
        rows = [simulate(pool, count, PASSES, work) for count in counts]
    return rows, estimate(rows, training, preparing)


def host(address, n_workers, n_threads, pass_seconds):
    """Run workers in this process until their scheduler closes them."""

    def sleep_instead(network, rows, optimizer, rates, seed, subset, overwrite):
        time.sleep(len(subset) * pass_seconds / ROWS)
        return network.copy(), Loss(0.0, float(len(subset)))

    async def serve():
        async with Worker(
            address,
            nthreads=n_threads,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as worker:
            await worker.finished()

    async def serve_all():
        await asyncio.gather(*(serve() for _ in range(n_workers)))

    load_kernels()
    logging.getLogger("distributed").setLevel(logging.ERROR)
    local_sgd.run_sgd = sleep_instead
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        asyncio.run(serve_all())


def simulate(pool, n_workers, n_passes, pass_seconds):
    X, y = table(ROWS, FEATURES)
    model = wnn_for_passes(y, n_passes, n_replicas=THREADS, **NETWORK)
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        share = client.scheduler.address, n_workers // HOSTS, THREADS // n_workers
        hosts = [pool.submit(host, *share, pass_seconds) for _ in range(HOSTS)]
        client.wait_for_workers(n_workers, timeout=120)
        cpu, scheduler = time.process_time(), cluster.scheduler
        spent = seconds(model.fit, da.from_array(X, -1), da.from_array(y, -1))
        cpu, n_tasks = time.process_time() - cpu, scheduler.n_tasks
        n_shares = scheduler.task_prefixes["train_share"].state_counts["memory"]
    for each in hosts:
        each.result()
    alone, n_rounds = n_passes * pass_seconds, n_shares / n_workers
    return {
        "workers": n_workers,
        "threads each": THREADS // n_workers,
        "one core, s": float(alone),
        "simulated, s": spent,
        "speed-up": alone / spent,
        "tasks": n_tasks,
        "driver and scheduler CPU, s": cpu,
        "overhead of a round, ms": 1e3 * (spent - alone / THREADS) / n_rounds,
    }


def estimate(simulated, training, preparing):
    """Five passes over a billion rows, on machines of eight threads and 10 Gbit/s.

    There are 256 replicas and 160 rounds. A round's overhead is the straight line
    through the simulated ones. Preparing takes three tasks for each 32 MiB of rows and
    one for each stage of mixing, at the CPU time that the scheduler took for a task.
    Nothing overlaps.
    """
    n_rows, n_replicas, n_rounds = 1e9, 256, 160
    n_bytes = 4 * (FEATURES + 1) * n_rows
    column = {name: [row[name] for row in simulated] for name in simulated[0]}
    overhead = np.polyfit(column["workers"], column["overhead of a round, ms"], 1)
    task_seconds = column["driver and scheduler CPU, s"][-1] / column["tasks"][-1]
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
