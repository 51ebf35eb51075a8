"""An exported graph, run by onnxruntime, answers as the estimator does."""

import json
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession, SessionOptions
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    TStatisticSelector,
    WNNClassifier,
    WNNRegressor,
    load,
    to_onnx,
)
from dask_wnn._ensemble.combining import COMBINERS
from dask_wnn._kernels.activations import ACTIVATIONS
from dask_wnn._kernels.calendar import FIELDS
from dask_wnn._kernels.preprocessing import INPUT, MARK, TREND
from dask_wnn._model.objectives import OBJECTIVES

SMALL = {"hidden_layer_sizes": (8,), "max_iter": 3, "random_state": 0}
START, YEAR = 1_672_531_200, 365 * 86_400
STORED = Path(__file__).with_name("stored") / "format-1"


def dates(rng, n, new, zone=None, span=2 * YEAR):
    seconds = START + rng.integers(0, span, n)
    if new:
        seconds[::3] = rng.integers(-60 * YEAR, 120 * YEAR, len(seconds[::3]))
        seconds[1::6] += span // 2
    times = pd.Series(seconds.astype("M8[s]"))
    return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times


def numbers(rng, n, new):
    values = rng.normal(size=n)
    if new:
        values[::2] *= rng.choice([2, 5, 100, 1e6], len(values[::2]))
    return values


def choices(usual, unseen):
    return lambda rng, n, new: rng.choice([*usual, *unseen * new], n).astype(object)


IDS = [f"id{i}" for i in range(40)]
COLUMNS = {
    "number": numbers,
    "skewed": lambda rng, n, new: np.exp(rng.normal(size=n) * (2 + new)),
    "offset": lambda rng, n, new: 1e12 + numbers(rng, n, new),
    "sentinels": lambda rng, n, new: np.choose(
        rng.choice(3, n, p=[0.8, 0.1, 0.1]), [numbers(rng, n, new), -999, 9999]
    ),
    "recurring": lambda rng, n, new: rng.integers(-9 * new, 60 + 9 * new, n) * 0.5,
    "constant": lambda rng, n, new: 3.0 + new * numbers(rng, n, new),
    "empty": lambda rng, n, new: numbers(rng, n, new) * (1 if new else np.nan),
    "flag": lambda rng, n, new: pd.array(rng.random(n) < 0.3, "boolean"),
    "date": dates,
    "zoned": lambda *draw: dates(*draw, "Australia/Lord_Howe"),
    "hourly": lambda *draw: dates(*draw, "+05:30", 29 * 86_400),
    "duration": lambda rng, n, new: pd.to_timedelta(rng.integers(0, 9999, n), "s"),
    "city": choices([" Oslo", "São Paulo", "a b "], ["Rome", "Sa\u0303o Paulo", "NA"]),
    "id": choices(IDS, ["other", "  ", " id3 "]),
    "zip": choices(["04100", "17", "250", "9"], ["4100", "17.0", "+9", "88", "true"]),
    "age": choices(["1.5", "20", "31", "4e1", "refused"], ["1.50", "n/a", "no", "7"]),
    "code": lambda rng, n, new: pd.Categorical(rng.integers(0, 5 + new, n) / 10),
    "truth": lambda rng, n, new: pd.Categorical(rng.random(n) < 0.5),
    "day": lambda rng, n, new: pd.Categorical(rng.integers(0, 4, n).astype("M8[D]")),
}


def draw_table(names, n_rows, seed=0, new=False):
    """Give columns with gaps. ``new`` adds outliers and unseen values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: COLUMNS[name](rng, n_rows, new) for name in names})
    return X.mask(rng.random(X.shape) < 0.05)


def signal(X):
    """Give a target that rises with each column's values, and differs among them."""
    rng, total = np.random.default_rng(0), np.zeros(len(X))
    for _, column in X.items():
        if column.dtype.kind == "M":
            total += np.sin(column.dt.day_of_year.fillna(0).to_numpy() ** 2) / 3
        codes = pd.factorize(column, sort=True)[0]
        total += 3 * codes / (codes.max() + 2) + np.sin(codes**2) / 3
    return total - total.mean() + rng.normal(0, 0.05, len(X))


