"""The network: arrays in, arrays out. Only this package imports numba."""
