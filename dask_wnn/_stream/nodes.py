"""The streamz nodes."""

import asyncio
from collections import deque
from collections.abc import Callable
from math import inf
from typing import Any

from streamz import Stream

from .._estimators.validation import (
    COUNT,
    NONE,
    check_parameters,
    instance,
    number,
    one_of,
)
from .batching import Batcher, Piece, join_pieces
from .learner import SlidingWindowLearner
from .loops import is_on_loop, run_for
from .records import Fields, detach, read_unlabelled
from .upstream import drain_upstream, guard_upstream, hidden_failure
from .worker import Outcome, Rejected, WorkerNode, is_about_data

SECONDS = NONE | number(lambda value: 0 < value < inf, "of seconds above 0")
_LEARNER = instance(SlidingWindowLearner, "a SlidingWindowLearner")
_LEARN_RULES = {"learner": _LEARNER, "batch_size": NONE | COUNT, "timeout": SECONDS}
_PREDICT_RULES = {"learner": _LEARNER, "method": one_of("predict", "predict_proba")}


@Stream.register_api()
class wnn_learn(WorkerNode):
    """Learn from a stream, and emit a :class:`BatchResult` for each batch.

    A bad batch is set aside, and changes nothing. An empty one is ignored. No
    element is acknowledged to its source until it is in the learner's checkpoint
    or has been set aside.

    Parameters
    ----------
    upstream : Stream
        Its elements are (X, y) or (X, y, sample_weight) tuples, DataFrames or
        records, or lists of those.
    learner : SlidingWindowLearner
        What learns.
    target : str or list of str, optional
        The target's column, for DataFrames and records.
    batch_size : int, optional
        Regroup the rows into batches of this size; :meth:`close` learns the rest.
        By default each element is a batch, and a Dask collection always is.
    on_error : callable or "raise", optional
        Called with ``(batch, error)`` for each batch that is set aside, and again
        later if it raises. By default the error is logged, and the batch is kept in
        ``rejected``. "raise" also raises it: from ``emit`` in a plain stream, and
        from :meth:`close` in one that runs on an event loop.
    sample_weight : str, optional
        The weights' column, for DataFrames and records.
    timeout : float, optional
        Seconds after which a batch that is short of ``batch_size`` is learned.
        It puts the stream on an event loop.
    **options
        For ``streamz.Stream``, such as ``stream_name``.

    Attributes
    ----------
    rejected : deque of Rejected
        The latest 100 batches that were set aside and that no ``on_error`` took.
    n_rejected : int
        How many were set aside in all.
    failure : Exception or None
        What stopped the node, if anything has.

    Examples
    --------
    >>> from streamz import Stream
    >>> from dask_wnn import WNNRegressor
    >>> from dask_wnn.streaming import SlidingWindowLearner
    >>> source, learner = Stream(), SlidingWindowLearner(WNNRegressor())
    >>> node = source.wnn_learn(learner, target="y", batch_size=32)
    >>> results = node.sink_to_list()
    >>> for x in range(100):
    ...     source.emit({"x": x, "y": 2.0 * x})
    >>> node.close()
    >>> [result.n_rows for result in results]
    [32, 32, 32, 4]
    """

    def __init__(
        self,
        upstream: Any,
        learner: SlidingWindowLearner,
        target: Any = None,
        batch_size: int | None = None,
        on_error: Callable | str | None = None,
        *,
        sample_weight: Any = None,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        self.learner, self.batch_size, self.timeout = learner, batch_size, timeout
        check_parameters(self, _LEARN_RULES)
        if sample_weight is not None and target is None:
            raise ValueError(
                "sample_weight names a column, so it needs target; without one, send "
                "(X, y, sample_weight) tuples."
            )
        self._batcher = Batcher(Fields(target, sample_weight), batch_size)
        self._timer: asyncio.TimerHandle | None = None
        self._is_closed = False
        options.setdefault("ensure_io_loop", timeout is not None)
        super().__init__(upstream, on_error, **options)
        guard_upstream(self)

    def update(self, x: Any, who: Any = None, metadata: list | None = None) -> list:
        """Take an element. streamz calls this."""
        batches = self._batcher.add(detach(x), self._retain(metadata))
        if self._is_closed:
            batches += self._batcher.flush()
        if self.timeout is not None:
            self._keep_time(self.timeout, any(batch[0].parts for batch in batches))
        return self._run(batches)

    def _keep_time(self, timeout: float, is_new_batch: bool) -> None:
        if self._timer is not None and is_new_batch:
            self._timer.cancel()
            self._timer = None
        if self._timer is None and self._batcher.n_waiting:
            self._timer = self.loop.asyncio_loop.call_later(timeout, self._time_out)

    def _time_out(self) -> None:
        self._timer = None
        self._run(self._batcher.flush())

    def _work(self, pieces: list[Piece]) -> list[Outcome]:
        metadata, first = [m for piece in pieces for m in piece.metadata], pieces[0]
        if not first.parts:
            rejected = first.error and Rejected(first.element, first.error)
            return [Outcome(rejected, metadata)]
        try:
            return [Outcome(self._learn(pieces), metadata)]
        except Exception as error:
            if not is_about_data(error):
                raise
            if len(pieces) == 1:
                return [Outcome(Rejected(first.as_batch(), error), metadata)]
        errors = self._find_bad(pieces)
        good = [piece for i, piece in enumerate(pieces) if i not in errors]
        bad = [Rejected(pieces[i].as_batch(), errors[i]) for i in sorted(errors)]
        result = self._learn(good) if good else None
        return [*(Outcome(rejected, []) for rejected in bad), Outcome(result, metadata)]

    def _learn(self, pieces: list[Piece]) -> Any:
        result = self.learner._update_unsaved(*join_pieces(pieces))
        return result if result.n_rows else None

    def _find_bad(self, pieces: list[Piece]) -> dict[int, Exception]:
        """Halve a batch until each fault is down to one element.

        Large groups are accepted first, so of two elements that clash, the one that
        agrees with most others is kept.
        """
        good: list[int] = []
        errors, groups = {}, deque([[*range(len(pieces))]])
        while groups:
            group = groups.popleft()
            try:
                tried = [pieces[i] for i in sorted(good + group)]
                self.learner._dry_run(*join_pieces(tried))
                good += group
            except Exception as error:
                if not is_about_data(error):
                    raise
                if half := len(group) // 2:
                    groups += group[:half], group[half:]
                else:
                    errors[group[0]] = error
        return errors

    async def _store(self, everything: bool) -> bool:
        learner = self.learner
        if learner._has_unsaved_batches and (everything or learner._is_checkpoint_due):
            await self._offload(learner.write_checkpoint)
        return not learner._has_unsaved_batches

    def flush(self) -> Any:
        """Learn the rows that wait, here and upstream, and write the checkpoint.

        It raises whatever stopped the node or a queue above it, or keeps its work
        from being stored.

        Returns
        -------
        None or awaitable
            In an asynchronous stream, await it.
        """
        return run_for(self, self._flush())

    def close(self) -> Any:
        """Flush, at the end of a stream.

        Any later element is still learned, at once; ``destroy`` disconnects.

        Returns
        -------
        None or awaitable
            In an asynchronous stream, await it.
        """
        return run_for(self, self._flush(closing=True))

    async def _flush(self, closing: bool = False) -> None:
        on_loop = is_on_loop(self)
        try:
            if on_loop:
                await drain_upstream(self)
            self._is_closed |= closing
            self._run(self._batcher.flush())
        finally:
            if on_loop and self._tasks:
                await asyncio.wait(self._tasks)
            async with self._turn:
                await self._acknowledge(everything=True)
        if failure := self.failure or hidden_failure(self):
            raise failure
        if on_loop and self.on_error == "raise" and self.rejected:
            raise self.rejected[0].error


@Stream.register_api()
class wnn_predict(WorkerNode):
    """Emit predictions for each element, from a learner that may be training.

    A bad batch is set aside, as is one that comes before the first training.

    Parameters
    ----------
    upstream : Stream
        Its elements are arrays, DataFrames or records, or lists of those.
    learner : SlidingWindowLearner
        Whose current model predicts.
    method : {"predict", "predict_proba"}, default "predict"
        What to ask of it.
    with_input : bool, default False
        Emit ``(element, predictions)``.
    on_error : callable or "raise", optional
        As for :class:`wnn_learn`. On an event loop, "raise" only logs and keeps.
    **options
        For ``streamz.Stream``, such as ``stream_name``.

    Attributes
    ----------
    rejected : deque of Rejected
        The latest 100 batches that were set aside and that no ``on_error`` took.
    n_rejected : int
        How many were set aside in all.
    failure : Exception or None
        What stopped the node, if anything has.

    Examples
    --------
    >>> from streamz import Stream
    >>> from dask_wnn import WNNClassifier
    >>> from dask_wnn.streaming import SlidingWindowLearner
    >>> learner = SlidingWindowLearner(WNNClassifier(random_state=0), passes=50)
    >>> labelled, unlabelled = Stream(), Stream()
    >>> node = labelled.wnn_learn(learner, target="y")
    >>> answers = unlabelled.wnn_predict(learner).sink_to_list()
    >>> labelled.emit([{"x": 0, "y": "low"}, {"x": 9, "y": "high"}])
    >>> unlabelled.emit([{"x": 8}, {"x": 1}])
    >>> answers[0].tolist()
    ['high', 'low']
    """

    def __init__(
        self,
        upstream: Any,
        learner: SlidingWindowLearner,
        *,
        method: str = "predict",
        with_input: bool = False,
        on_error: Callable | str | None = None,
        **options: Any,
    ) -> None:
        self.learner, self.method, self.with_input = learner, method, with_input
        check_parameters(self, _PREDICT_RULES)
        if not hasattr(learner.estimator, method):
            raise ValueError(f"{type(learner.estimator).__name__} has no {method}.")
        super().__init__(upstream, on_error, **options)

    def update(self, x: Any, who: Any = None, metadata: list | None = None) -> list:
        """Take an element. streamz calls this."""
        return self._run([(detach(x), self._retain(metadata))])

    def _work(self, job: tuple[Any, list]) -> list[Outcome]:
        element, metadata = job
        try:
            X = read_unlabelled(element)
            if X is None:
                return [Outcome(None, metadata)]
            answer = getattr(self.learner, self.method)(X)
        except Exception as error:
            if not is_about_data(error):
                raise
            return [Outcome(Rejected(element, error), metadata)]
        return [Outcome((element, answer) if self.with_input else answer, metadata)]
