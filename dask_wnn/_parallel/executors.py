"""Two ways to run the same pure tasks: here and now, or through Dask."""

import math
import os
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import joblib
from sklearn import get_config

from .graphs import LAYER, Node, assemble, run_configured, walk
from .versions import require_same_version

Handle = Any  # A task's result, or a promise of it; it depends on the executor.
FAN_IN = 8


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None is every core, unless a caller shares them out."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    if threading.current_thread() is not threading.main_thread():
        return 1
    # joblib's and Dask's worker processes are told their share this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share)) if share.isdigit() else joblib.cpu_count()


def identity(value: Any) -> Any:
    return value


class Executor:
    """Runs tasks at once, on local threads. A handle is the result itself."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable, calls: Sequence[tuple]) -> list[Handle]:
        """Call ``function`` on each tuple of plain values and handles."""
        if len(calls) > 1 and self._pool is None and self.n_jobs != 1:
            self.n_jobs = count_threads(self.n_jobs)
            self._pool = ThreadPoolExecutor(self.n_jobs) if self.n_jobs > 1 else None
        if len(calls) < 2 or self._pool is None:
            return [function(*call) for call in calls]
        config = get_config()
        return list(
            self._pool.map(lambda c: run_configured(config, function, *c), calls)
        )

    @property
    def local(self) -> "Executor":
        """The executor for work on data that is in this process."""
        return self

    def call(self, function: Callable, *arguments: Any) -> Handle:
        """Make one task."""
        return self.map(function, [arguments])[0]

    def tree_reduce(
        self, merge: Callable, handles: Sequence[Handle]
    ) -> Sequence[Handle]:
        """Merge neighbours, by a tree of fixed shape, until one task can take all."""
        while len(handles) > FAN_IN:
            starts = range(0, len(handles), FAN_IN)
            handles = self.map(merge, [tuple(handles[i : i + FAN_IN]) for i in starts])
        return handles

    def fold(self, merge: Callable, handles: Sequence[Handle]) -> Handle:
        """Combine results into one, with ``merge(*results)``."""
        if len(handles) == 1:
            return handles[0]
        return self.call(merge, *self.tree_reduce(merge, handles))

    def share(self, value: Any) -> Handle:
        """Give a handle to a value, so that many tasks use one copy."""
        return value

    def prioritise(self, handles: list[Handle]) -> list[Handle]:
        """Have short tasks run as soon as they can, before their inputs are spilled."""
        return handles

    def compute(self, handles: Sequence[Handle]) -> list:
        """Bring results to the caller."""
        return list(handles)

    def persist(self, handles: Sequence[Handle]) -> list[Handle]:
        """Keep results where they are computed, until the executor is closed."""
        return list(handles)

    def has_cluster(self) -> bool:
        """Tell whether results are kept by workers, which can spill to disk."""
        return False

    def memory_limit(self) -> float:
        """Give the bytes of memory in the smallest process that runs tasks."""
        from distributed.system import MEMORY_LIMIT

        return MEMORY_LIMIT


class DaskExecutor(Executor):
    """Builds graphs for whichever Dask scheduler is active. A handle is a Node.

    Nothing is scattered, and a task's worker is only ever a preference, so a
    cluster can recompute whatever it loses.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        import dask.threaded
        from dask.base import get_scheduler

        super().__init__(n_jobs)
        self._get = get_scheduler() or dask.threaded.get
        self._on_threads = self._get is dask.threaded.get
        owner = getattr(self._get, "__self__", None)
        self._client: Any = owner if hasattr(owner, "nthreads") else None
        self._token = uuid.uuid4()  # No other fit may share, or free, our keys.
        self._count = 0
        self._kept: list[dict] = []

    def __exit__(self, *error: object) -> None:
        # A held traceback would otherwise keep these alive.
        for graph in self._kept:
            if self.has_cluster():
                for future in graph.values():
                    future.release()
            graph.clear()

    @property
    def local(self) -> Executor:
        return Executor(1)

    def _key(self, name: str) -> tuple[str, int]:
        self._count += 1
        return f"{name.strip('_')}-{self._token.hex}", self._count

    def map(self, function: Callable, calls: Sequence[tuple]) -> list[Handle]:
        return [self._node(function, call) for call in calls]

    def _node(self, function: Callable, call: tuple) -> Node:
        # A task goes to the persisted data that it reads, the largest of its inputs.
        kept = (p for p in call if isinstance(p, Node) and not p.call)
        place = next((p.place for p in kept if p.place), None)
        return Node(self._key(function.__name__), call=(function, *call), place=place)

    def share(self, value: Any) -> Handle:
        from dask.task_spec import DataNode

        key = self._key("value")
        return Node(key, {key: DataNode(key, value)})

    def prioritise(self, handles: list[Handle]) -> list[Handle]:
        return [replace(node, urgent=True) for node in handles]

    def compute(self, handles: Sequence[Handle]) -> list:
        return self._run(handles)

    def persist(self, handles: Sequence[Handle]) -> list[Handle]:
        from dask.task_spec import DataNode

        if not self.has_cluster():
            results = self._run(handles)
            kept = {
                node.key: DataNode(node.key, result)
                for node, result in zip(handles, results, strict=True)
            }
            self._kept.append(kept)
            return [Node(node.key, kept) for node in handles]
        # Left to itself the scheduler piles results on the worker that has most of
        # their inputs, and later finds moving them dearer than a short task's wait.
        n_handles = len(handles)
        places = [(i + 0.5) / n_handles for i in range(n_handles)]
        spread = [replace(h, place=p) for h, p in zip(handles, places, strict=True)]
        kept = {future.key: future for future in self._run(spread, sync=False)}
        self._kept.append(kept)
        # Too few to go round, they are better copied to where the work is.
        fill = n_handles > 1 and n_handles >= len(self._client.nthreads())
        return [Node(h.key, kept, place=h.place if fill else None) for h in spread]

    def has_cluster(self) -> bool:
        return self._client is not None

    def memory_limit(self) -> float:
        if not self.has_cluster():
            return super().memory_limit()
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        return min((w["memory_limit"] or math.inf for w in workers), default=math.inf)

    def to_delayed(self, handles: Sequence[Handle]) -> list:
        """Give results as ``dask.delayed`` objects, which outlive the executor."""
        from dask.delayed import Delayed

        nodes = self.map(identity, [(handle,) for handle in handles])
        graph = assemble(walk(nodes), get_config(), None)
        return [Delayed(node.key, graph, layer=LAYER) for node in nodes]

    def check_cluster(self) -> dict[str, int]:
        """Refuse workers that cannot run our tasks. Gives each one's thread count."""
        if not self.has_cluster():
            return {}
        threads = self._client.nthreads()
        require_same_version(self._client, threads)
        return threads

    def _run(self, handles: Sequence[Node], **options: Any) -> list:
        if not handles:
            return []
        nodes, keys = walk(handles), [node.key for node in handles]
        if self.has_cluster():
            graph = assemble(nodes, get_config(), self._annotate(nodes))
            return self._get(graph, keys, **options)
        tasks = dict(assemble(nodes, get_config(), None))
        _require_no_futures(tasks)
        if self._on_threads and self.n_jobs:
            options["num_workers"] = count_threads(self.n_jobs)
        return list(self._get(tasks, keys, **options))

    def _annotate(self, nodes: list[Node]) -> dict:
        """Mark urgent tasks, and which of the present workers each task prefers."""
        from dask import get_annotations

        places = {n.key: n.place for n in nodes if n.call and n.place is not None}
        threads = self.check_cluster()
        is_free = not {"workers", "resources"} & get_annotations().keys()
        slots = [worker for worker in sorted(threads) for _ in range(threads[worker])]
        # Each fit starts from another slot, so that small ones do not collide.
        homes = {
            key: slots[(int(place * len(slots)) + self._token.int) % len(slots)]
            for key, place in (places.items() if slots and is_free else ())
        }
        # Tasks that read one input run together, so that it is loaded once.
        ranks: dict[Node, int] = {}
        priorities = {
            node.key: ranks.setdefault(node.parents[0], len(ranks) + 1)
            for node in nodes
            if node.urgent
        }
        return {
            "workers": homes.get,
            "allow_other_workers": dict.fromkeys(homes, True).get,
            "priority": priorities.get,
        }


def _require_no_futures(graph: dict) -> None:
    """Refuse data that lives on a cluster which this process cannot reach."""
    from dask.task_spec import TaskRef

    if any(isinstance(task, TaskRef) for task in graph.values()):
        raise RuntimeError(
            "The data is persisted on a Dask cluster, but this process has no Client "
            "for it. In a parallel search, use joblib's Dask backend: "
            "`with joblib.parallel_config(backend='dask'): search.fit(X, y)`."
        )
