"""Imports run one way, from the public faces down to the kernels."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "dask_wnn"
# A part may import those on earlier lines only.
LAYERS = [
    ("_kernels", "_parallel"),
    ("_data",),
    ("_model",),
    ("_io",),
    ("_storable", "_training"),
    ("_online", "precompile", "persistence", "model_selection", "plotting"),
    ("_estimators",),
    ("_ensemble", "_stream", "feature_selection"),
    ("export",),
    ("streaming", "__init__"),
]
HEIGHTS = {part: height for height, parts in enumerate(LAYERS) for part in parts}
OWNERS = {
    "numba": "_kernels",
    "llvmlite": "_kernels",
    "streamz": "_stream",
    "matplotlib": "plotting",
    "onnx": "_io",
    "skl2onnx": "_io",
    "dask_ml": None,
}


def imports(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)


IMPORTS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): {*imports(path)}
    for path in sorted(PACKAGE.rglob("*.py"))
}


@pytest.mark.parametrize("part", HEIGHTS)
def test_a_part_imports_only_from_below(part):
    modules = [module for module in IMPORTS if module.split(".")[1] == part]
    assert modules
    for name in set().union(*map(IMPORTS.get, modules)):
        library, *path = name.split(".")
        assert OWNERS.get(library, part) == part, name
        if library == "dask_wnn" and path and path[0] != part:
            assert HEIGHTS[path[0]] < HEIGHTS[part], name


def test_every_module_has_a_layer_and_none_is_in_a_cycle():
    assert {module.split(".")[1] for module in IMPORTS} == set(HEIGHTS)
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(IMPORTS)


def test_importing_the_package_leaves_slow_libraries_alone():
    slow = {"distributed", "dask", "onnx", "streamz", "matplotlib"}
    code = f"import sys, dask_wnn; print(sorted({slow} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"
