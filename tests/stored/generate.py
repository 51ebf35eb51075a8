"""Write the stored models, and what they predict, for tests/test_persistence.py.

Run it once for each new version of the format, and keep the older files.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from dask_wnn import WNNClassifier, WNNRegressor, save
from dask_wnn._archive import VERSION

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"flow": rng.normal(size=300).round(2), "site": rng.choice(["a", "é"], 300)}
)
y = X["flow"] + (X["site"] == "a")
X.loc[::9, "flow"] = np.nan
rows = {"flow": [0.5, -1.0, None, 40.0], "site": ["a", "é", None, "new"]}

options = {"hidden_layer_sizes": (4,), "n_ramps": 2, "max_iter": 30, "random_state": 0}
classifier = WNNClassifier(**options).fit(X, pd.qcut(y, 3, ["low", "mid", "high"]))
regressor = WNNRegressor(**options).fit(X, y)

stem = Path(__file__).with_name(f"format-{VERSION}")
save(classifier, stem.with_suffix(".wnn"))
stem.with_suffix(".pickle").write_bytes(pickle.dumps(regressor))
expected = {
    "rows": rows,
    "classes": classifier.classes_.tolist(),
    "probabilities": classifier.predict_proba(pd.DataFrame(rows)).tolist(),
    "quantities": regressor.predict(pd.DataFrame(rows)).tolist(),
}
stem.with_suffix(".json").write_text(json.dumps(expected) + "\n")
