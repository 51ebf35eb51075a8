"""Serving a model needs neither Dask nor streamz."""

import subprocess
import sys

import numpy as np
import pandas as pd

from dask_wnn import WNNRegressor, save

SCRIPT = """
import sys
from dask_wnn import load

print(*load(sys.argv[1]).predict([{"x": 1.0, "kind": "b"}]))
print(*{"dask", "distributed", "streamz"} & set(sys.modules))
"""


def test_loading_and_predicting_import_neither_dask_nor_streamz(tmp_path):
    X = pd.DataFrame({"x": np.arange(40.0), "kind": ["a", "b"] * 20})
    model = WNNRegressor((4,), max_iter=2, random_state=0).fit(X, X["x"])
    save(model, path := tmp_path / "model.wnn")
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, path], text=True)
    assert printed.splitlines() == [str(model.predict(X[1:2])[0]), ""]
