"""Make the nodes above a learner keep their references, and give up what they hold.

Left alone, ``flatten`` puts a reference on its last item only, ``rate_limit`` holds
none, ``map_async`` takes one too late, and a ``filter`` releases one ahead of its
turn. Each would let a source commit rows that are in no checkpoint. streamz has no
call that empties a window, so this is also the one module that knows its innards.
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
        self.has_failed = False
        if type(node) is core.flatten:
            self.update = self._flatten
        if isinstance(node, core.map_async):
            node.func = partial(self._map, node.func)

    def __call__(self, x: Any, who: Any = None, metadata: list | None = None) -> Any:
        metadata = [*map(self._hold, metadata or ())]
        self.n_entered += 1
        try:
            result = self.update(x, who=who, metadata=metadata)
        except Exception:  # The element stays held, and so do all that follow it.
            self.has_failed = True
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

    async def _map(self, function: Callable, *arguments: Any, **options: Any) -> Any:
        self.n_waiting += 1
        try:
            return await function(*arguments, **options)
        finally:
            self.n_waiting -= 1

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
        elif isinstance(above, _WAITING) and isinstance(above.update, _Guard):
            await _wait_for(above.update)


async def _wait_for(guard: _Guard) -> None:
    goal, n_looks = guard.n_entered, 0
    below = [node.update for node in reachable(guard.node, "downstreams")]
    guards = [update for update in below if isinstance(update, _Guard)]
    # An element is briefly in neither of two nodes, so one look is not enough.
    # An exception below a queue ends its consumer, and then nothing more comes.
    while n_looks < 2 and not any(other.has_failed for other in guards):
        n_looks = n_looks + 1 if guard.n_passed >= goal else 0
        await asyncio.sleep(_POLL_SECONDS)
