"""Build with ``sphinx-build -W docs docs/_build``. It needs no network."""

from importlib.metadata import version as installed_version

project = "dask_wnn"
version = release = installed_version("dask_wnn")

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.viewcode"]
exclude_patterns = ["_build"]

myst_heading_anchors = 3
autodoc_typehints = "none"  # The docstrings give the types, in users' terms.
autodoc_member_order = "bysource"
numpydoc_show_class_members = False  # autodoc documents the methods in full.

html_show_copyright = False
html_theme_options = {
    "description": "Wavelet neural networks on Dask and streamz",
    "page_width": "1200px",
    "body_max_width": "none",
}
