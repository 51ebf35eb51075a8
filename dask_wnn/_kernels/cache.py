"""Keep compiled kernels on disk.

numba reads and writes the files, and this module says where. Each kernel has a
folder named for all that its machine code depends on, and never for a path or a
time. A folder is filled under another name, sealed with a checksum and renamed, so
readers need no lock and no right to write, and damage is seen before code is run.
"""

import hashlib
import os
import shutil
import sys
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding

from .simd import CPU_FEATURES

_CONFIG: Any = numba.config
_CHECKSUM = "checksum"
_NUMBA_LOCATORS = "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator"
_config_lock = threading.Lock()


def _digest(entries: Iterable[Any], *facts: Any) -> str:
    contents = sorted((entry.name, entry.read_bytes()) for entry in entries)
    digest = hashlib.sha256(repr(facts).encode())
    for name, content in contents:
        digest.update(name.encode() + content)
    return digest.hexdigest()[:20]


# Taken on import: an upgrade may replace the files under a running process.
_KEY = _digest(
    (entry for entry in files(__package__).iterdir() if entry.is_file()),
    binding.get_process_triple(),
    CPU_FEATURES,
    _CONFIG.CPU_NAME or binding.get_host_cpu_name(),
    sys.implementation.cache_tag,
    np.__version__,
    numba.__version__,
    llvmlite.__version__,
)


class Locator:
    """Tell numba's cache the folder that was chosen for a kernel."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def from_function(cls, function: Callable, source: str) -> Locator | None:
        return getattr(function, "dask_wnn_locator", None)

    def ensure_cache_path(self) -> None:
        """Do nothing, since the folder is made before it is chosen."""

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> str:
        return _KEY

    def get_disambiguator(self) -> str:
        return "0"


def roots() -> list[Path]:
    """List the places for a cache, the preferred one first."""
    if _CONFIG.CACHE_DIR:
        return [Path(_CONFIG.CACHE_DIR, "dask_wnn")]
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    places = Path(__file__).with_name("__pycache__"), user / "dask_wnn"
    return [place for place in places if place.is_absolute()]


def _checksum(folder: Path) -> bytes:
    return _digest(p for p in folder.iterdir() if p.name != _CHECKSUM).encode()


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _folders(function: Callable) -> list[Path]:
    module = function.__module__.rpartition(".")[2]
    return [root / _KEY / f"{module}.{function.__name__}" for root in roots()]


def find(function: Callable) -> Path | None:
    """Give the folder that holds a kernel's code, if there is a sound one."""
    return next(filter(_is_intact, _folders(function)), None)


def _compile(
    function: Callable, signatures: tuple, options: dict, folder: Path | None
) -> Callable:
    """Compile, or load what ``folder`` holds. Failing to write there is no error."""
    function.dask_wnn_locator = folder and Locator(folder)  # type: ignore[attr-defined]
    # numba takes its locators from a global setting, as a function is decorated.
    with _config_lock:
        usual = _CONFIG.CACHE_LOCATOR_CLASSES
        _CONFIG.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator,{usual or _NUMBA_LOCATORS}"
        try:
            dispatcher = numba.njit(cache=folder is not None, **options)(function)
        finally:
            _CONFIG.CACHE_LOCATOR_CLASSES = usual
    for signature in signatures:
        try:
            dispatcher.compile(signature)
        except OSError:
            if folder is not None:  # What is left there must not be sealed.
                shutil.rmtree(folder, ignore_errors=True)
            if signature not in dispatcher.signatures:
                return _compile(function, signatures, options, None)
    dispatcher.disable_compile()
    return dispatcher


def load_or_compile(function: Callable, signatures: tuple, options: dict) -> Callable:
    """Give a kernel's machine code, and leave it on disk if there is room."""
    if found := find(function):
        return _compile(function, signatures, options, found)
    for folder in _folders(function):
        draft = folder.with_name(f"{folder.name}.{uuid.uuid4().hex[:8]}")
        try:
            draft.mkdir(parents=True)
        except OSError:
            continue
        try:
            dispatcher = _compile(function, signatures, options, draft)
            with suppress(OSError):  # The disk is full, or another process was first.
                (draft / _CHECKSUM).write_bytes(_checksum(draft))
                if not _is_intact(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    draft.rename(folder)
            return dispatcher
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return _compile(function, signatures, options, None)
