"""Run pure tasks on local threads or through Dask."""
