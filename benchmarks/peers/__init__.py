"""The Morlet network of dask_wnn, written in other frameworks."""
