"""Describe the machine and the libraries behind a run."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import psutil
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from threadpoolctl import threadpool_info

import dask_wnn

from .processes import CORES

LIBRARIES = (
    *("numpy", "numba", "pandas", "scikit-learn", "dask", "distributed", "dask-ml"),
    *("jax", "torch", "lightgbm", "catboost", "river", "onnxruntime"),
)


def describe_hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if "model name" in line)
    features = get_host_cpu_features()
    vectors = [name for name in ("avx2", "avx512f", "neon") if features.get(name)]
    kernels = {
        f"{Path(pool['filepath']).parent.name}: {pool['architecture']}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    facts = {
        "CPU": f"{next(models, platform.machine())} ({', '.join(vectors)})",
        "cores used": len(CORES),
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "numba's target": os.environ.get("NUMBA_CPU_NAME", get_host_cpu_name()),
        "BLAS kernels": ", ".join(sorted(kernels)),
        "dask_wnn": dask_wnn.__version__,
        "Python": platform.python_version(),
        "libraries": ", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    }
    return [{"item": item, "value": value} for item, value in facts.items()]
