"""Files named by a path, with or without "~", or by any URL that fsspec knows."""

import io
import os
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem


def locate(path: str | os.PathLike) -> tuple[Any, str]:
    """Give a path's file system, and its full name there."""
    if "://" in (name := os.fspath(path)):
        return url_to_fs(name)
    return LocalFileSystem(), os.path.abspath(os.path.expanduser(name))


def join(folder: str | os.PathLike, name: str) -> str:
    """Give the path of a file in a folder."""
    return f"{(os.fspath(folder) or '.').rstrip('/')}/{name}"


def exists(path: str | os.PathLike) -> bool:
    """Tell whether a file is there. A store that cannot say raises its error."""
    return stamp(path) is not None


def stamp(path: str | os.PathLike) -> str | None:
    """Give a mark that changes whenever a file does, or None if there is no file."""
    system, name = locate(path)
    try:
        return system.ukey(name)
    except FileNotFoundError:
        return None


def make_parent(path: str | os.PathLike) -> None:
    """Create the folder that a file will be in."""
    system, name = locate(path)
    system.makedirs(name.rpartition("/")[0] or "/", exist_ok=True)


def require_writable(path: str | os.PathLike) -> None:
    """Raise what writing a file there would, and leave none."""
    system, name = locate(path)
    probe = f"{name.rpartition('/')[0]}/.{uuid.uuid4().hex}.partial"
    system.pipe_file(probe, b"")
    system.rm_file(probe)


def replace(path: str | os.PathLike, write: Callable[[IO[bytes]], None]) -> None:
    """Give a file what ``write`` writes, durably and in one step, or leave it be."""
    system, name = locate(path)
    if isinstance(system, LocalFileSystem):
        _replace_on_disk(Path(name).resolve(), write)
    else:  # An object store shows an upload only once it is whole, and cannot seek.
        write(content := io.BytesIO())
        system.pipe_file(name, content.getvalue())


def _replace_on_disk(path: Path, write: Callable[[IO[bytes]], None]) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; give the name of a file.")
    prefix = f".{zlib.crc32(os.fsencode(path.name)):08x}-"
    while not _write_and_rename(path, f"{prefix}{uuid.uuid4().hex}.partial", write):
        pass
    # These are a killed writer's. A live one notices its loss, and writes again.
    for stale in path.parent.glob(f"{prefix}*.partial"):
        with suppress(OSError):
            stale.unlink()
    if os.name == "posix":  # A rename survives a power cut once its folder is synced.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _write_and_rename(
    path: Path, temporary: str, write: Callable[[IO[bytes]], None]
) -> bool:
    """Give False if the temporary file was cleared away before it could be renamed."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no such folder.")
    partial = path.with_name(temporary)
    try:
        with open(partial, "xb") as file:
            with suppress(FileNotFoundError):  # A private file stays private.
                partial.chmod(path.stat().st_mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            partial.replace(path)
            return True
        return False
    finally:
        partial.unlink(missing_ok=True)
