"""Fill the cache of compiled kernels, with ``python -m dask_wnn.precompile``.

Run it while an image is built, and no process that starts from the image compiles
anything, even if it may not write there. The cache lies in ``NUMBA_CACHE_DIR`` if that
is set, and otherwise inside the package or, failing that, in the user's cache folder.

Code is compiled for this kind of CPU, and another kind compiles its own. For one cache
that serves every x86 CPU with AVX2, set ``NUMBA_CPU_NAME=x86-64-v3`` and an empty
``NUMBA_CPU_FEATURES``, both now and when the image runs.
"""

import sys
from importlib import import_module
from pkgutil import iter_modules

from . import _kernels
from ._kernels.cache import find, roots
from ._kernels.compile import Kernel


def _list_kernels() -> list[Kernel]:
    names = (module.name for module in iter_modules(_kernels.__path__))
    modules = (import_module(f"{_kernels.__name__}.{name}") for name in names)
    values = (value for module in modules for value in vars(module).values())
    return [*dict.fromkeys(value for value in values if isinstance(value, Kernel))]


def _main() -> None:
    places = set()
    for kernel in _list_kernels():
        kernel.compile()
        if (folder := find(kernel.function)) is None:
            sys.exit(
                f"Cannot write to {' or '.join(map(str, roots()))}; set "
                "NUMBA_CACHE_DIR to a writable folder with room to spare."
            )
        places.add(str(folder.parent))
    print(f"The compiled kernels are in {' and '.join(sorted(places))}")


if __name__ == "__main__":
    _main()
