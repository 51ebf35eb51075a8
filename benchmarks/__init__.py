"""Speed and accuracy of dask_wnn beside its peers; see ``python -m benchmarks -h``."""
