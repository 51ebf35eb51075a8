"""Check that a cluster runs the same version of this package as its client."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

_PACKAGE = "dask_wnn"
_checked: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()


def require_same_version(client: Any, workers: Iterable[str]) -> None:
    """Refuse a scheduler or a worker that differs. Each is asked once."""
    members = {"scheduler", *workers}
    if members <= _checked.get(client, set()):
        return

    def find_version() -> str | None:
        """Run remotely. A local function is sent whole, so it needs no package."""
        try:
            return getattr(import_module(_PACKAGE), "__version__", "0.1.0")
        except ImportError:
            return None

    wanted, found = find_version(), client.run(find_version, on_error="ignore")
    versions = {"scheduler": client.run_on_scheduler(find_version)}
    versions |= {f"worker {address}": version for address, version in found.items()}
    for name, version in versions.items():
        if version != wanted:
            has = (
                f"has {_PACKAGE} {version}" if version else f"cannot import {_PACKAGE}"
            )
            raise RuntimeError(
                f"The Dask {name} {has}, and this process has version {wanted}. "
                "Install the same version on the scheduler and on every worker."
            )
    _checked[client] = members
