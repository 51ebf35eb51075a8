"""What the two streamz nodes share: order, backpressure, references and errors."""

import asyncio
import inspect
import logging
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from streamz import Sink, buffer

logger = logging.getLogger("dask_wnn.streaming")
MAX_REJECTED = 100


class Rejected(NamedTuple):
    """A batch that was set aside, and why.

    Attributes
    ----------
    batch : object
        A copy of the element, or the (X, y) of its rows that were affected.
    error : Exception
        The cause.

    Examples
    --------
    >>> from dask_wnn.streaming import Rejected
    >>> Rejected([], ValueError("X has no rows")).error
    ValueError('X has no rows')
    """

    batch: Any
    error: Exception


class Outcome(NamedTuple):
    """What to emit or report, if anything, and the metadata of its elements."""

    value: Any
    metadata: list


def references(metadata: Iterable[dict]) -> list:
    """Pick streamz's checkpoint counters out of metadata."""
    return [entry["ref"] for entry in metadata if "ref" in entry]


class WorkerNode(Sink):
    """A node that does slow work on one job at a time, in order.

    On an event loop the work goes to a thread: the loop may be a Dask client's,
    which could neither compute from it nor talk to its cluster meanwhile. Being a
    ``Sink`` keeps the node alive though nothing may follow it.
    """

    def __init__(self, upstream: Any, on_error: Any, **options: Any) -> None:
        if on_error not in (None, "raise") and not callable(on_error):
            raise TypeError(
                "on_error must be a function of (batch, error), 'raise' or None; "
                f"got {on_error!r}."
            )
        self.on_error = on_error
        self.rejected: deque[Rejected] = deque(maxlen=MAX_REJECTED)
        self.n_rejected = 0
        self._turn = asyncio.Lock()  # First come, first served.
        self._tasks: set[asyncio.Task] = set()
        self._n_elements = 0
        super().__init__(upstream, **options)

    def _work(self, job: Any) -> list[Outcome]:
        """Do one job. It never raises: a failure is a ``Rejected`` value."""
        raise NotImplementedError

    def _release(self, metadata: list) -> None:
        for reference in references(metadata):
            reference.release()

    def _retain(self, metadata: list | None) -> list:
        """Count an element in. streamz drops its own hold when ``update`` returns."""
        self._n_elements += 1
        for reference in references(metadata or ()):
            reference.retain()
        return metadata or []

    def _is_on_loop(self) -> bool:
        try:
            return (
                bool(self.loop) and asyncio.get_running_loop() is self.loop.asyncio_loop
            )
        except RuntimeError:
            return False

    def _run(self, jobs: list) -> list:
        """Do jobs now, or give a task whose end the upstream nodes wait for."""
        if jobs and self._is_on_loop():
            task = asyncio.ensure_future(self._run_in_turn(jobs))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return [task]
        pending, failures = [], []
        for job in jobs:
            for outcome in self._work(job):
                try:
                    pending += self._deliver(outcome)
                except Exception as failure:
                    failures.append(failure)
                self._release(outcome.metadata)
        if failures:  # Raised any sooner, it would lose the remaining jobs' rows.
            raise failures[0]
        return pending

    async def _run_in_turn(self, jobs: list) -> None:
        failures = []
        async with self._turn:
            for job in jobs:
                for outcome in await asyncio.to_thread(self._work, job):
                    try:
                        await asyncio.gather(*self._deliver(outcome))
                    except Exception as failure:
                        failures.append(failure)
                    self._release(outcome.metadata)
        if failures:
            raise failures[0]

    def _deliver(self, outcome: Outcome) -> list:
        if isinstance(outcome.value, Rejected):
            return self._report(outcome.value)
        if outcome.value is None:
            return []
        return super().update(outcome.value, metadata=outcome.metadata)

    def _report(self, rejected: Rejected) -> list:
        self.n_rejected += 1
        if self.on_error == "raise" and not self._is_on_loop():
            self.rejected.append(rejected)
            raise rejected.error
        if not callable(self.on_error):  # On a loop, raising would end a buffer.
            self._keep(rejected)
            return []
        try:
            answer = self.on_error(*rejected)
        except Exception as failure:
            self._keep(rejected, failure)
            return []
        if not inspect.isawaitable(answer):
            return []
        if self._is_on_loop():
            return [self._await_handler(answer, rejected)]
        self._keep(rejected, TypeError("an async on_error needs an event loop"))
        return []

    async def _await_handler(self, answer: Any, rejected: Rejected) -> None:
        try:
            await answer
        except Exception as failure:
            self._keep(rejected, failure)

    def _keep(self, rejected: Rejected, failure: Exception | None = None) -> None:
        self.rejected.append(rejected)
        logger.error(
            "%s set a batch aside in its .rejected%s: %r",
            type(self).__name__,
            "" if failure is None else f", as on_error failed with {failure!r}",
            rejected.error,
        )

    async def _catch_up(self) -> None:
        """Wait for the jobs under way, and for what upstream buffers now hold."""
        queues = _queues(self)
        goal = self._n_elements + sum(queue.qsize() + 1 for queue in queues)
        while True:
            seen = self._n_elements
            if self._tasks:
                await asyncio.wait(self._tasks)
            if queues:  # An element is briefly in neither a queue nor a task.
                await asyncio.sleep(0.01)
            is_idle = not self._tasks and not any(queue.qsize() for queue in queues)
            if seen >= goal or (is_idle and seen == self._n_elements):
                return


def _queues(node: Any) -> list:
    """Find the queues of the buffers upstream. A graph may have cycles."""
    nodes = [node]
    for found in nodes:
        nodes += [
            parent for parent in found.upstreams if parent and parent not in nodes
        ]
    return [found.queue for found in nodes if isinstance(found, buffer)]
