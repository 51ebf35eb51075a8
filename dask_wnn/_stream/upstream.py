"""Make the nodes above a learner keep their references, and give up what they hold.

Left alone, ``flatten`` puts a reference on its last item only, ``rate_limit`` holds
none, ``map_async`` takes one too late and releases it on failure, and a ``filter``
releases one ahead of its turn. Each would let a source commit rows that are in no
checkpoint. The windows of unique elements never release some, which stalls commits.
streamz has no call that empties a window, so this is the one module that knows its
innards.
"""

import asyncio
import inspect
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from streamz import Stream, core
from tornado import gen

from .references import OrderedReference, release, retain

_POLL_SECONDS = 0.005
_WAITING = core.rate_limit, core.map_async, core.buffer, core.delay
_TIMED = core.timed_window, core.timed_window_unique
_UNIQUE = core.partition_unique, core.timed_window_unique
_QUEUES = *_TIMED, core.map_async, core.buffer, core.delay


def reachable(node: Any, links: str) -> list:
    """List the nodes along "upstreams" or "downstreams", the furthest first."""
    seen, found = {node}, []

    def visit(start: Any) -> None:
        for other in getattr(start, links):
            if other is not None and other not in seen:  # A graph may have cycles.
                seen.add(other)
                visit(other)
                found.append(other)

    visit(node)
    return found


class _Guard:
    """Stands in for a node's ``update``, and counts the elements that are inside."""

    def __init__(self, node: Any) -> None:
        self.node, self.update = node, node.update
        self.references: deque[OrderedReference] = deque()
        self.n_entered = self.n_waiting = 0
        self.failure: Exception | None = None
        if type(node) is core.flatten:
            self.update = self._flatten
        if isinstance(node, core.map_async):
            self.update = partial(self._pair, node.update)
            node.func = partial(self._map, node.func)
        if isinstance(node, _UNIQUE):
            self._collected: list = []
            self.update = partial(self._collect, node.update)
            node._emit = partial(self._emit_collected, node._emit)

    def __call__(self, x: Any, who: Any = None, metadata: list | None = None) -> Any:
        metadata = [*map(self._hold, metadata or ())]
        self.n_entered += 1
        try:
            result = self.update(x, who=who, metadata=metadata)
        except Exception as failure:  # The element stays held, and so do later ones.
            self.failure = self.failure or failure
            raise
        if isinstance(self.node, _WAITING):
            self.n_waiting += 1
            result.add_done_callback(partial(self._leave, metadata))
        else:
            release(metadata)
        return result

    def _hold(self, entry: dict) -> dict:
        retain([entry])
        if "ref" not in entry or isinstance(entry["ref"], OrderedReference):
            return entry
        return entry | {"ref": OrderedReference(self.references, entry["ref"].release)}

    def _leave(self, metadata: list, result: asyncio.Future) -> None:
        self.n_waiting -= 1
        if not (result.cancelled() or result.exception()):
            release(metadata)

    def _flatten(self, x: Any, who: Any, metadata: list) -> list:
        return [r for item in x for r in Stream.update(self.node, item, who, metadata)]

    def _pair(self, update: Callable, x: Any, who: Any, metadata: list) -> Any:
        return update((x, metadata), who=who, metadata=metadata)

    async def _map(
        self, function: Callable, pair: tuple, *rest: Any, **named: Any
    ) -> Any:
        self.n_waiting += 1
        try:
            return await function(pair[0], *rest, **named)
        except Exception as failure:
            retain(pair[1])
            self.failure = self.failure or failure
            raise
        finally:
            self.n_waiting -= 1

    def _collect(self, update: Callable, x: Any, who: Any, metadata: list) -> Any:
        retain(metadata)
        self._collected += metadata
        return update(x, who=who, metadata=[])

    def _emit_collected(self, emit: Callable, window: tuple, _: Any = None) -> list:
        metadata, self._collected = self._collected, []
        results = emit(window, metadata)
        release(metadata)
        return results

    @property
    def n_passed(self) -> int:
        """At least this many elements have left."""
        queue = getattr(self.node, "queue", getattr(self.node, "work_queue", None))
        return self.n_entered - self.n_waiting - (queue.qsize() if queue else 0)


def guard_upstream(node: Any) -> None:
    """Make every node above this one hold each reference until its element leaves."""
    for above in reachable(node, "upstreams"):
        if not isinstance(above.update, _Guard):
            above.update = _Guard(above)


def failure_below(node: Any) -> Exception | None:
    """Give the first exception that a guarded node, from this one down, has raised."""
    guards = [each.update for each in (*reachable(node, "downstreams"), node)]
    failures = (guard.failure for guard in guards if isinstance(guard, _Guard))
    return next(filter(None, failures), None)


def hidden_failure(node: Any) -> Exception | None:
    """Give an exception that a queue above a node has kept from its producer.

    It has ended the queue's consumer, or lost an element.
    """
    queues = (up for up in reachable(node, "upstreams") if isinstance(up, _QUEUES))
    return next(filter(None, map(failure_below, queues)), None)


async def drain_upstream(node: Any) -> None:
    """Bring down to a node all that the nodes above it hold now."""
    for above in reachable(node, "upstreams"):
        if isinstance(above, _TIMED):
            # One turn of its timer's loop, which emits the window.
            await gen.convert_yielded(next(inspect.unwrap(type(above).cb)(above)))
        elif isinstance(above, core.partition):
            for timer in above._callbacks.values():
                timer.cancel()
            await gen.multi([above._flush(k) for k, v in above._buffer.items() if v])
        elif isinstance(above, core.partition_unique) and above._buffer:
            window, above._buffer = tuple(above._buffer.values()), {}
            above._metadata_buffer.clear()
            await gen.multi(above._emit(window))
        elif isinstance(above, _WAITING) and isinstance(above.update, _Guard):
            await _wait_for(above.update)


async def _wait_for(guard: _Guard) -> None:
    goal, n_looks = guard.n_entered, 0
    # An element is briefly in neither of two nodes, so one look is not enough.
    while n_looks < 2 and failure_below(guard.node) is None:
        n_looks = n_looks + 1 if guard.n_passed >= goal else 0
        await asyncio.sleep(_POLL_SECONDS)
