"""One versioned state for pickling and for files, tied to no class's innards."""

import inspect
from typing import Any

from ._io.archive import VERSION, require_known_version
from ._io.migrations import upgrade

CLASSES: dict[str, type[Storable]] = {}
# What scikit-learn's callbacks note here belongs to the fit that is running.
_RUNNING = "_callback_fit_ctx", "_skl_callbacks_to_teardown"
_UNSTORED = "_fit", *_RUNNING


def blank(name: str) -> Storable:
    """Make an empty object. Stored pickles call this, so it must never move."""
    if name not in CLASSES:
        raise ValueError(f"This release of dask_wnn has no {name!r}; upgrade it.")
    return object.__new__(CLASSES[name])


class Storable:
    """An object made of its parameters and of what it has learned, in ``_fit``."""

    _fit: Any = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("dask_wnn."):
            CLASSES[cls.__name__] = cls

    def _pack_fit(self) -> Any:
        """Give ``_fit`` as plain arrays and JSON values."""
        raise NotImplementedError

    def _unpack_fit(self, state: Any) -> Any:
        """Give the ``_fit`` that ``_pack_fit`` described."""
        raise NotImplementedError

    def __getstate__(self) -> dict:
        parameters = {k: v for k, v in vars(self).items() if k not in _UNSTORED}
        fit = None if self._fit is None else self._pack_fit()
        return {"version": VERSION, "parameters": parameters, "fit": fit}

    def __setstate__(self, state: dict) -> None:
        require_known_version(state["version"])
        state = upgrade(state)
        # A parameter that was added after the state was stored takes its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty and not hasattr(
                type(self), name
            ):
                vars(self)[name] = parameter.default
        vars(self).update(state["parameters"])
        if state["fit"] is not None:
            self._fit = self._unpack_fit(state["fit"])

    def __reduce_ex__(self, protocol: Any) -> tuple:
        name = type(self).__name__
        if CLASSES.get(name) is type(self):
            return blank, (name,), self.__getstate__()
        return object.__new__, (type(self),), self.__getstate__()

    def __copy__(self) -> Any:
        # What was learned is immutable, so copies can share it.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        for name in _RUNNING:
            vars(twin).pop(name, None)
        return twin
