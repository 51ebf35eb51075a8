"""streamz's reference counters, whose release acknowledges an element to its source."""

from collections import deque
from collections.abc import Callable, Iterable


def retain(metadata: Iterable[dict]) -> None:
    """Keep the elements that metadata describes from being acknowledged."""
    for entry in metadata:
        if "ref" in entry:
            entry["ref"].retain()


def release(metadata: Iterable[dict]) -> None:
    """Undo one ``retain``."""
    for entry in metadata:
        if "ref" in entry:
            entry["ref"].release()


class OrderedReference:
    """A counter that calls back once it and all those before it are released.

    A Kafka commit covers every earlier offset. So an element that a filter drops
    must wait for those that are still on their way to a checkpoint. The counter
    joins the end of ``queue``, and starts out held once, by its maker.
    """

    __slots__ = ("_callback", "_queue", "count")

    def __init__(self, queue: deque[OrderedReference], callback: Callable) -> None:
        self.count, self._queue, self._callback = 1, queue, callback
        queue.append(self)

    def retain(self, n: int = 1) -> None:
        self.count += n

    def release(self, n: int = 1) -> None:
        self.count -= n
        while self._queue and self._queue[0].count <= 0:
            self._queue.popleft()._callback()
