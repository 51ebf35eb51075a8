"""Local Dask clusters that listen on the loopback interface only."""

import logging
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from distributed import Client, LocalCluster

from .models import load_kernels


@contextmanager
def local_cluster(workers, threads=1, memory_limit="auto"):
    """A default client whose worker processes have already loaded the kernels."""
    with (
        TemporaryDirectory() as spill_directory,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory_limit,
            local_directory=spill_directory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        load_kernels()
        client.run(load_kernels)
        yield client
