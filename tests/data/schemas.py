from dask_wnn._data.schema import Schema


def infer(X):
    """Decide the columns' kinds from rows in memory, as a fit does."""
    blank = Schema.blank(X)
    return blank.with_profiles(blank.profile(X))
