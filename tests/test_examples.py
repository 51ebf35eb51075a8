import gzip
import importlib
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

EXAMPLES = Path(__file__).parents[1] / "examples"
matplotlib.use("Agg")


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


@pytest.fixture
def run(example, monkeypatch, tmp_path):
    """Run an example at a small size, and give its tables by name."""

    def run(name, *arguments):
        out = tmp_path / "out"
        argv = [name, "--quick", "--out", out, *arguments]
        monkeypatch.setattr(sys, "argv", list(map(str, argv)))
        example(name).main()
        (figure,) = out.glob("*.png")
        assert figure.read_bytes().startswith(b"\x89PNG")
        return {path.stem: read_markdown(path) for path in out.glob("*.md")}

    return run


def read_markdown(path):
    header, _, *rows = (
        line[2:-2].split(" | ") for line in path.read_text("utf-8").splitlines()
    )
    return pd.DataFrame(rows, columns=header)


def table(n_rows=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=n_rows).strftime("%Y-%m-%d"),
            "city": rng.choice(["Zürich", "Lyon, FR"], n_rows),
            "amount": (rng.random(n_rows) * 3000).round(2),
            "paid": rng.random(n_rows) < 0.5,
            "target": np.arange(n_rows) % 2,
        }
    )


def test_the_quick_start_works_alone(tmp_path):
    shutil.copy(EXAMPLES / "quickstart.py", tmp_path)
    command = [sys.executable, "quickstart.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    scores = [
        float(line.partition("accuracy")[2].split()[0])
        for line in done.stdout.splitlines()
        if "accuracy" in line
    ]
    assert len(scores) == 2 and min(scores) > 0.7
    assert all(f" {kind} " in done.stdout for kind in ("date", "text", "category"))


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("target", "model"), [("city", "WNNClassifier"), ("amount", "WNNRegressor")]
)
def test_the_quick_start_takes_a_mixed_table(example, tmp_path, capsys, target, model):
    frame = table().astype({"paid": "boolean", "day": "datetime64[s]"})
    frame.loc[:3, ["paid", "day"]] = None
    frame.assign(note=["a", None, "b"] * 20).to_parquet(tmp_path / "t.parquet")
    quickstart = example("quickstart")
    frame = quickstart.read_frame(tmp_path / "t.parquet", target, None)
    quickstart.compare(frame, target, None)
    printed = capsys.readouterr().out
    assert model in printed and "scikit-learn MLP" in printed and "nan" not in printed


SAVED = {
    "windows": lambda frame: (
        "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n")
    ),
    "spaces": lambda frame: frame.to_csv(index=False).replace(",T", ", T"),
    "row numbers": lambda frame: frame.to_csv(),
    "empty rows": lambda frame: frame.to_csv(index=False) + "\n,,,,\n",
    "trailing commas": lambda frame: frame.to_csv(index=False).replace("\n", ",\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_csv_files_read_alike_however_saved(example, tmp_path, way):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(SAVED[way](table()).encode()))
    frame = example("quickstart").read_csv(path, "target", "utf-8-sig")
    assert frame.to_dict("list") == table().to_dict("list")
    assert frame["target"].dtype.kind == "i"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target", "Target", "no column 'target', only .*'Target'"),
        ("day,", "Sales, 2024\nday,", "names on its first line"),
        (",target", ";target", "commas between values"),
        ("day,", "", "more values than names"),
        ("target\n", "target\n,,EUR,,class\n", "row 1 under the header"),
        ("2024-01-03", "2024-01-03,1", "Expected 5 fields in line 4"),
        (",0\n", ",\n", "row 1 under the header .* has no 'target'"),
        ("ü", "\udcfc", "--encoding"),
    ],
)
def test_unclear_csv_files_are_refused_with_the_cause(
    example, tmp_path, old, new, message
):
    path, quickstart = tmp_path / "t.csv", example("quickstart")
    text = table().to_csv(index=False).replace(old, new, 1)
    path.write_text(text, "utf-8", "surrogateescape")
    with pytest.raises(SystemExit, match=message):
        quickstart.run(lambda: quickstart.read_csv(path, "target", "utf-8-sig"))


def test_npz_files_may_hold_images_as_keras_stores_them(example, tmp_path):
    X, y = np.arange(28).reshape(7, 2, 2), np.arange(7)
    np.savez(
        tmp_path / "k.npz", x_test=X[6:], y_test=y[6:], x_train=X[:6], y_train=y[:6]
    )
    features, targets = example("common").read_npz(tmp_path / "k.npz")
    assert_array_equal(features, X.reshape(7, 4))
    assert_array_equal(targets, y)
    np.savez(tmp_path / "k.npz", X)
    with pytest.raises(ValueError, match="arr_0"):
        example("common").read_npz(tmp_path / "k.npz")


def test_reports_keep_names_as_text(example, tmp_path):
    options = SimpleNamespace(path=Path("$a^$_b.csv"), out=tmp_path)
    report = example("common").Report(options, None)
    report.table("t", [{"target": "<b>|\n*x*", "error": 0.12345}])
    last = (tmp_path / "t.md").read_text("utf-8").splitlines()[-1]
    assert last == r"| \$a^\$\_b | \<b\>\| \*x\* | 0.123 |"
    with report.figure("f"):  # As mathematics, the title could not be drawn.
        pass