def feed(session, X):
    if not isinstance(X, pd.DataFrame):
        return {"X": X}
    inputs = {}
    for spec, (_, column) in zip(session.get_inputs(), X.items(), strict=True):
        if spec.type == "tensor(string)":
            values = np.array(["" if pd.isna(v) else str(v) for v in column], object)
        elif spec.type == "tensor(int64)":
            values = column.to_numpy("M8[s]").astype(np.int64)
        elif column.dtype.kind == "m":
            values = column.dt.total_seconds().to_numpy()
        else:
            values = column.to_numpy(float, na_value=np.nan)
        inputs[spec.name] = values
    return inputs


def serve(graph):
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} <= {"", "ai.onnx.ml"}
    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return InferenceSession(graph.SerializeToString(), options)


def assert_same(model, X, tolerance=2e-4):
    session = serve(to_onnx(model))
    *label, values = session.run(None, feed(session, X))
    expected = model.predict_proba(X) if label else model.predict(X)
    assert values.shape == expected.shape
    assert_allclose(values, expected, tolerance, tolerance * (label == [] or 0.5))
    if label:
        predicted = model.predict(X)
        assert label[0].shape == predicted.shape
        assert (label[0] == predicted).mean() > 0.99
    for n_rows in (0, 1):
        few = session.run(None, feed(session, X[:n_rows]))[-1]
        assert_allclose(few, values[:n_rows], tolerance, tolerance)
    return session


TASKS = {
    "binary": lambda s: (WNNClassifier(), np.where(s > 0, "high", "low")),
    "boolean": lambda s: (WNNClassifier(class_weight="balanced"), s > 0),
    "multiclass": lambda s: (WNNClassifier(), np.digitize(s, [-0.5, 0, 0.5]) * 10),
    "multilabel": lambda s: (WNNClassifier(), np.c_[s > 0, abs(s) > 0.5] * 1),
    "two targets": lambda s: (WNNRegressor(), np.c_[s, s.clip(min=0)]),
    "band": lambda s: (WNNRegressor(loss="quantile", quantile=[0.51, 0.1, 0.5]), s),
    **{
        loss: lambda s, loss=loss: (WNNRegressor(loss=loss), np.exp(s / 4))
        for loss in OBJECTIVES
    },
}


