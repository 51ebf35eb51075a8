"""How kernels are compiled and cached."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

# Steps are called by kernels only, so they need no way in from Python.
_STEP_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
step: Callable = numba.njit(**_STEP_OPTIONS)
inlined: Callable = numba.njit(forceinline=True, **_STEP_OPTIONS)


def reads(dtype: Any, ndim: int = 1, layout: Any = "C") -> types.Array:
    """Type an array that a kernel only reads; writable ones match it too."""
    return types.Array(dtype, ndim, layout, readonly=True)


def writes(dtype: Any, ndim: int = 1) -> types.Array:
    """Type a C-ordered array that a kernel changes."""
    return types.Array(dtype, ndim, "C")


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(p.read_bytes() for p in sources)).hexdigest()[:12]


class Kernel:
    """A function that is compiled, or loaded from disk, at its first call.

    All signatures are compiled together and in order, because numba's cache
    index has no lock and numbers its files by arrival.
    """

    def __init__(self, function: Callable, signatures: tuple) -> None:
        self.__doc__ = function.__doc__
        self._function = function
        self._signatures = list(signatures)
        self._compiled: Callable | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self._compile())(*arguments)

    def _compile(self) -> Callable:
        with self._lock:
            if self._compiled is None:
                # numba notices edits to the kernel's own file only. The cache
                # file's name makes it notice edits to the steps as well.
                self._function.__qualname__ += "_" + _source_digest()
                try:
                    self._compiled = self._jit(cache=True)
                except RuntimeError:  # No cache directory is writable.
                    self._compiled = self._jit(cache=False)
        return self._compiled

    def _jit(self, cache: bool) -> Callable:
        jit = numba.njit(self._signatures, nogil=True, cache=cache, **_OPTIONS)
        return jit(self._function)


def kernel(*signatures: tuple) -> Callable[[Callable], Kernel]:
    """Make an entry point that accepts exactly these argument types."""
    return lambda function: Kernel(function, signatures)
