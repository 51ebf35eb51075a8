"""How kernels are declared and compiled."""

import threading
from collections.abc import Callable
from typing import Any

import numba
from numba import types

from .cache import load_or_compile

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

# Steps are called by kernels only, so they need no way in from Python. They
# allocate nothing, and counting references to their arrays would cost them a tenth.
_STEP_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
step: Callable = numba.njit(forceinline=False, **_STEP_OPTIONS)  # Else it is inherited.
inlined: Callable = numba.njit(forceinline=True, **_STEP_OPTIONS)


def reads(dtype: Any, ndim: int = 1, layout: Any = "C") -> types.Array:
    """Type an array that a kernel only reads; writable ones match it too."""
    return types.Array(dtype, ndim, layout, readonly=True)


def writes(dtype: Any, ndim: int = 1) -> types.Array:
    """Type a C-ordered array that a kernel changes."""
    return types.Array(dtype, ndim, "C")


class Kernel:
    """A function that is compiled, or loaded from disk, at its first call."""

    def __init__(self, function: Callable, signatures: tuple) -> None:
        self.__doc__ = function.__doc__
        self.function = function
        self._signatures = signatures
        self._compiled: Callable | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.compile())(*arguments)

    def compile(self) -> Callable:
        with self._lock:
            if self._compiled is None:
                options = _OPTIONS | {"nogil": True}
                self._compiled = load_or_compile(
                    self.function, self._signatures, options
                )
        return self._compiled


def kernel(*signatures: tuple) -> Callable[[Callable], Kernel]:
    """Make an entry point that accepts exactly these argument types."""
    return lambda function: Kernel(function, signatures)