@settings(max_examples=40, phases=[Phase.generate])
@given(
    names=st.lists(st.sampled_from([*COLUMNS]), min_size=1, max_size=5, unique=True),
    task=st.sampled_from([*TASKS]),
    activations=st.lists(st.sampled_from(ACTIVATIONS), min_size=1, max_size=2),
    n_rows=st.sampled_from([60, 400, 1200]),
    n_ramps=st.sampled_from([0, 4]),
    skip=st.booleans(),
    streamed=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_model_answers_as_predict_does(
    names, task, activations, n_rows, n_ramps, skip, streamed, seed
):
    X = draw_table(names, n_rows, seed)
    model, y = TASKS[task](signal(X))
    model.set_params(**SMALL, n_ramps=n_ramps, skip_connection=skip)
    model.set_params(
        hidden_layer_sizes=(6,) * len(activations), activation=tuple(activations)
    )
    model.fit(X, y)
    if streamed:
        model.partial_fit(X[:30], y[:30])
    assert_same(model, draw_table(names, 200, seed + 1, new=True))


@pytest.mark.parametrize("task", TASKS)
def test_every_task_on_an_array(task):
    X = draw_table(["number", "skewed"], 300)
    model, y = TASKS[task](signal(X))
    model.set_params(**SMALL).fit(X.to_numpy(), y)
    assert_same(model, draw_table(X.columns, 100, new=True).to_numpy())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_on_unscaled_numbers(activation):
    X = draw_table(["number", "flag"], 100)
    model = WNNRegressor(**SMALL, activation=activation, scaling=None)
    assert_same(model.fit(X, signal(X)), draw_table(X.columns, 100, new=True))


@pytest.fixture(scope="module")
def rich():
    """A model with every kind of input."""
    X = draw_table(COLUMNS, 3000)
    y = signal(X) + 3 * X["number"].fillna(0)
    return WNNRegressor(**SMALL | {"max_iter": 8}, n_ramps=4).fit(X, y)


def test_every_kind_of_input_at_once(rich):
    encoder = rich._model.encoder
    assert {source.role for source in encoder.sources} == {
        *("value", "log", "missing", "sentinel", "calendar", "statistic", "count"),
        *("category", "period", "grid", "trend"),
    }
    assert {f.name for each in encoder.calendars for f in each.fields} == {*FIELDS}
    assert any(each.table[:, 0].any() for each in encoder.statistics)
    session = assert_same(rich, draw_table(COLUMNS, 2000, 1, new=True))
    types = {each.name: each.type for each in session.get_inputs()}
    assert [*types] == [*COLUMNS]
    assert [types[name] for name in ("number", "zoned", "city", "zip")] == [
        f"tensor({kind})" for kind in ("double", "int64", "string", "string")
    ]


# Each field is exported, or has no bearing on a prediction. A new one must be looked
# at in dask_wnn/_io/onnx/ before it is listed here.
CONSIDERED = {
    "Model": "encoder networks weights",
    "Encoder": "schema scaling vocabularies target n_rows bag calendars statistics "
    "extrapolation grids",
    "Schema": "columns kinds profiles numeric categorical worded zones n_sparse "
    "n_rows n_missing",
    "Scaling": "centre scale flagged active extremes outermost tails sentinels "
    "bend strayed",
    "Bend": "knee reach limit",
    "Vocabulary": "values counts dropped",
    "Bag": "entries counts n_rows unit",
    "Selection": "columns gains limit groups",
    "Calendar": "column changes offsets seen waves fields",
    "Field": "name first size",
    "Statistic": "index table counted",
    "Source": "column role part detail",
    "Extrapolation": "bounded trends slopes",
    "Grid": "source low step size",
    "Network": "architecture state steps tables log_decay",
    "Architecture": "n_numbers embeddings hidden activations n_outputs loss skip "
    "ramps bag ignored loss_parameters dilation_limit ramps_per_column",
    "Ramp": "source centre gain shift",
    "ClassObjective": "seen class_weights names",
    "SquaredObjective": "seen centre scale floor constant constant_loss "
    "loss_parameters names",
    "QuantileObjective": "seen centre scale floor constant constant_loss "
    "loss_parameters names shifts residual",
    "Committee": "schema target members weights",
}


def list_fields(value, found):
    if is_dataclass(value):
        names = [field.name for field in fields(value)]
    else:
        names = getattr(value, "_fields", None)
    if names:
        found[type(value).__name__] = {*names}
        for name in {*names} - {"profiles", "seen", "members"}:
            list_fields(getattr(value, name), found)
    elif isinstance(value, tuple):
        for each in value:
            list_fields(each, found)
    return found


def test_the_exporter_knows_every_field_of_a_model(rich, ensembles):
    X = np.arange(40.0)[:, None]
    band = WNNRegressor(loss="quantile", **SMALL).fit(X, X[:, 0])
    models = rich._model, band._model, ensembles["multiclass"]._model
    assert list_fields(models, {}) == {k: {*v.split()} for k, v in CONSIDERED.items()}
    assert [" ".join(record.names) for record in (INPUT, MARK, TREND)] == [
        "source centre gain knee reach fill shift low high",
        "source target low high value",
        "source low high down up horizon outlier",
    ]


def test_hours_are_local_on_both_sides_of_a_change_of_clocks():
    times = pd.date_range("2024-01-01", periods=2000, freq="5h", tz="Europe/Paris")
    model = WNNRegressor(**SMALL).fit(pd.DataFrame({"t": times}), times.hour % 2)
    changes = pd.to_datetime(["2024-03-31 01:00", "2031-10-26 01:00"], utc=True)
    steps = pd.to_timedelta([-3601, -3600, -1, 0, 1, 3599, 3600], "s")
    assert_same(model, pd.DataFrame({"t": [t + d for t in changes for d in steps]}))


def test_a_model_that_has_seen_one_class():
    X = np.random.default_rng(0).normal(size=(20, 2))
    assert_same(WNNClassifier(random_state=0).partial_fit(X, np.ones(20)), X)


def test_a_blend():
    X = draw_table(["number", "skewed", "id", "date"], 400)
    model = WNNClassifier(n_members=3, max_iter=3, random_state=0)
    assert model.fit(X, signal(X) > 0).n_members_ > 1
    assert_same(model, draw_table(X.columns, 100, new=True))


@pytest.fixture(scope="module")
def ensembles():
    X, found = draw_table(["number", "city"], 300), {}
    for task in ("binary", "multiclass", "multilabel"):
        members = [WNNClassifier(**SMALL | {"random_state": i}) for i in range(3)]
        members.append(WNNClassifier(**SMALL, scaling=None))
        ensemble = ReorderingEnsembleClassifier(members, threshold=None, random_state=0)
        found[task] = ensemble.fit(X, TASKS[task](signal(X))[1])
    return found


@pytest.mark.parametrize("combiner", COMBINERS)
def test_every_combiner(ensembles, combiner):
    X = draw_table(["number", "city"], 100, new=True)
    for ensemble in ensembles.values():
        assert_same(ensemble.set_params(combiner=combiner), X)


def test_members_that_each_saw_a_part_of_the_rows():
    X = draw_table(["number", "id"], 300)
    y = np.digitize(signal(X), [0]) * 2
    y[0] = 1
    ensemble = ReorderingEnsembleClassifier(
        WNNClassifier(**SMALL), 3, sampling="partition", threshold=None, random_state=0
    )
    assert_same(ensemble.fit(X, y).set_params(combiner="median"), X)
    assert_same(ensemble.partial_fit(X[:50], y[:50] + 1), X)
    X = draw_table(["number", "id", "city", "skewed"], 300)
    ensemble.partial_fit(X[:1].to_dict("records"), y[:1])
    assert_same(ensemble.set_params(combiner="mean"), X)


def test_a_learner_whose_columns_and_classes_grew():
    X = draw_table(["number", "city", "date", "id"], 300)
    y = np.digitize(signal(X), [-1, 0, 1]).clip(max=np.arange(300) // 50 + 1)
    early = X[:100].assign(city=None).drop(columns="id")
    learner = SlidingWindowLearner(WNNClassifier(random_state=0))
    for rows, labels in (
        (early, y[:100]),
        (X[100:200], y[100:200]),
        (X[200:], y[200:]),
    ):
        learner.update(rows.to_dict("records"), labels)
    assert_same(learner, draw_table(X.columns, 100, new=True))


def test_a_model_of_sparse_rows_takes_them_dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30)) * (rng.random((300, 30)) < np.r_[1, 1, [0.2] * 28])
    model = WNNRegressor(**SMALL).fit(csr_array(X), X[:, :5].sum(axis=1))
    X[::7] *= 1000
    assert_same(model, np.where(rng.random(X.shape) < 0.05, np.nan, X))


