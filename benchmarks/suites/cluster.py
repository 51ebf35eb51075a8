"""What a cluster costs: the same fit on two one-thread workers and on two threads.

The fits use covertype, and a generated table of the size that the parallel WNN paper
used. Both are persisted before any clock starts. The scheduler runs inside the driver,
and shares the two cores with the workers. Each time is the best of two.
"""

import dask
import dask.array as da
import numpy as np
from distributed import futures_of, wait

from ..harness.clusters import local_cluster
from ..harness.datasets import load_split
from ..harness.models import wnn
from ..harness.processes import isolated
from ..harness.synthetic import table
from ..harness.tables import write_table
from ..harness.timing import seconds

PAPER_NETWORK = {"hidden_layer_sizes": (10,), "batch_size": 2048, "max_iter": 10}
CHUNKS = 16


def run(settings):
    write_table(settings, "cluster", isolated(measure, settings))


def measure(settings):
    split = load_split(settings, "covertype")
    problems = {
        "covertype, one default network": (split.X_train, split.y_train, {}),
        "generated, the paper's 17-10-1": (
            *table(settings.pick(4_200_000, 4000), 17),
            PAPER_NETWORK,
        ),
    }
    with local_cluster(2) as client:
        on_workers = [time_fit(settings, client, *each) for each in problems.values()]
    on_threads = [time_fit(settings, None, *each) for each in problems.values()]
    return [
        {
            "data and network": name,
            "rows": len(problems[name][1]),
            "two threads, s": threads,
            "two workers, s": workers,
            "workers' time over threads'": workers / threads,
        }
        for name, workers, threads in zip(problems, on_workers, on_threads, strict=True)
    ]


def time_fit(settings, client, X, y, parameters):
    X, y = persisted(client, np.ascontiguousarray(X), np.asarray(y))
    model = wnn(y, n_members=1, **parameters | settings.pick({}, {"max_iter": 1}))
    return min(seconds(model.fit, X, y) for _ in range(2))


def persisted(client, X, y):
    """The training rows as Dask arrays, on the workers if there is a client."""

    def spread(array):
        blocks = np.array_split(array, CHUNKS)
        if client is None:
            return da.from_array(array, (tuple(map(len, blocks)), *array.shape[1:]))
        # Scattering keeps the data out of the graph, and so off the scheduler.
        pairs = zip(client.scatter(blocks, hash=False), blocks, strict=True)
        return da.concatenate([da.from_delayed(f, b.shape, b.dtype) for f, b in pairs])

    arrays = dask.persist(spread(X), spread(y))
    if client is not None:
        wait(futures_of(arrays))
    return arrays
