"""A Kafka source that commits only what the nodes below it have stored."""

import asyncio
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from math import inf
from time import monotonic
from typing import Any

from streamz import Source, Stream
from tornado import gen
from tornado.ioloop import IOLoop

from .._estimators.validation import check_parameters, instance
from .defaults import LOOKUP_SECONDS, POLL_MESSAGES, POLL_SECONDS
from .loops import is_on_loop
from .nodes import SECONDS, wnn_learn
from .references import OrderedReference
from .results import logger
from .upstream import failure_below, reachable

_RULES = {
    "topic": instance(str, "a topic's name"),
    "settings": instance(Mapping, "a dict of the consumer's settings"),
    "idle": SECONDS,
}


class _Reader:
    """A consumer of all of a topic's partitions. Its calls block.

    One model needs every row, so it joins no group's sharing of partitions, and a
    restart waits for no session to expire. The group only keeps the offsets.
    """

    def __init__(self, topic: str, settings: dict) -> None:
        import confluent_kafka  # An optional dependency.

        self._kafka, self._topic = confluent_kafka, topic
        self._consumer = confluent_kafka.Consumer(settings)
        self._committed: dict[int, int] = {}
        self._partitions: set[int] = set()
        self._next_lookup = -inf
        self._lock = threading.Lock()  # A cancelled read may still be running.

    def commit(self, offsets: dict[int, int]) -> None:
        """Commit these offsets, if the broker can be reached."""
        with self._lock:
            try:
                self._commit(offsets)
            except self._kafka.KafkaException as error:
                logger.warning("A commit failed, and will be tried again: %s", error)

    def read(self) -> list:
        """Give the next messages, if any come soon."""
        with self._lock:
            if monotonic() >= self._next_lookup:
                self._look_up()
            messages = self._consumer.consume(POLL_MESSAGES, POLL_SECONDS)
        for error in filter(None, (message.error() for message in messages)):
            if error.fatal():
                raise self._kafka.KafkaException(error)
            logger.warning("Reading %r: %s", self._topic, error)
        return [message for message in messages if not message.error()]

    def _look_up(self) -> None:
        try:
            topics = self._consumer.list_topics(self._topic, LOOKUP_SECONDS).topics
            if topics[self._topic].error:
                raise self._kafka.KafkaException(topics[self._topic].error)
        except self._kafka.KafkaException as error:
            if not self._partitions:  # Probably a wrong name or address.
                raise ConnectionError(f"Cannot read {self._topic!r}: {error}") from None
            logger.warning("Looking for new partitions of %r: %s", self._topic, error)
        else:
            if new := topics[self._topic].partitions.keys() - self._partitions:
                self._consumer.incremental_assign(
                    [self._kafka.TopicPartition(self._topic, number) for number in new]
                )
                self._partitions |= new
        self._next_lookup = monotonic() + LOOKUP_SECONDS

    def _commit(self, offsets: dict[int, int]) -> None:
        if offsets != self._committed:
            places = [
                self._kafka.TopicPartition(self._topic, *o) for o in offsets.items()
            ]
            for place in self._consumer.commit(offsets=places, asynchronous=False):
                if place.error:
                    raise self._kafka.KafkaException(place.error)
            self._committed = offsets

    def close(self, offsets: dict[int, int]) -> None:
        """Commit these offsets, and disconnect."""
        with self._lock:
            try:
                self._commit(offsets)
            finally:
                self._consumer.close()