def test_names_of_inputs_and_outputs():
    X = draw_table(["number", "city", "skewed"], 100)
    y = np.resize(["b", "a"], 100)
    for names, inputs in (
        (["label", "_0_", "größe (m)"], ["label", "_0_", "größe (m)"]),
        ([7, 3, 5], ["7", "3", "5"]),
    ):
        X.columns = names
        session = assert_same(WNNClassifier(**SMALL).fit(X, y), X)
        assert [each.name for each in session.get_inputs()] == inputs
    assert [each.name for each in session.get_outputs()] == ["label", "probabilities"]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["output_columns"]) == ["a", "b"]
    model = WNNClassifier(**SMALL).fit(X.to_numpy(), y)
    session = serve(to_onnx(model))
    assert [*feed(session, X)] == ["0", "1", "2"]
    shares = session.run(None, feed(session, X))[-1]
    assert_allclose(shares, model.predict_proba(X.to_numpy()), atol=1e-4)


def test_a_run_fails_on_values_that_it_cannot_read():
    X = draw_table(["city", "number"], 100)
    session = serve(to_onnx(WNNRegressor(**SMALL).fit(X, signal(X))))
    with pytest.raises(Exception, match=r"holds infinity.*idx=2"):
        session.run(None, feed(session, X.assign(number=np.inf)))
    with pytest.raises(Exception, match="'city' has a tab, a line break"):
        session.run(None, feed(session, X.assign(city="Oslo\r")))
    blank = X.assign(city=" ")
    assert_array_equal(
        session.run(None, feed(session, blank)),
        session.run(None, feed(session, blank.assign(city=""))),
    )


def test_columns_that_cannot_be_exported_are_all_named():
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d").tolist()
    notes = [f"valve {i} of the pump was stuck again" for i in range(200)]
    sent = [f"{day} 10:00+0{i % 7}:00" for i, day in enumerate(days)]
    X = pd.DataFrame({"note": notes, "due": ["never"] * 9 + days[9:], "sent": sent})
    model = WNNRegressor(**SMALL).fit(X, np.arange(200))
    causes = r"(?s)'note' is free text.*'due' mixes dates.*'sent' has times of many"
    with pytest.raises(ValueError, match=causes):
        to_onnx(model)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%dT%H:%MZ", "%Y-%m-%d %H:%M:%S+00:00", "%Y-%m-%dT%H:%M:%S.000Z"]
)
def test_a_category_of_times_is_found_in_its_iso_spellings(spelling):
    times = pd.date_range("2024-01-01 06:30", periods=4, tz="UTC").repeat(30)
    X = pd.DataFrame({"shift": pd.Categorical(times)})
    model = WNNRegressor(**SMALL).fit(X, times.day % 2)
    texts = {"shift": times.strftime(spelling).to_numpy(object)}
    found = serve(to_onnx(model)).run(None, texts)[0]
    assert_allclose(found, model.predict(X), atol=1e-4)


