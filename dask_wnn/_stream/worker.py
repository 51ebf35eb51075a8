"""What the two streamz nodes share: order, backpressure, references and errors."""

import asyncio
import inspect
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from streamz import Sink, Source

from .._training.divergence import DivergenceError
from .checkpoint import CheckpointError
from .defaults import MAX_REJECTED, MAX_RETRIES, RETRY_SECONDS
from .loops import is_on_loop, run_now
from .references import release, retain
from .results import logger
from .upstream import reachable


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


def is_about_data(error: Exception) -> bool:
    """Tell a fault in a batch from one of the machine, the cluster or the program."""
    is_refusal = isinstance(error, ValueError | TypeError | OverflowError)
    return is_refusal and not isinstance(
        error, OSError | CheckpointError | DivergenceError
    )


class WorkerNode(Sink):
    """A node that does slow work on one job at a time, in order.

    On an event loop the work goes to a thread: the loop may be a Dask client's,
    which could neither compute from it nor talk to its cluster meanwhile. Being a
    ``Sink`` keeps the node alive though nothing may follow it.

    References are released only when all that came of their elements is stored.
    If storing fails, work goes on and storing is tried again. If the work itself
    fails, and not for its data, the node stops for good.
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
        self.failure: Exception | None = None
        self._unreported: deque[Rejected] = deque()
        self._unreleased: list = []
        self._n_retries = 0
        self._retry: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()  # First come, first served.
        self._tasks: set[asyncio.Task] = set()
        super().__init__(upstream, **options)

    @property
    def _name(self) -> str:
        return self.name or type(self).__name__

    def _work(self, job: Any) -> list[Outcome]:
        """Do one job. A fault in its data gives a ``Rejected`` value."""
        raise NotImplementedError

    async def _store(self, everything: bool) -> bool:
        """Store the work if that is due, and tell whether none is left unstored."""
        return True

    def _retain(self, metadata: list | None) -> list:
        """Count an element in. streamz drops its own hold when ``update`` returns."""
        retain(metadata or ())
        return metadata or []

    def _run(self, jobs: list) -> list:
        """Do jobs now, or give a task whose end the upstream nodes wait for."""
        if not is_on_loop(self):
            return run_now(self._process(jobs))
        if not jobs:
            return []
        return [self._start(jobs)]

    def _start(self, jobs: list) -> asyncio.Task:
        task = asyncio.ensure_future(self._process_in_turn(jobs))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _process_in_turn(self, jobs: list) -> None:
        async with self._turn:
            try:
                await self._process(jobs)
                if not jobs:
                    await self._acknowledge_or_retry()
            except Exception as failure:  # Raised here, it would end a buffer above.
                self._stop(failure)

    async def _offload(self, function: Callable, *arguments: Any) -> Any:
        if is_on_loop(self):
            return await asyncio.to_thread(function, *arguments)
        return function(*arguments)

    async def _process(self, jobs: list) -> list:
        """Do jobs, and give what downstream nodes left to wait for, off a loop."""
        if self.failure is not None:
            raise self.failure.with_traceback(self._traceback)
        on_loop, pending, errors = is_on_loop(self), [], []
        for job in jobs:
            try:
                outcomes = await self._offload(self._work, job)
            except Exception as failure:
                self._stop(failure)
                raise
            for value, metadata in outcomes:
                try:
                    awaitables = self._deliver(value, metadata, on_loop)
                    if on_loop:
                        await asyncio.gather(*awaitables)
                    else:
                        pending += awaitables
                except Exception as error:
                    errors.append(error)
                self._unreleased += metadata
            await self._acknowledge_or_retry()
        if errors:  # Raised any sooner, it would lose the remaining jobs' rows.
            raise errors[0]
        return pending

    def _deliver(self, value: Any, metadata: list, on_loop: bool) -> list:
        if value is None:
            return []
        if not isinstance(value, Rejected):
            return super().update(value, metadata=metadata)
        self.n_rejected += 1
        if callable(self.on_error):
            self._unreported.append(value)
            return []
        self.rejected.append(value)
        if self.on_error == "raise" and not on_loop:
            raise value.error
        logger.error(
            "%s set a batch aside in its .rejected: %r", self._name, value.error
        )
        return []

    async def _report(self) -> None:
        """Hand rejected batches to ``on_error``, each until it is taken."""
        while self._unreported:
            rejected = self._unreported[0]
            try:
                answer = self.on_error(*rejected)
                if inspect.isawaitable(answer) and not is_on_loop(self):
                    raise TypeError("An async on_error needs an event loop.")
                if inspect.isawaitable(answer):
                    await answer
            except Exception as failure:
                failure.add_note(f"on_error was given a batch with: {rejected.error}")
                if not (self.rejected and self.rejected[-1] is rejected):
                    self.rejected.append(rejected)
                raise
            self._unreported.popleft()

    async def _acknowledge(self, everything: bool = False) -> None:
        try:
            await self._report()
        finally:  # The model is worth saving even if on_error fails.
            is_stored = await self._store(everything)
        self._n_retries = 0
        if is_stored and self._unreleased:
            stored, self._unreleased = self._unreleased, []
            release(stored)

    async def _acknowledge_or_retry(self) -> None:
        try:
            await self._acknowledge()
        except Exception as failure:
            self._n_retries += 1
            if isinstance(failure, CheckpointError) or self._n_retries > MAX_RETRIES:
                self._stop(failure)
                raise
            if self._n_retries.bit_count() == 1:  # Ever more rarely.
                message = "%s acknowledges nothing until a retry works; %d have failed."
                logger.exception(message, self._name, self._n_retries)
            if is_on_loop(self):
                if self._retry is not None:
                    self._retry.cancel()
                loop = asyncio.get_running_loop()
                self._retry = loop.call_later(RETRY_SECONDS, self._start, [])

    def _stop(self, failure: Exception) -> None:
        if self.failure is None:
            self.failure, self._traceback = failure, failure.__traceback__
            message = "%s has stopped, and acknowledges no more elements."
            logger.error(message, self._name, exc_info=failure)
            for node in reachable(self, "upstreams"):
                if isinstance(node, Source):
                    node.stop()