def test_gene_expression(run):
    tables = run("gene_expression")
    assert tables.keys() == {"genes-static", "genes-streaming"}
    static = tables["genes-static"]
    assert set(static["data"]) == {"synthetic"}
    assert static.query("settings == 'default'")["AUC"].astype(float).min() > 0.6


def test_gene_expression_asks_openml_for_the_given_id(run, example, monkeypatch):
    module = example("gene_expression")
    X, y = module.synthetic(60, 120)
    X = X.add_prefix("g").assign(ID_REF="not a gene")
    monkeypatch.setattr(
        module, "fetch_openml", lambda data_id, **_: {1138: (X, y)}[data_id]
    )
    tables = run("gene_expression", "--openml", 1138)
    assert set(tables["genes-static"]["data"]) == {"OpenML 1138"}


def test_gas_sensors(run):
    tables = run("gas_sensors", "--only", "errors")
    errors = tables["gas"].set_index(["target", "settings", "wavelet"])["chronological"]
    for target in "CO", "Ethylene", "CO and Ethylene":
        baseline = float(errors[target, "mean predictor", "–"])
        assert float(errors[target, "default", "morlet"]) < baseline / 3


def test_a_speed_up_is_one_replicas_time_over_that_of_several(example, monkeypatch):
    module = example("gas_sensors")
    clock = iter([0.0, 6.0, 10.0, 12.0])
    monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=clock.__next__))
    monkeypatch.setattr(module, "joblib", SimpleNamespace(cpu_count=lambda: 2))
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    local |= {"dashboard_address": None}
    monkeypatch.setattr(module, "local_cluster", lambda n: Client(n_workers=n, **local))
    frame = dd.from_pandas(table()[["amount", "target"]], npartitions=4)
    rows = list(module.speed_up(frame, "amount", 0, 1))
    assert [(row["seconds"], row["speed-up"]) for row in rows] == [(6, 1), (2, 3)]


def test_raw_gas_files_are_read_whole_across_blocks(example, tmp_path):
    module, path = example("gas_sensors"), tmp_path / "ethylene_methane.txt"
    module.write_synthetic(path, 200)
    expected = np.loadtxt(path, skiprows=1)[:, 1:]
    text = path.read_text().replace("CO", "Methane").replace("\n", " \r\n")
    path.write_bytes(text.encode())
    frame, gases = module.read_raw(path, "utf-8-sig", blocksize=4000)
    assert gases == ["Methane", "Ethylene"] and frame.npartitions > 3
    assert_allclose(frame.compute(), expected)

    path.write_bytes(text.encode()[:-40])
    with pytest.raises(ValueError, match=r"time 1\.99 does not hold exactly 19"):
        module.read_raw(path, "utf-8-sig")[0].compute()


def test_mnist_ensemble(run):
    errors = run("mnist_ensemble")["ensemble"]
    assert len(errors) == 2 * (1 + 2 * 2)
    assert set(errors.query("selection == 'none'")["kept"]) == {"2"}
    wavelets = errors.query("members == 'wavelet' and sampling == 'reorder'")
    assert wavelets.loc[:, "mean":].astype(float).max(axis=None) < 50


def test_knn_versus_mlp(run):
    errors = run("knn_versus_mlp")["knn"]
    assert errors["model"].tolist()[1:] == ["sigmoid MLP", "default WNN"]
    assert float(errors["evaluation error, %"][0]) < 10


def test_one_neighbour_search_gives_the_error_of_every_k(example):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.integers(3, size=200)
    search = NearestNeighbors(n_neighbors=12).fit(X[:100])
    errors = example("knn_versus_mlp").knn_errors(search, y[:100], X[100:], y[100:])
    models = (KNeighborsClassifier(k).fit(X[:100], y[:100]) for k in range(1, 13))
    assert_allclose(errors, [1 - model.score(X[100:], y[100:]) for model in models])


def test_nowcasting_sorts_by_date_and_scores_the_second_half(run, example, tmp_path):
    X, y = example("nowcasting").synthetic(224)
    frame = X.assign(hour=pd.date_range("2024-01-01", periods=224, freq="h"), co=y)
    frame[::-1].to_csv(tmp_path / "air.csv", index=False)
    errors = run("nowcasting", tmp_path / "air.csv", "--target", "co")["nowcasting"]
    last_value, frozen, streamed = errors["MAE"].astype(float)
    assert last_value == pytest.approx(abs(np.diff(y))[-100:].mean(), rel=0.005)
    assert max(frozen, streamed) < last_value


def test_lagged_features_never_hold_the_present_value(example):
    add_lags = example("nowcasting").add_lags
    X, y = example("nowcasting").synthetic(50)
    before, last, change = add_lags(X, y, 5)
    assert_allclose(last + change, y[5:])
    pd.testing.assert_frame_equal(add_lags(X, np.append(y[:-1], 99), 5)[0], before)


def test_grid_search(run):
    scores = run("grid_search")["grid-search"]
    assert set(scores["activation"]) == {"morlet", "gaussian"}
    assert scores["accuracy"].astype(float).min() > 0.4