@Stream.register_api(staticmethod)
class wnn_from_kafka(Source):
    """Emit the value of each message in a Kafka topic, as bytes.

    It reads no faster than the nodes below it work. It commits a message only once
    every :class:`wnn_learn` below has it in its checkpoint or has set it aside, so
    a crash loses none. When it stops, it flushes those nodes and commits. Messages
    with a null value are skipped. It needs the "kafka" extra.

    Parameters
    ----------
    topic : str
        The topic, all of whose partitions are read.
    settings : dict
        For ``confluent_kafka.Consumer``, with ``bootstrap.servers`` and a
        ``group.id`` of this checkpoint's own. A new group starts at the earliest
        message, unless ``auto.offset.reset`` says otherwise.
    idle : float, optional
        Stop after so many seconds without a message.
    **options
        For ``streamz.Source``, such as ``asynchronous``.

    Examples
    --------
    >>> import json
    >>> from streamz import Stream
    >>> from dask_wnn import WNNClassifier
    >>> from dask_wnn.streaming import SlidingWindowLearner
    >>> settings = {"bootstrap.servers": "localhost:9092", "group.id": "churn"}
    >>> source = Stream.wnn_from_kafka("visits", settings)
    >>> learner = SlidingWindowLearner(WNNClassifier())
    >>> node = source.map(json.loads).wnn_learn(learner, "left", batch_size=50)
    >>> source.start()  # doctest: +SKIP
    >>> source.join()  # doctest: +SKIP
    """

    def __init__(
        self, topic: str, settings: Mapping, idle: float | None = None, **options: Any
    ) -> None:
        self.topic, self.settings, self.idle = topic, settings, idle
        check_parameters(self, _RULES)
        if missing := {"bootstrap.servers", "group.id"} - settings.keys():
            raise ValueError(f"settings lacks {sorted(missing)}.")
        self._end: Future | None = None
        if options.get("asynchronous"):
            # streamz's sources would otherwise move to a loop of their own.
            options.setdefault("loop", IOLoop.current())
        super().__init__(**options)

    def start(self) -> None:
        """Start reading, in the background."""
        if self._end is None or self._end.done():
            self._end = Future()
            self._end.set_running_or_notify_cancel()  # A waiter cannot cancel it.
            super().start()

    def join(self) -> Any:
        """Wait until the source has stopped and committed, and raise any failure.

        Returns
        -------
        None or awaitable
            In an asynchronous stream, await it.
        """
        if self._end is None:
            raise RuntimeError("The source has not been started; call start first.")
        return (
            asyncio.wrap_future(self._end) if is_on_loop(self) else self._end.result()
        )

    async def run(self) -> None:
        """Read until stopped. :meth:`start` calls this."""
        assert self._end is not None
        try:
            await self._read_and_commit()
        except Exception as failure:
            logger.exception("The source of %r has stopped.", self.topic)
            self._end.set_exception(failure)
        else:
            self._end.set_result(None)
        finally:
            self.stopped = True

    async def _read_and_commit(self) -> None:
        settings = {"auto.offset.reset": "earliest", **self.settings}
        reader = _Reader(self.topic, settings | {"enable.auto.commit": False})
        offsets: dict[int, int] = {}
        try:
            await self._read(reader, offsets)
        finally:
            try:
                await self._flush_below()
            finally:
                await asyncio.to_thread(reader.close, dict(offsets))

    async def _flush_below(self) -> None:
        nodes = reachable(self, "downstreams")
        flushes = [node.flush() for node in nodes if isinstance(node, wnn_learn)]
        for failure in await asyncio.gather(*flushes, return_exceptions=True):
            if failure is not None:
                raise failure

    async def _read(self, reader: _Reader, offsets: dict[int, int]) -> None:
        references: deque[OrderedReference] = deque()
        messages: deque = deque()
        silence, next_commit = 0.0, -inf
        while not self.stopped and silence < (self.idle or inf):
            if (now := monotonic()) >= next_commit:
                self._require_no_failure()
                await asyncio.to_thread(reader.commit, dict(offsets))
                next_commit = monotonic() + POLL_SECONDS
            if not messages:
                messages += await asyncio.to_thread(reader.read)
                silence = 0.0 if messages else silence + monotonic() - now
                continue
            message = messages.popleft()
            stored = {message.partition(): message.offset() + 1}
            reference = OrderedReference(references, partial(offsets.update, stored))
            if (value := message.value()) is not None and (
                pending := self.update(value, metadata=[{"ref": reference}])
            ):
                await self._wait(gen.multi(pending))
            reference.release()

    async def _wait(self, pending: asyncio.Future) -> None:
        """Wait for the nodes below. A queue whose consumer has failed never answers."""
        while not (await asyncio.wait([pending], timeout=POLL_SECONDS))[0]:
            self._require_no_failure()
        pending.result()

    def _require_no_failure(self) -> None:
        if failure := failure_below(self):
            raise failure
