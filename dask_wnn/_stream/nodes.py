"""The streamz nodes."""

import asyncio
import copy
from collections.abc import Callable
from typing import Any

from streamz import Stream

from .._estimators.validation import COUNT, NONE, check_parameters, instance, one_of
from .batching import Batcher, Piece
from .learner import SlidingWindowLearner
from .records import detach, join_parts, read_unlabelled
from .worker import Outcome, Rejected, WorkerNode

_LEARNER = instance(SlidingWindowLearner, "a SlidingWindowLearner")
_LEARN_RULES = {"learner": _LEARNER, "batch_size": NONE | COUNT}
_PREDICT_RULES = {"learner": _LEARNER, "method": one_of("predict", "predict_proba")}


@Stream.register_api()
class wnn_learn(WorkerNode):
    """Learn from a stream, and emit a :class:`BatchResult` for each batch.

    A bad batch is set aside, and changes nothing. An empty one is ignored.

    Parameters
    ----------
    upstream : Stream
        Its elements are (X, y) pairs, DataFrames or records, or lists of those.
    learner : SlidingWindowLearner
        What learns.
    target : str or list of str, optional
        The target's column, for DataFrames and records.
    batch_size : int, optional
        Regroup the rows into batches of this size; :meth:`close` learns the rest.
        By default each element is a batch, and a Dask collection always is.
    on_error : callable or "raise", optional
        Called with ``(batch, error)`` for each batch that is set aside. By
        default the error is logged, and the batch is kept in ``rejected``.
        "raise" also raises it: from ``emit`` in a plain stream, and from
        :meth:`close` in one that runs on an event loop.
    **options
        For ``streamz.Stream``, such as ``stream_name``.

    Attributes
    ----------
    rejected : deque of Rejected
        The latest 100 batches that were set aside and that no ``on_error`` took.
    n_rejected : int
        How many were set aside in all.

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
        **options: Any,
    ) -> None:
        self.learner, self.batch_size = learner, batch_size
        check_parameters(self, _LEARN_RULES)
        self._batcher = Batcher(target, batch_size)
        self._unsaved: list = []
        self._is_closed = False
        super().__init__(upstream, on_error, **options)

    def update(self, x: Any, who: Any = None, metadata: list | None = None) -> list:
        """Take an element. streamz calls this."""
        batches = self._batcher.add(detach(x), self._retain(metadata))
        return self._run(
            batches + self._batcher.flush() if self._is_closed else batches
        )

    def _work(self, pieces: list[Piece]) -> list[Outcome]:
        metadata = [entry for piece in pieces for entry in piece.metadata]
        parts, first = [part for piece in pieces for part in piece.parts], pieces[0]
        if not parts:
            return [
                Outcome(first.error and Rejected(first.element, first.error), metadata)
            ]
        try:
            result = self.learner.update(*join_parts(parts))
        except Exception as error:
            if len(pieces) == 1:
                return [Outcome(Rejected(first.as_batch(), error), metadata)]
            # One bad element must not cost the others that it was grouped with.
            if self.learner.n_batches_:
                return [outcome for piece in pieces for outcome in self._work([piece])]
            return self._start_without_bad(pieces, error)
        return [Outcome(result if result.n_rows else None, metadata)]

    def _start_without_bad(
        self, pieces: list[Piece], error: Exception
    ) -> list[Outcome]:
        """Learn the good elements together, as the first batch fixes column kinds."""
        errors = [self._try_alone(piece) for piece in pieces]
        if not any(errors):  # The fault shows only in many rows, such as unparsed text.
            errors = [error] * len(pieces)
        judged = list(zip(pieces, errors, strict=True))
        good = [piece._replace(metadata=[]) for piece, fault in judged if not fault]
        return [
            *(
                Outcome(Rejected(p.as_batch(), fault), [])
                for p, fault in judged
                if fault
            ),
            *(self._work(good) if good else ()),
            Outcome(None, [entry for piece in pieces for entry in piece.metadata]),
        ]

    def _try_alone(self, piece: Piece) -> Exception | None:
        twin = copy.copy(self.learner)
        twin.checkpoint = None
        try:
            twin.update(*join_parts(piece.parts))
        except Exception as error:
            return error
        return None

    def _release(self, metadata: list) -> None:
        # A source that commits on release must not get ahead of the checkpoint.
        self._unsaved += metadata
        if self._unsaved and not self.learner._has_unsaved_batches:
            saved, self._unsaved = self._unsaved, []
            super()._release(saved)

    def close(self) -> Any:
        """Learn the rows that wait, here and in buffers, and write the checkpoint.

        Any later element is still learned, at once; ``destroy`` disconnects.

        Returns
        -------
        None or awaitable
            In an asynchronous stream, await it.
        """
        if self._is_on_loop():
            return asyncio.ensure_future(self._close_on_loop())
        if self.loop and self.loop.asyncio_loop.is_running():
            loop = self.loop.asyncio_loop
            return asyncio.run_coroutine_threadsafe(
                self._close_on_loop(), loop
            ).result()
        self._is_closed = True
        self._run(self._batcher.flush())
        self.learner.write_checkpoint()
        self._release([])
        return None

    async def _close_on_loop(self) -> None:
        await self._catch_up()
        self._is_closed = True
        await asyncio.gather(*self._run(self._batcher.flush()))
        async with self._turn:
            await asyncio.to_thread(self.learner.write_checkpoint)
            self._release([])
        if self.on_error == "raise" and self.rejected:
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
        Emit ``(element, predictions)``, to match labels that arrive later.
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
            return [Outcome(Rejected(element, error), metadata)]
        return [Outcome((element, answer) if self.with_input else answer, metadata)]
