"""Run coroutines from streams that have an event loop, and from those that do not."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


def is_on_loop(node: Any) -> bool:
    """Tell whether this thread is running a node's event loop."""
    if node.loop is not None:
        with suppress(RuntimeError):
            return asyncio.get_running_loop() is node.loop.asyncio_loop
    return False


def run_now(coroutine: Coroutine) -> Any:
    """Give the result of a coroutine that never has to wait."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("This stream needs a running event loop.")


def run_for(node: Any, coroutine: Coroutine) -> Any:
    """Give a task if called on the node's loop, and else the coroutine's result."""
    if is_on_loop(node):
        return asyncio.ensure_future(coroutine)
    if node.loop is None or not node.loop.asyncio_loop.is_running():
        return run_now(coroutine)
    return asyncio.run_coroutine_threadsafe(coroutine, node.loop.asyncio_loop).result()