def test_format_1_exports_unless_it_has_categories():
    with pytest.raises(ValueError, match=r"Column '\w+' has a format 1 vocabulary"):
        to_onnx(load(STORED / "ids.wnn"))
    model = load(STORED / "multilabel.wnn")
    X = np.random.default_rng(0).normal(size=(50, model.n_features_in_)) ** 5
    names = getattr(model, "feature_names_in_", None)
    assert_same(model, X if names is None else pd.DataFrame(X, columns=names))


def test_other_estimators_are_refused_by_name():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.arange(100) % 2
    members = [WNNClassifier(**SMALL), LogisticRegression()]
    ensemble = ReorderingEnsembleClassifier(members, threshold=None).fit(X, y)
    for model in (ensemble, members[1].fit(X, y)):
        with pytest.raises(TypeError, match="LogisticRegression"):
            to_onnx(model)
    for model in (WNNRegressor(), SlidingWindowLearner(WNNClassifier())):
        with pytest.raises(NotFittedError):
            to_onnx(model)


@pytest.mark.parametrize(
    "task", ["binary", "multilabel", "poisson", "band", "ensemble"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skl2onnx_converts_a_pipeline(task, dtype):
    X = np.random.default_rng(0).normal(size=(100, 5)).astype(dtype)
    model, y = TASKS.get(task, TASKS["binary"])(X[:, 1] + X[:, 3])
    steps = [StandardScaler(), model.set_params(**SMALL)]
    if task == "ensemble":
        steps[1:] = TStatisticSelector(k=2), ReorderingEnsembleClassifier(model, 2)
    pipeline = make_pipeline(*steps).fit(X, y)
    graph = skl2onnx.to_onnx(pipeline, X[:1], target_opset=15)
    *label, values = serve(graph).run(None, {"X": X})
    if is_classifier(pipeline):
        assert_array_equal(label[0], pipeline.predict(X))
        assert_allclose(values, pipeline.predict_proba(X), atol=1e-4)
    else:
        assert_allclose(values, pipeline.predict(X).reshape(100, -1), atol=1e-4)


def test_skl2onnx_converts_named_columns():
    X = draw_table(["number", "id", "skewed"], 200).dropna()
    y = signal(X) > 0
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["id"]), remainder="passthrough"
    )
    plain = X.drop(columns="id")
    for steps, rows, shown in (
        ([], X, X[X.columns[::-1]]),
        ([encoder], X, X),
        ([TStatisticSelector(k=1)], plain, plain),
    ):
        pipeline = make_pipeline(*steps, WNNClassifier(**SMALL)).fit(rows, y)
        graph = skl2onnx.to_onnx(pipeline, shown, options={"zipmap": False})
        inputs = {name: rows[[name]].to_numpy() for name in rows}
        shares = serve(graph).run(None, inputs)[-1]
        assert_allclose(shares, pipeline.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_skl2onnx_takes_codes_as_numbers(dtype):
    codes = pd.DataFrame({"code": 1_234_567_890 + np.arange(100) % 5}, dtype=dtype)
    model = WNNRegressor(**SMALL).fit(codes.astype("category"), np.arange(100) % 5)
    session = serve(skl2onnx.to_onnx(model, codes))
    (values,) = session.run(None, {"code": codes.to_numpy() + 1})
    assert_allclose(values[:, 0], model.predict(codes + 1), atol=1e-4)


def test_onnx_is_imported_only_to_convert():
    code = """if True:
        import sys, numpy as np, dask_wnn
        assert not {"onnx", "skl2onnx"} & set(sys.modules)
        X, y = np.eye(6), np.arange(6) % 2
        model = dask_wnn.WNNClassifier((2,), max_iter=1).fit(X, y)
        dask_wnn.to_onnx(model)
        assert "skl2onnx" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
