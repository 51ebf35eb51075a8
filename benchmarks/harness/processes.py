"""Run functions in fresh processes that are pinned to cores."""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor

CORES = sorted(os.sched_getaffinity(0))[:2]
CORE_COUNTS = range(1, len(CORES) + 1)


def isolated(function, *args, cores=2):
    """Return ``function(*args)`` from a fresh process that sees only ``cores``."""
    with _pool([CORES[:cores]]) as pool:
        return pool.submit(function, *args).result()


def on_each_core(function, jobs):
    """Return ``function(*job)`` for each job; every job has one core to itself."""
    with _pool([[core] for core in CORES]) as pool:
        return list(pool.map(function, *zip(*jobs, strict=True)))


def _pool(core_sets):
    context = multiprocessing.get_context("spawn")
    unclaimed = context.SimpleQueue()
    for cores in core_sets:
        unclaimed.put(cores)
    return ProcessPoolExecutor(len(core_sets), context, _claim_cores, (unclaimed,))


def _claim_cores(unclaimed):
    cores = unclaimed.get()
    os.sched_setaffinity(0, cores)
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(len(cores))
    # Peers that are given a fixed number of passes warn at every fit.
    quiet = "ignore:Stochastic Optimizer"
    os.environ["PYTHONWARNINGS"] = quiet
    warnings.filterwarnings(*quiet.split(":"))
