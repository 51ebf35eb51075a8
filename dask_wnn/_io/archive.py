"""Files of plain arrays and JSON values. Reading one runs no code from it."""

import io
import json
import math
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from . import files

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
    files.replace(path, writer(path, state, reduce))


def writer(
    path: Any, state: Any, reduce: Callable[[Any], Any] = _refuse
) -> Callable[[IO[bytes]], None]:
    """Check that a state can be stored, and give the function that writes it."""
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

    def write_to(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_INDEX), index)
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, (1, 0), allow_pickle=False)

    return write_to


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

    system, name = files.locate(path)
    _require_size(0, system.size(name) or 0, path)
    # Read at once, a failure of the store cannot pass for damage to the file.
    with io.BytesIO(system.cat_file(name)) as file:
        try:
            archive = zipfile.ZipFile(file)
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            index_bytes = sizes[_INDEX]
        except zipfile.BadZipFile, KeyError, RuntimeError, OSError, ValueError:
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
