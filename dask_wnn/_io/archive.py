"""Files of plain arrays and JSON values. Reading one runs no code from it."""

import json
import math
import os
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

FORMAT = "dask_wnn"
VERSION = 2
MAX_BYTES = 2**32
_MAX_JSON_BYTES = 2**26
_INDEX = "state.json"


def require_known_version(version: Any) -> None:
    """Refuse state from a later release."""
    if version not in range(1, VERSION + 1):
        raise ValueError(
            f"This was stored in format {version}, by a newer dask_wnn; this release "
            f"reads formats up to {VERSION}. Upgrade dask_wnn."
        )


def _refuse(value: Any) -> Any:
    raise TypeError(f"Cannot store a {type(value).__name__}.")


def write(path: Any, state: Any, reduce: Callable[[Any], Any] = _refuse) -> None:
    """Replace the file at ``path`` in one step, or leave it as it was.

    ``reduce`` turns any value that is not plain into one that is.
    """
    arrays: list[np.ndarray] = []

    def pack(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": pack(value.tolist())}
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [*map(pack, value)]
        if isinstance(value, tuple):
            return {"tuple": [*map(pack, value)]}
        if isinstance(value, dict):
            return {"dict": [[pack(key), pack(item)] for key, item in value.items()]}
        return {"object": pack(reduce(value))}

    index = json.dumps({"format": FORMAT, "version": VERSION, "state": pack(state)})
    _require_size(
        len(index), len(index) + sum(a.nbytes + 512 for a in arrays) + 512, path
    )
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; give the name of a file.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no such folder.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb") as file:
            if path.exists():  # A private file stays private, also while it is written.
                partial.chmod(path.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_INDEX), index)
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        npy.write_array(member, array, (1, 0), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _require_size(index_bytes: int, total_bytes: int, path: Any) -> None:
    if index_bytes > _MAX_JSON_BYTES or total_bytes > MAX_BYTES:
        raise ValueError(
            f"{path} is too large: the limits are {MAX_BYTES >> 30} GiB in all, and "
            f"{_MAX_JSON_BYTES >> 20} MiB of JSON."
        )


def read(path: Any, restore: Callable[[Any], Any] = _refuse) -> Any:
    """Read what ``write`` wrote; ``restore`` undoes its ``reduce``."""
    unread: set[str] = set()
    makers: dict[str, Callable] = {
        "objects": lambda items: np.array(items, dtype=object),
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "object": restore,
    }

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(unpack, value)]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "array":
            unread.remove(f"{content}.npy")  # So none is loaded many times over.
            return _read_array(archive, f"{content}.npy")
        return makers[tag](unpack(content))

    with open(path, "rb") as file:
        _require_size(0, os.fstat(file.fileno()).st_size, path)
        try:
            archive = zipfile.ZipFile(file)
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            index_bytes = sizes[_INDEX]
        except (zipfile.BadZipFile, KeyError, RuntimeError, OSError, ValueError):
            raise ValueError(
                f"{path} is not a dask_wnn file, or is truncated."
            ) from None
        _require_size(index_bytes, sum(sizes.values()), path)
        unread.update(sizes)
        try:
            index = json.loads(archive.read(_INDEX))
            if index["format"] != FORMAT:
                raise ValueError("it is not a dask_wnn file")
            require_known_version(index["version"])
            return unpack(index["state"])
        except Exception as error:
            cause = error if type(error) is ValueError else f"it is damaged ({error!r})"
            raise ValueError(f"Cannot read {path}: {cause}") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise ValueError(f"{name} declares more data than it holds")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
        if member.read(1):  # Only reading to the end verifies the checksum.
            raise ValueError(f"{name} holds more data than it declares")
        return array
