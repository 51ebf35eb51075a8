"""Pass a fit's progress on to scikit-learn's callbacks, and to the progress bar."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from .._training.progress import Listener, PassReport, ProgressBar


class _CallbackListener:
    """Each pass is one subtask of the estimator's "fit" task."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self.estimator = estimator
        self.arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self.context: Any = None

    def start(self, n_passes: int) -> None:
        self.context = self.estimator._init_callback_context(max_subtasks=n_passes)
        self.context.call_on_fit_task_begin(**self.arguments)

    def report(self, report: PassReport) -> bool:
        task = self.context.subcontext("pass").call_on_fit_task_begin(**self.arguments)
        return task.call_on_fit_task_end(
            **self.arguments,
            reconstruction_attributes=lambda: {"_fit": report.snapshot()},
        )

    def end(self) -> None:
        self.context.call_on_fit_task_end(
            **self.arguments, reconstruction_attributes={}
        )


@contextmanager
def listening(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> Iterator[list[Listener]]:
    """Give the listeners of a ``fit`` that is decorated ``with_callbacks``."""
    hooks = _CallbackListener(estimator, X, y, sample_weight)
    # These are where scikit-learn keeps an estimator's and its parent's callbacks.
    is_hooked = bool(
        {"_skl_callbacks", "_parent_callback_ctx"} & vars(estimator).keys()
    )
    listeners: list[Listener] = [hooks] if is_hooked else []
    with ExitStack() as stack:
        if estimator.verbose:
            listeners.append(stack.enter_context(closing(ProgressBar())))
        yield listeners
    if is_hooked:
        hooks.end()
