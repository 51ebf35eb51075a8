"""Two ways to run the same pure tasks: here and now, or through Dask."""

import math
import uuid
import warnings
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from sklearn import get_config

from .graphs import LAYER, Node, assemble, walk
from .threads import Threads
from .versions import require_same_version

Handle = Any  # A task's result, or a promise of it; it depends on the executor.
FAN_IN = 8


class Worker(NamedTuple):
    """A process of a cluster, whose threads have the places ``start`` to ``stop``."""

    address: str
    n_threads: int
    memory: float
    start: float
    stop: float

    @property
    def place(self) -> float:
        return (self.start + self.stop) / 2


def identity(value: Any) -> Any:
    return value


class Executor:
    """Runs tasks at once, on local threads. A handle is the result itself."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.threads = Threads(n_jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.threads.close()

    def map(self, function: Callable, calls: Sequence[tuple]) -> list[Handle]:
        """Call ``function`` on each tuple of plain values and handles."""
        return self.threads.map(function, calls)

    @property
    def local(self) -> Executor:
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

    def place(self, handle: Handle, place: float) -> Handle:
        """Say where along a cluster's threads, from 0 to 1, a task had best run."""
        return handle

    def compute(self, handles: Sequence[Handle]) -> list:
        """Bring results to the caller."""
        return list(handles)

    def persist(self, handles: Sequence[Handle]) -> list[Handle]:
        """Keep results where they are computed, until the executor is closed."""
        return list(handles)

    def release(self, handles: Sequence[Handle]) -> None:
        """Give up persisted results, once the tasks already sent have used them."""

    def has_cluster(self) -> bool:
        """Tell whether results are kept by workers, which can spill to disk."""
        return False

    def memory_limit(self) -> float:
        """Give the bytes of memory that this process may use."""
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

        self._get = get_scheduler() or dask.threaded.get
        self._on_threads = self._get is dask.threaded.get
        if n_jobs is None:
            is_serial = self._get is dask.get
            n_jobs = 1 if is_serial else dask.config.get("num_workers", None)
        self._local = Executor(n_jobs)
        self.threads = self._local.threads
        owner = getattr(self._get, "__self__", None)
        self._client: Any = owner if hasattr(owner, "nthreads") else None
        self._token = uuid.uuid4()  # No other fit may share, or free, our keys.
        self._count = 0
        self._kept: list[dict] = []

    def __exit__(self, *error: object) -> None:
        super().__exit__()
        # A held traceback would otherwise keep these alive.
        for graph in self._kept:
            if self.has_cluster():
                for future in graph.values():
                    future.release()
            graph.clear()

    @property
    def local(self) -> Executor:
        return self._local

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

    def place(self, handle: Handle, place: float) -> Handle:
        return replace(handle, place=place) if handle.call else handle

    def call_on(self, worker: Worker, function: Callable, *arguments: Any) -> Handle:
        """Make a task of ``function(worker, *arguments)`` that prefers that worker."""
        call = function, worker, *arguments
        return Node(self._key(function.__name__), call=call, place=worker.place)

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
        fill = n_handles > 1 and n_handles >= len(self.workers())
        return [Node(h.key, kept, place=h.place if fill else None) for h in spread]

    def release(self, handles: Sequence[Handle]) -> None:
        for node in handles:
            result = node.graph.pop(node.key)
            if self.has_cluster():
                result.release()

    def has_cluster(self) -> bool:
        return self._client is not None

    def workers(self) -> list[Worker]:
        """List the present workers, and refuse any that cannot run our tasks."""
        found = self._client.scheduler_info(n_workers=-1)["workers"]
        require_same_version(self._client, found)
        if not found:  # Tasks wait until one comes, as on an adaptive cluster.
            return [Worker("", 1, 0, 0, 1)]
        # Each fit starts from another worker, so that small ones do not collide.
        addresses, turn = sorted(found), self._token.int % len(found)
        total, before, workers = sum(w["nthreads"] for w in found.values()), 0, []
        for address in addresses[turn:] + addresses[:turn]:
            count, memory = found[address]["nthreads"], found[address]["memory_limit"]
            span = before / total, (before + count) / total
            workers.append(Worker(address, count, memory or math.inf, *span))
            before += count
        return workers

    @staticmethod
    def worker_at(workers: list[Worker], place: float) -> Worker:
        """Find the worker that has a place."""
        return workers[bisect_right(workers, place, key=lambda w: w.start) - 1]

    def to_delayed(self, handles: Sequence[Handle]) -> list:
        """Give results as ``dask.delayed`` objects, which outlive the executor."""
        from dask.delayed import Delayed

        nodes = self.map(identity, [(handle,) for handle in handles])
        graph = assemble(walk(nodes), get_config(), None)
        return [Delayed(node.key, graph, layer=LAYER) for node in nodes]

    def _run(self, handles: Sequence[Node], **options: Any) -> list:
        if not handles:
            return []
        nodes, keys = walk(handles), [node.key for node in handles]
        if self.has_cluster():
            graph = assemble(nodes, get_config(), self._annotate(nodes))
            with warnings.catch_warnings():
                if len(graph.layers) == 1:  # Weights and samples travel so by design.
                    warnings.filterwarnings("ignore", "Sending large graph")
                return self._get(graph, keys, **options)
        tasks = dict(assemble(nodes, get_config(), None))
        _require_no_futures(tasks)
        if self._on_threads:
            options["num_workers"] = self.threads.count
        return list(self._get(tasks, keys, **options))

    def _annotate(self, nodes: list[Node]) -> dict:
        """Mark urgent tasks, and which of the present workers each task prefers."""
        from dask import get_annotations

        places = {n.key: n.place for n in nodes if n.call and n.place is not None}
        workers = self.workers()
        is_free = not {"workers", "resources"} & get_annotations().keys()
        homes = {
            key: self.worker_at(workers, place).address
            for key, place in (places.items() if is_free and len(workers) > 1 else ())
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

    # Dask drops a future from the graph, or keeps it, as its optimiser sees fit.
    needed = {
        key for task in graph.values() for key in getattr(task, "dependencies", ())
    }
    if needed - graph.keys() or any(isinstance(t, TaskRef) for t in graph.values()):
        raise RuntimeError(
            "The data is persisted on a Dask cluster, but this process has no Client "
            "for it. In a parallel search, use joblib's Dask backend: "
            "`with joblib.parallel_config(backend='dask'): search.fit(X, y)`."
        )
