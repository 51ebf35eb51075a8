"""Every method sees the rows that ``compute()`` gives, however they were made."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, csr_matrix

from dask_wnn import WNNClassifier, WNNRegressor, make_indexable
from dask_wnn._data.dataset import Dataset, executor_for
from dask_wnn._data.partitions import persist_together

ROWS = np.arange(120)
TABLE = pd.DataFrame(
    {"row": ROWS, "y": 2.0 * ROWS, "key": ROWS % 7, "id": ROWS * 37 % 120}
).assign(**dict.fromkeys("mnopq", 0.0))
KEYS = pd.DataFrame({"key": range(7)})
DRAWS = {
    "sample": lambda f: f.sample(frac=0.8, random_state=0),
    "split": lambda f: f.random_split([0.8, 0.2], random_state=0)[0],
}
REORDERINGS = {
    "shuffle": lambda f: f.shuffle("key"),
    "shuffle and renumber": lambda f: f.shuffle("key", ignore_index=True),
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=False),
}
STEPS = DRAWS | REORDERINGS
STEPS |= {
    "project": lambda f: f[["row", "y", "key", "id"]],
    "filter": lambda f: f[f["row"] % 5 > 0],
    "fill": lambda f: f.fillna(0),
    "cast": lambda f: f.astype({"row": float}),
    "repartition": lambda f: f.repartition(npartitions=4),
    "set_index": lambda f: f.assign(i=f["id"]).set_index("i", divisions=[0, 50, 119]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(TABLE, 6).to_parquet(folder)
    return folder


@pytest.fixture(params=["threads", "cluster"])
def anywhere(request):
    if request.param == "cluster":
        request.getfixturevalue("client")
    return request.param


def random_chain(frame, seed):
    shuffled = False
    for name in np.random.default_rng(seed).choice(list(STEPS), 3):
        # Drawn after a shuffle, the rows differ from one compute() to the next.
        if not (shuffled and name in DRAWS):
            frame = STEPS[name](frame)
        shuffled |= name in REORDERINGS
    return frame


def first_columns(block):
    return np.column_stack([np.asarray(block.X)[:, 0], block.y])


def stack(*parts):
    return np.vstack(parts)


def pairs(*data):
    with executor_for(*data, n_jobs=2) as executor:
        return Dataset(executor, *data).reduce(first_columns, stack).T


def assert_sees(rows, *data):
    found, targets = pairs(*data)
    assert_array_equal(np.sort(found), np.sort(rows))
    assert_array_equal(targets, 2 * found)


@pytest.mark.parametrize("seed", range(5))
def test_a_chain_of_frame_steps_gives_the_computed_rows(folder, anywhere, seed):
    frame = random_chain(dd.read_parquet(folder), seed + 100 * (anywhere == "cluster"))
    X, y = frame[["row", "key"]], frame["y"] + 0
    rows = X.compute()["row"]
    assert_sees(rows, X, y, frame["key"].abs())
    assert_sees(rows, *persist_together(X, y))


@pytest.mark.parametrize("seed", range(4))
def test_a_chain_of_array_steps_gives_the_computed_rows(anywhere, seed):
    rng = np.random.default_rng(seed)
    method = "p2p" if anywhere == "cluster" else "tasks"
    table = da.from_array(TABLE.to_numpy(), (25, 4))
    table = table[rng.permutation(120)[:100]].rechunk((40, 3), method=method)
    table = table[rng.integers(30) :]
    X, y = table[:, :4:2], table[:, 1].rechunk(int(rng.choice([20, 40])))
    if seed % 2:
        X, y = X[X[:, 1] > 0], y[X[:, 1] > 0]
    rows = X.compute()[:, 0]
    assert_sees(rows, X, y)
    assert_sees(rows, *persist_together(X, y))


def test_every_method_keeps_to_its_side_of_a_split(folder):
    frame = dd.read_parquet(folder, columns=["row", "key"])
    train, _ = frame.random_split([0.8, 0.2], random_state=0)
    X, y, expected = train[["key"]], train["row"], train.compute()
    model = WNNClassifier((4,), max_iter=1).fit(X, y)  # A class for each row.
    assert_array_equal(model.classes_, expected["row"])
    assert_array_equal(model.predict(X).compute().index, expected.index)
    assert_array_equal(make_indexable(X, y)[0].compute().index, expected.index)
    assert_sees(expected["row"], train[["row"]], 2 * y.compute())


def test_frames_that_were_indexed_apart_are_paired(anywhere):
    X = dd.from_pandas(TABLE[["id", "row"]], 3).set_index("id")
    y = dd.from_pandas(TABLE[["id", "y"]], 7).set_index("id")["y"]
    assert_sees(ROWS, X, y)


@pytest.mark.parametrize("use", [pairs, make_indexable])
@pytest.mark.parametrize(
    "step", [*REORDERINGS.values(), lambda f: f.set_index("key")], ids=[*"abcd"]
)
def test_targets_computed_apart_from_a_shuffle_are_refused(step, use):
    frame = step(dd.from_pandas(TABLE, 3))
    for y in frame["y"].compute(), frame["y"].to_dask_array():
        with pytest.raises(ValueError, match="persist their source"):
            use(frame[["row"]], y)
    frame = frame.persist()
    assert_sees(ROWS, frame[["row"]], frame["y"].compute())


@pytest.mark.parametrize("use", [pairs, make_indexable])
def test_the_same_labels_in_another_order_are_refused(use):
    table = TABLE.sample(frac=1, random_state=0)
    X = dd.from_pandas(table[["row"]], 3)  # This sorts the rows.
    with pytest.raises(ValueError, match="same index labels in different orders"):
        use(X, table["y"])
    assert_sees(ROWS, dd.from_pandas(table[["row"]], 3, sort=False), table["y"])
    assert_sees(ROWS, X, TABLE["y"].set_axis(ROWS + 1))


def test_a_statistic_of_shuffled_rows_leaves_the_order_alone():
    frame = dd.from_pandas(TABLE, 3)
    n_keys = frame.shuffle("key")["key"].nunique()
    assert_sees(ROWS, frame[["row"]].assign(n=frame["key"] / n_keys), TABLE["y"])


def test_a_persisted_batch_is_read_once():
    readings = []

    def read(block):
        readings.append(len(block))
        return block

    table = da.from_array(TABLE.to_numpy(), (60, -1)).map_blocks(read, meta=np.eye(0))
    X, y, nothing = persist_together(table[:, :1], table[:, 1], None)
    for _ in range(2):
        assert_sees(ROWS, X, y)
    assert (readings, nothing) == ([60, 60], None)


def test_annotations_on_the_source_are_obeyed(client, tmp_path):
    def read():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise ConnectionError
        return np.eye(3)

    with dask.config.set({"optimization.fuse.active": False}):
        with dask.annotate(retries=1):
            X = da.from_delayed(dask.delayed(read)(), (3, 3), float)
        assert WNNRegressor((2,), max_iter=1).fit(X, X[:, 0]).n_features_in_ == 3


def test_groups_hash_alike_in_any_container():
    def groups(values):
        X = da.from_array(np.eye(6), 4)
        with executor_for(X, n_jobs=1) as executor:
            data = Dataset(executor, X, np.ones(6), None, values)
            return data.reduce(lambda block: block.groups, lambda *p: np.hstack(p))

    values = pd.Series([7, 8, 7, 10**15, 8, 7])
    expected = groups(values.tolist())
    assert_array_equal(pd.factorize(expected)[0], pd.factorize(values)[0])
    for dtype in float, "Int64", "category", str, object:
        assert_array_equal(groups(dd.from_pandas(values.astype(dtype), 3)), expected)
    with pytest.raises(ValueError, match="groups holds a missing value"):
        groups(values.where(values > 7))


@pytest.mark.parametrize("kind", [csr_array, csr_matrix])
def test_sparse_blocks_are_learned_and_predicted(kind):
    rng = np.random.default_rng(0)
    dense = (rng.random((900, 60)) < 0.1) * 1.0
    y = dense[:, :10].sum(axis=1)
    X = da.from_array(dense, (300, 30)).map_blocks(kind)
    model = WNNRegressor((16,), random_state=0).fit(X, da.from_array(y, 400))
    assert model.score(X, y) > 0.9
    assert_array_equal(model.predict(X).compute(), model.predict(kind(dense)))
    view, _ = make_indexable(*persist_together(X, y))
    assert_array_equal(model.predict(view[::-2]), model.predict(kind(dense[::-2])))


def test_each_partition_of_y_is_matched_by_its_column_names():
    def read(names):
        return TABLE[names]

    X = dd.from_map(read, [["row"]] * 2)
    y = dd.from_map(read, [["row", "y"], ["y", "row"]], enforce_metadata=False)
    _, first, second = pairs(X, y)
    assert_array_equal(2 * first, second)
    y = dd.from_map(read, [["row", "y"], ["row", "id"]], enforce_metadata=False)
    with pytest.raises(ValueError, match="partition of y has the columns"):
        pairs(X, y)


def test_slices_of_one_array_can_be_persisted_side_by_side(client):
    values = np.random.default_rng(0).normal(size=(80, 3))
    X = da.from_array(values, (10, 3)) + 1
    y = X[:, 0] + X[:, 1] * X[:, 2]
    slices = [slice(start, start + 20) for start in range(0, 80, 20)]
    kept = [persist_together(X[rows], y[rows]) for rows in slices]
    values += 1
    expected = values[:, 0] + values[:, 1] * values[:, 2]
    assert_array_equal(np.concatenate([y.compute() for _, y in kept]), expected)
