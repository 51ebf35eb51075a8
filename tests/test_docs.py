"""Run the ```python blocks of each page, top to bottom in one namespace."""

import re
from pathlib import Path

import matplotlib
import pytest

import dask_wnn
from dask_wnn import plotting

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```python *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
matplotlib.use("Agg")


def blocks(page):
    """Yield each block, padded so that a traceback gives its line in the page."""
    text = page.read_text("utf-8")
    for match in BLOCK.finditer(text):
        code = re.sub(f"(?m)^{match[1]}", "", match[2])
        yield "\n" * text.count("\n", 0, match.start(2)) + code


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.name
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), namespace)


def test_a_block_keeps_its_lines_and_fragments_are_skipped(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```py\nno\n```\n- item\n  ```python\n  if a:\n    b\n  ```\n")
    assert list(blocks(page)) == ["\n" * 5 + "if a:\n  b\n"]


def test_the_reference_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*dask_wnn.__all__, *plotting.__all__} <= words
