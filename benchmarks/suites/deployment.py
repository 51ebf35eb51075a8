"""Time and memory to a first prediction, from a new process on one core.

The model is a default classifier of a synthetic table: 5,000 rows of 16 numbers, three
categories and a date. Each way to serve it reads its file and predicts one row. The
time runs from the start of the interpreter, and is the best of a few runs, so the
files are in the page cache. The kernels are compiled beforehand, as in an image.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from dask_wnn import WNNClassifier, save, to_onnx

from ..harness.processes import isolated
from ..harness.tables import duration, write_table

# Each script defines predict(), which gives one row's probabilities.
SCRIPTS = {
    "model.onnx": """
import numpy as np
from onnxruntime import InferenceSession, SessionOptions
options = SessionOptions()
options.intra_op_num_threads = 1
session = InferenceSession(sys.argv[1], options)
row["time"] = np.datetime64(row["time"], "s").astype(np.int64)
inputs = {name: np.array([value]) for name, value in row.items()}
predict = lambda: session.run(None, inputs)[-1]
""",
    "model.wnn": """
from dask_wnn import load
model = load(sys.argv[1])
predict = lambda: model.predict_proba([row])
""",
}
BEFORE = "import json, sys, time\nrow = json.loads(sys.argv[2])"
AFTER = """
answer, done = predict(), time.monotonic()
import timeit
from benchmarks.harness.memory import peak_megabytes
later = min(timeit.repeat(predict, number=50, repeat=5)) / 50
print(json.dumps([done, peak_megabytes(), later, answer.tolist()]))
"""
WAYS = {"model.onnx": "onnxruntime and NumPy", "model.wnn": "dask_wnn.load"}


def run(settings):
    write_table(settings, "deployment", isolated(measure, settings, cores=1))


def make_table(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 16))).add_prefix("x")
    for size in (4, 30, 300):
        X[f"c{size}"] = np.char.add("v", rng.integers(0, size, n_rows).astype(str))
    X["time"] = pd.date_range("2024-01-01", periods=n_rows, freq="3h")
    score = X["x0"] * X["x1"] + np.sin(2 * X["x2"]) + (X["c4"] == "v0")
    return X, score + (X["time"].dt.hour > 12) + rng.normal(size=n_rows) > 0.5


def start(path, row):
    """Give the seconds to the first answer, the megabytes, and a later call's time."""
    script = BEFORE + SCRIPTS[path.name] + AFTER
    began = time.monotonic()  # One clock for all processes.
    output = subprocess.check_output([sys.executable, "-c", script, path, row])
    done, *rest = json.loads(output)
    return done - began, *rest


def measure(settings):
    X, y = make_table(settings.pick(5000, 300))
    model = WNNClassifier(random_state=0).fit(X, y)
    row = json.dumps(X.iloc[0].to_dict(), default=str)
    expected, rows = model.predict_proba([json.loads(row)]), []
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder, "model.wnn"))
        Path(folder, "model.onnx").write_bytes(to_onnx(model).SerializeToString())
        for name, way in WAYS.items():
            path = Path(folder, name)
            runs = [start(path, row) for _ in range(settings.pick(3, 1))]
            first, megabytes, later, answer = map(min, zip(*runs, strict=True))
            np.testing.assert_allclose(answer, expected, atol=1e-4)
            rows.append(
                {
                    "served with": way,
                    "networks": model.n_members_,
                    "file, kB": path.stat().st_size / 1e3,
                    "first prediction": duration(first),
                    "peak memory, MB": megabytes,
                    "a later row": duration(later),
                }
            )
    return rows
