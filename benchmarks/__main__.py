"""Measure dask_wnn beside its peers, and write tables of the results.

Needs Linux and the "benchmarks" extra. Each suite's docstring gives its method.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path

from . import suites
from .harness.settings import Settings
from .harness.tables import write_table

RESULTS = Path(__file__).with_name("results")
SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"default: {', '.join(SUITES)}")
    add("--data", type=Path, required=True, metavar="DIR", help="the data sets")
    add("--out", type=Path, default=RESULTS, metavar="DIR", help="for tables")
    add("--quick", action="store_true", help="a smoke test; its figures mean nothing")
    add("--slow-peers", action="store_true", help="rerun peers whose errors are stored")
    arguments = parser.parse_intermixed_args()
    if unknown := sorted(set(arguments.suites) - set(SUITES)):
        parser.error(f"no suite named {unknown}; choose from {SUITES}")
    if not arguments.data.is_dir():
        parser.error(f"--data {arguments.data} is not a directory")
    return arguments


def main():
    arguments = parse_arguments()
    # These can halve a peer's matrix product. NumPy reads them when it is imported.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    from .harness.hardware import describe_hardware

    settings = Settings(
        arguments.data, arguments.out, arguments.quick, arguments.slow_peers
    )
    settings.out.mkdir(parents=True, exist_ok=True)
    write_table(settings, "hardware", describe_hardware())
    failed = []
    for name in arguments.suites or SUITES:
        start = time.perf_counter()
        try:
            importlib.import_module(f"{suites.__name__}.{name}").run(settings)
        except Exception:  # One broken suite should not cost the others their run.
            traceback.print_exc()
            failed.append(name)
        print(f"\nSuite {name} took {time.perf_counter() - start:.0f} s.", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
