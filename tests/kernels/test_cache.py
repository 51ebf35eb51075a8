import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba import float64, int64

import dask_wnn
from dask_wnn._kernels import cache

PACKAGE = Path(dask_wnn.__file__).parent


def double(x):
    return 2 * x


def n_loaded():
    """Ask for a kernel of two signatures, as a new process would."""
    compiled = cache.load_or_compile(double, ((int64,), (float64,)), {})
    assert (compiled(2), compiled(0.25)) == (4, 0.5)
    return sum(compiled.stats.cache_hits.values())


def listing(root):
    return {path: path.stat().st_mtime_ns for path in (root, *root.rglob("*"))}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "roots", lambda: [tmp_path])
    return tmp_path


def test_a_warm_cache_is_used_anywhere_without_a_write(root, monkeypatch):
    assert n_loaded() == 0
    moved = root / "elsewhere"
    shutil.copytree(root, moved, copy_function=shutil.copy)
    monkeypatch.setattr(cache, "roots", lambda: [root / "empty", moved])
    before = listing(root)
    assert n_loaded() == 2
    assert listing(root) == before


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "checksum"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9] + bytes(9)],
    ids=["empty", "zeros"],
)
def test_a_damaged_file_is_replaced(root, pattern, damage):
    n_loaded()
    path = next(root.rglob(pattern))
    path.write_bytes(damage(path.read_bytes()))
    assert [n_loaded(), n_loaded()] == [0, 2]


def test_no_room_on_the_disk_is_no_error_and_leaves_nothing(root):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        assert n_loaded() == 0
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not any(path.is_file() for path in root.rglob("*"))
    assert [n_loaded(), n_loaded()] == [0, 2]


def test_no_place_for_a_cache_is_no_error(root, monkeypatch):
    (root / "file").touch()
    monkeypatch.setattr(cache, "roots", lambda: [root / "file" / "cache"])
    assert n_loaded() == 0


def test_code_is_shared_by_equal_sources_and_processors_only(tmp_path):
    """The kernels are imported from a zip, without the rest of the package."""
    sources = tmp_path / "sources" / "dask_wnn"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE / "_kernels", sources / "_kernels", ignore=ignore)
    (sources / "__init__.py").touch()
    script = (
        "from dask_wnn._kernels.preprocessing import shuffle_runs as k; k.compile()"
    )

    def count_folders(name, **variables):
        archive = shutil.make_archive(tmp_path / name, "zip", sources.parent)
        variables |= {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", script]
        subprocess.run(command, env=os.environ | variables, cwd=tmp_path, check=True)
        return len([*tmp_path.glob("cache/*/*/*")])

    assert [count_folders("first"), count_folders("second")] == [1, 1]
    assert count_folders("first", NUMBA_CPU_NAME="generic") == 2
    with open(sources / "_kernels" / "math.py", "a") as step:
        step.write("# Changed.\n")
    assert count_folders("first") == 3


def test_after_the_command_nothing_is_compiled():
    subprocess.run([sys.executable, "-m", "dask_wnn.precompile"], check=True)
    script = """
import numpy as np
from numba.core.event import install_recorder
from dask_wnn import WNNRegressor
X = np.random.default_rng(0).normal(size=(50, 2))
with install_recorder("numba:compile") as recorder:
    WNNRegressor(hidden_layer_sizes=4, max_iter=1).fit(X, X[:, 0]).predict(X)
assert not recorder.buffer
"""
    subprocess.run([sys.executable, "-c", script], check=True)
