"""The threads of one process, for work that is nested: jobs, then their replicas."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cached_property, lru_cache

import joblib
from sklearn import get_config

from .graphs import run_configured


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None is every core, unless a caller shares them out."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    if threading.current_thread() is not threading.main_thread():
        return 1
    # joblib's and Dask's worker processes are told their share this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(share)) if share.isdigit() else joblib.cpu_count()


class Threads:
    """A pool whose tasks may call ``map`` in their turn.

    A task then makes those calls itself, helped by any threads that have nothing
    else to do. So outer tasks come first, and the last of them use every thread.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None
        self._is_closed = False
        self._own: set[int] = set()

    @cached_property
    def count(self) -> int:
        return count_threads(self._n_jobs)

    def close(self) -> None:
        self._is_closed = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def require_open(self) -> None:
        """End a long task whose caller has failed or was interrupted."""
        if self._is_closed:
            raise CancelledError

    def map(self, function: Callable, calls: Sequence[tuple]) -> list:
        """Call ``function`` on each tuple of arguments."""
        if len(calls) < 2 or self.count == 1:
            return [function(*call) for call in calls]
        pool, config = self._start(), get_config()
        if threading.get_ident() not in self._own:
            return list(pool.map(lambda c: run_configured(config, function, *c), calls))
        # Helpers can sit in the queue long after, so they must hold no arguments.
        waiting, results = deque(enumerate(calls)), {}

        def work() -> None:
            while True:
                try:
                    i, call = waiting.popleft()
                except IndexError:
                    return
                results[i] = function(*call)

        n_helpers = min(self.count, len(calls)) - 1
        helpers = [pool.submit(run_configured, config, work) for _ in range(n_helpers)]
        try:
            work()
        finally:
            waiting.clear()
            for helper in [each for each in helpers if not each.cancel()]:
                helper.result()
        return [results.pop(i) for i in range(len(calls))]

    def _start(self) -> ThreadPoolExecutor:
        if self._pool is None:
            own = self._own
            self._pool = ThreadPoolExecutor(
                self.count, initializer=lambda: own.add(threading.get_ident())
            )
        return self._pool


@lru_cache(maxsize=64)
def worker_threads(address: str, count: int) -> Threads:
    """Give the threads that all tasks on a worker share, however many run at once."""
    return Threads(count)
