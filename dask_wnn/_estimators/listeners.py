"""Pass a fit's progress on to scikit-learn's callbacks, and to the progress bar."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

from .._training.progress import Listener, PassReport, ProgressBar


class _CallbackListener:
    """Each pass is one subtask of the estimator's "fit" task."""

    def __init__(self, estimator: Any, X: Any, y: Any, metadata: dict) -> None:
        begin = end = metadata
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(estimator, "fit", **metadata)["callback"]
            begin, end = routed["on_fit_task_begin"], routed["on_fit_task_end"]
        shared = {"estimator": estimator, "X": X, "y": y}
        self.at_begin = shared | {"metadata": begin}
        self.at_end = shared | {"metadata": end}
        self.estimator = estimator
        self.context: Any = None

    def start(self, n_passes: int) -> None:
        self.context = self.estimator._init_callback_context(max_subtasks=n_passes)
        self.context.call_on_fit_task_begin(**self.at_begin)

    def report(self, report: PassReport) -> bool:
        task = self.context.subcontext("pass").call_on_fit_task_begin(**self.at_begin)
        return task.call_on_fit_task_end(
            **self.at_end,
            reconstruction_attributes=lambda: {"_fit": report.snapshot()},
        )

    def end(self) -> None:
        self.context.call_on_fit_task_end(**self.at_end, reconstruction_attributes={})


@contextmanager
def listening(
    estimator: Any, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any
) -> Iterator[list[Listener]]:
    """Give the listeners of a ``fit`` that is decorated ``with_callbacks``."""
    given = {"sample_weight": sample_weight, "X_val": X_val, "y_val": y_val}
    metadata = {name: value for name, value in given.items() if value is not None}
    # These are where scikit-learn keeps an estimator's and its parent's callbacks.
    is_hooked = {"_skl_callbacks", "_parent_callback_ctx"} & vars(estimator).keys()
    hooks = _CallbackListener(estimator, X, y, metadata) if is_hooked else None
    listeners: list[Listener] = [hooks] if hooks else []
    with ExitStack() as stack:
        if estimator.verbose:
            listeners.append(stack.enter_context(closing(ProgressBar())))
        yield listeners
    if hooks:
        hooks.end()
