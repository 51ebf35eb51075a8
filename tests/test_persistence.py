import io
import os
import pickle
import pickletools
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.linear_model import Ridge

from dask_wnn import WNNClassifier, WNNRegressor, load, save
from dask_wnn._io import archive as _archive

SMALL = {"hidden_layer_sizes": (4, 3), "max_iter": 2, "random_state": 0}
ROWS = np.arange(120)
X = pd.DataFrame(
    {
        "flow": np.where(ROWS % 7, ROWS, np.nan),
        "site": [f"site {i % 3}" for i in ROWS],
        "day": pd.date_range("2020", periods=120),
    }
)
CASES = {
    "text": (WNNClassifier, np.array(["a", "é", "=1"], object)[ROWS % 3]),
    "booleans": (WNNClassifier, ROWS % 2 == 0),
    "multilabel": (WNNClassifier, np.column_stack([ROWS % 2, ROWS > 50])),
    "quantity": (WNNRegressor, 1e9 + ROWS),
    "quantities": (WNNRegressor, np.column_stack([ROWS, -ROWS])),
}


def through_file(model, path):
    save(model, path)
    return load(path)


def through_pickle(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


@pytest.fixture(scope="module")
def model():
    return WNNRegressor(**SMALL).fit(X, ROWS)


@pytest.fixture
def path(model, tmp_path):
    save(model, tmp_path / "model.wnn")
    return tmp_path / "model.wnn"


@pytest.mark.parametrize("store", [through_file, through_pickle])
@pytest.mark.parametrize(("kind", "y"), CASES.values(), ids=CASES)
def test_a_stored_model_predicts_and_learns_as_the_original(store, kind, y, tmp_path):
    model = kind(**SMALL, early_stopping=True).fit(X, y)
    twin = store(model, tmp_path / "model")
    assert twin.get_params() == model.get_params()
    assert twin.validation_loss_curve_ == model.validation_loss_curve_
    assert_array_equal(twin.predict(X), model.predict(X), strict=True)
    for each in (model, twin):
        each.partial_fit(X[:8], y[:8]).partial_fit(X, y)
    assert_equal(twin.coefs_, model.coefs_)
    assert twin.loss_curve_ == model.loss_curve_


def test_unusual_parameters_survive(tmp_path):
    model = WNNClassifier(
        hidden_layer_sizes=np.array([3, 2]),
        class_weight={np.int64(1): 2.0, "a": np.float32(0.5)},
        checkpoint=tmp_path,
        random_state=np.random.RandomState(1),
    )
    twin = through_file(model, tmp_path / "model")
    assert twin.hidden_layer_sizes.tolist() == [3, 2]
    assert (twin.class_weight, twin.checkpoint) == ({1: 2, "a": 0.5}, str(tmp_path))
    assert twin.random_state.rand() == np.random.RandomState(1).rand()


def test_a_pickle_names_only_numpy_and_one_entry_point(client):
    data = pickle.dumps(WNNRegressor(**SMALL).fit(dd.from_pandas(X, 2), ROWS), 2)
    named = {text for op, text, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    foreign = {
        text for text in named if not text.startswith(("numpy", "_", "builtins"))
    }
    assert foreign == {"dask_wnn._storable blank"}


class Subclass(WNNRegressor):
    pass


def test_a_subclass_is_pickled_but_not_saved(tmp_path):
    model = Subclass(**SMALL).fit(X, ROWS)
    twin = pickle.loads(pickle.dumps(model))
    assert type(twin) is Subclass
    assert_array_equal(twin.predict(X), model.predict(X))
    with pytest.raises(TypeError, match="not Subclass; use pickle"):
        save(model, tmp_path / "model")


def test_a_parameter_that_the_file_predates_takes_its_default(model):
    state, twin = model.__getstate__(), object.__new__(WNNRegressor)
    del state["parameters"]["tol"]
    twin.__setstate__(state)
    assert twin.get_params() == model.get_params()


def test_a_failed_save_leaves_the_old_file_and_nothing_else(model, path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="not Ridge"):
        save(Ridge(), path)
    with pytest.raises(TypeError, match="not Ridge"):
        save(WNNRegressor(solver=Ridge()), path)
    with pytest.raises(ValueError, match="not a regular file"):
        save(model, path.parent)

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(WNNClassifier(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_permissions_and_links(path):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    save(WNNClassifier(), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert type(load(path)) is WNNClassifier


@pytest.mark.parametrize("name", ["memory://bucket/model", "~/m[1].wnn"])
def test_urls_and_home_are_not_folders_of_that_name(model, tmp_path, monkeypatch, name):
    (work := tmp_path / "work").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(work)
    assert_array_equal(through_file(model, name).predict(X), model.predict(X))
    assert not list(work.iterdir())
    assert (tmp_path / "m[1].wnn").exists() == name.startswith("~")


def test_the_file_and_then_its_folder_are_synced(model, path, monkeypatch):
    synced = []
    monkeypatch.setattr("os.fsync", lambda file: synced.append(os.fstat(file).st_ino))
    save(model, path)
    assert synced == [path.stat().st_ino, path.parent.stat().st_ino]


def test_a_killed_writers_temporary_file_is_cleared(model, path, monkeypatch):
    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr("os.fsync", sys.exit)
        killed.setattr("pathlib.Path.unlink", lambda *_, **__: None)
        save(model, path)
    assert len(list(path.parent.iterdir())) == 2
    save(model, path)
    assert list(path.parent.iterdir()) == [path]


def test_writers_of_one_file_do_not_fail_each_other(model, path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, [model] * 24, [path] * 24))
    assert_array_equal(load(path).predict(X), model.predict(X))
    assert list(path.parent.iterdir()) == [path]


def test_a_truncated_file_is_refused(path):
    data = path.read_bytes()
    for size in (0, 3, 100, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match="truncated"):
            load(path)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(model, tmp_path_factory, place, flip):
    path = tmp_path_factory.mktemp("damaged") / "model"
    save(model, path)
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= flip
    path.write_bytes(data)
    try:
        twin = load(path)
    except ValueError as error:
        assert str(path) in str(error)
    else:
        assert_array_equal(twin.predict(X), model.predict(X))


def test_foreign_files_are_refused(model, path):
    arrays = io.BytesIO()
    np.savez(arrays, np.ones(3))
    for data in (pickle.dumps(model), b"a,b\n1,2\n", arrays.getvalue()):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not a dask_wnn file"):
            load(path)
    _archive.write(path, {"seed": 1})
    with pytest.raises(ValueError, match="checkpoint of a fit"):
        load(path)


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    changed = change(members[name])
    assert changed != members[name]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in (members | {name: changed}).items():
            archive.writestr(member, data)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 2', b'"version": 3', "format 3, by a newer dask_wnn"),
        (b'"format": "dask_wnn"', b'"format": "other"', "not a dask_wnn file"),
        (b'"WNNRegressor"', b'"Popen"', "has no 'Popen'"),
        (b'["hidden", {"tuple": [4', b'["hidden", {"tuple": [4000000', "inconsistent"),
        (b'["number", "category"', b'["number", "colour"', "inconsistent"),
        (b'{"array": 1}', b'{"array": 0}', "damaged"),
    ],
)
def test_a_newer_or_inconsistent_index_is_refused(old, new, cause, path):
    rewrite(path, "state.json", lambda data: data.replace(old, new))
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_a_newer_pickle_is_refused(model):
    with pytest.raises(ValueError, match="newer dask_wnn"):
        WNNRegressor().__setstate__(model.__getstate__() | {"version": 3})


def test_an_array_of_pickled_objects_is_not_unpickled(path):
    member = io.BytesIO()
    np.save(member, np.array([Ridge()], object))
    rewrite(path, "0.npy", lambda _: member.getvalue())
    with pytest.raises(ValueError, match="allow_pickle=False"):
        load(path)


def test_an_array_that_overstates_its_size_is_refused(path):
    member = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(member, header)
    rewrite(path, "0.npy", lambda _: member.getvalue())
    with pytest.raises(ValueError, match="declares more data"):
        load(path)


def test_oversized_files_are_refused_before_reading(model, path, monkeypatch):
    with open(huge := path.with_name("huge"), "wb") as file:
        file.truncate(_archive.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        load(huge)
    huge.unlink()
    rewrite(path, "0.npy", lambda _: bytes(2**20))  # Small until it is inflated.
    monkeypatch.setattr(_archive, "MAX_BYTES", 2**19)
    with pytest.raises(ValueError, match="too large"):
        load(path)
    monkeypatch.setattr(_archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        save(model, path)
