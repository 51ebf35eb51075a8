"""Two ways to run the same pure tasks: here and now, or through Dask."""

import os
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import dask
import dask.threaded
import joblib
from dask.base import get_scheduler
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

Handle = Any  # A task's result, or a promise of it; it depends on the runner.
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


class Runner:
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
        return list(self._pool.map(lambda call: function(*call), calls))

    def call(self, function: Callable, *arguments: Any) -> Handle:
        """Make one task."""
        return self.map(function, [arguments])[0]

    def thin(self, merge: Callable, handles: Sequence[Handle]) -> Sequence[Handle]:
        """Merge neighbours, by a tree of fixed shape, until one task can take all."""
        while len(handles) > FAN_IN:
            starts = range(0, len(handles), FAN_IN)
            handles = self.map(merge, [tuple(handles[i : i + FAN_IN]) for i in starts])
        return handles

    def fold(self, merge: Callable, handles: Sequence[Handle]) -> Handle:
        """Combine results into one, with ``merge(*results)``."""
        if len(handles) == 1:
            return handles[0]
        return self.call(merge, *self.thin(merge, handles))

    def share(self, value: Any) -> Handle:
        """Give a handle to a value, so that many tasks use one copy."""
        return value

    def compute(self, handles: Sequence[Handle]) -> list:
        """Bring results to the caller."""
        return list(handles)

    def persist(self, handles: Sequence[Handle]) -> list[Handle]:
        """Keep results where they are computed, until the runner is closed."""
        return list(handles)

    def has_cluster(self) -> bool:
        """Tell whether results are kept by workers, which can spill to disk."""
        return False


@dataclass(frozen=True, eq=False)
class Node:
    """A key, the graph that defines it, and the nodes whose keys that graph uses."""

    key: Any
    graph: dict
    parents: tuple["Node", ...] = ()


class _Collection:
    """Some nodes, in the form that ``dask.compute`` and ``dask.persist`` take."""

    __dask_scheduler__ = staticmethod(dask.threaded.get)

    def __init__(self, nodes: Sequence[Node]) -> None:
        graphs, seen, waiting = {}, set(), list(nodes)
        while waiting:
            node = waiting.pop()
            if node not in seen:
                seen.add(node)
                graphs[id(node.graph)] = node.graph
                waiting.extend(node.parents)
        whole = {key: task for graph in graphs.values() for key, task in graph.items()}
        self.keys = [node.key for node in nodes]
        self.graph, _ = cull(whole, self.keys)

    def __dask_graph__(self) -> dict:
        return self.graph

    def __dask_keys__(self) -> list:
        return self.keys

    def __dask_tokenize__(self) -> tuple:
        return tuple(self.keys)

    @staticmethod
    def __dask_optimize__(graph: dict, keys: list, **options: Any) -> dict:
        return graph

    def __dask_postcompute__(self) -> tuple:
        return list, ()

    def __dask_postpersist__(self) -> tuple:
        return (lambda graph, **options: dict(graph)), ()


class DaskRunner(Runner):
    """Builds graphs for whichever Dask scheduler is active. A handle is a Node.

    Nothing is scattered or pinned, so a cluster can recompute whatever it loses.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        super().__init__(n_jobs)
        self._token = uuid.uuid4().hex  # No other fit may share, or free, our keys.
        self._count = 0
        self._kept: list[dict] = []

    def __exit__(self, *error: object) -> None:
        # A held traceback would otherwise keep these alive on the cluster.
        for graph in self._kept:
            for value in graph.values():
                if isinstance(value, TaskRef):
                    value.release()  # type: ignore[attr-defined]
            graph.clear()

    def _key(self, name: str) -> tuple[str, int]:
        self._count += 1
        return f"{name.strip('_')}-{self._token}", self._count

    def map(self, function: Callable, calls: Sequence[tuple]) -> list[Handle]:
        return [self._node(function, call) for call in calls]

    def _node(self, function: Callable, call: Iterable) -> Node:
        key = self._key(function.__name__)
        arguments = (
            TaskRef(value.key) if isinstance(value, Node) else DataNode(None, value)
            for value in call
        )
        parents = tuple(value for value in call if isinstance(value, Node))
        return Node(key, {key: Task(key, function, *arguments)}, parents)

    def share(self, value: Any) -> Handle:
        key = self._key("value")
        return Node(key, {key: DataNode(key, value)})

    def _run(self, how: Callable, handles: Sequence[Node]) -> Any:
        collection = _Collection(handles)
        options = {}
        if not self.has_cluster():
            require_no_futures(collection.graph)
            options["num_workers"] = count_threads(self.n_jobs) if self.n_jobs else None
        return how(collection, optimize_graph=False, **options)[0]

    def compute(self, handles: Sequence[Handle]) -> list:
        return self._run(dask.compute, handles)

    def persist(self, handles: Sequence[Handle]) -> list[Handle]:
        kept = self._run(dask.persist, handles)
        for key, value in kept.items():
            kept[key] = value if isinstance(value, TaskRef) else DataNode(key, value)
        self._kept.append(kept)
        return [Node(handle.key, kept) for handle in handles]

    def has_cluster(self) -> bool:
        return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")


def require_no_futures(graph: dict) -> None:
    """Refuse data that lives on a cluster which this process cannot reach."""
    if any(isinstance(task, TaskRef) for task in graph.values()):
        raise RuntimeError(
            "The data is persisted on a Dask cluster, but this process has no Client "
            "for it. In a parallel search, use joblib's Dask backend: "
            "`with joblib.parallel_config(backend='dask'): search.fit(X, y)`."
        )
