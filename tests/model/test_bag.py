"""Words and sparse columns reach a network weighed, and never made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from dask_wnn import WNNClassifier, WNNRegressor, load, save
from dask_wnn._data.containers import as_features
from dask_wnn._data.summaries import BagCounts
from dask_wnn._model.bag import Bag, Selection
from tests.model.conftest import encode, inputs

SMALL = {"hidden_layer_sizes": (16,), "max_iter": 20, "random_state": 0}


def texts(n_rows, seed=0, good="tasty"):
    rng = np.random.default_rng(seed)
    words = np.array([a + b + "ing" for a in "bcdfghjklm" for b in "aeiou"])
    y = rng.random(n_rows) < 0.5
    drawn = words[(50 * rng.random((n_rows, 9)) ** 2).astype(int)]
    lines = [
        " ".join([*row, *[good] * int(m)]) for row, m in zip(drawn, y, strict=True)
    ]
    return pd.DataFrame({"note": lines}), y


@pytest.mark.parametrize("width", [40, 2**33])
def test_a_selection_is_the_matrixs_columns_times_their_gains(width):
    rng = np.random.default_rng(0)
    used = np.sort(rng.choice(width, 30, replace=False))
    dense = rng.normal(size=(50, 30)).astype(np.float32) * (rng.random((50, 30)) < 0.3)
    small = sparse.csr_array(dense)
    raw = sparse.csr_array((small.data, used[small.indices], small.indptr), (50, width))
    picks, gains = rng.permutation(30)[:20], rng.random(20)
    found = Selection(used[picks], gains, 1.0).apply(raw)
    assert_allclose(found.toarray(), (dense[:, picks] * gains).clip(-1, 1), rtol=1e-6)


def test_words_are_weighed_as_by_tf_idf():
    X, _ = texts(300)
    _, rows = encode(X)
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(X.note)
    found = (rows.bag @ rows.bag.T).toarray()
    assert_allclose(found / found[0, 0], (expected @ expected.T).toarray(), atol=1e-5)


def test_each_text_column_counts_alike_and_is_named():
    X = texts(300)[0].assign(
        x=1.0, body=texts(300, 1)[0].note + " " + texts(300, 2)[0].note
    )
    encoder, rows = encode(X)
    note, body = (rows.bag[:, encoder.bag_columns == j].power(2).sum(1) for j in (0, 2))
    assert_allclose(note, body, rtol=1e-5)


def test_full_columns_of_a_sparse_matrix_are_read_as_dense_ones():
    rng = np.random.default_rng(0)
    year, code = rng.integers(2010, 2020, 500), rng.integers(20, size=500)
    year = np.where(code == 0, -999, np.where(code == 1, np.nan, year))[:, None]
    X = as_features(sparse.csr_array(np.c_[np.eye(20)[code], year]))
    encoder, _ = encode(X)
    found, expected = inputs(encoder, X), inputs(encode(year)[0], year)
    assert [source.role for source in found][:3] == ["value", "missing", "sentinel"]
    assert_array_equal([*found.values()], [*expected.values()])
    assert_array_equal(np.sort(encoder.bag_columns), np.arange(20))


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_an_outlier_does_not_erase_a_sparse_column(share):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000) * (rng.random(3000) < share)
    X = np.c_[np.eye(30)[rng.integers(30, size=3000)], x]
    X[5, -1] = 99999
    X = sparse.csr_array(X)
    assert WNNRegressor(**SMALL).fit(X[:2500], x[:2500]).score(X[2500:], x[2500:]) > 0.9


@pytest.mark.parametrize(
    "pair",
    [("मिला", "मेला"), ("👍", "👎"), ("C++", "C#"), ("กาม", "มาก"), ("上海", "海上")],
)
def test_words_of_any_script_are_told_apart(pair):
    X, y = texts(400, good="")
    X["note"] += [f" {pair[int(label)]}" for label in y]
    assert WNNClassifier(**SMALL).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_linear_target_is_learned_in_any_units(unit):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 100), density=0.1, rng=rng, format="csr")
    y = X @ rng.normal(size=100)
    X = X @ sparse.diags_array(np.r_[1e5 * unit, [unit] * 99])
    assert WNNRegressor(**SMALL).fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.9


def test_memory_follows_the_non_zeros():
    columns = np.random.default_rng(0).integers(50, size=400) * 10**7
    X = sparse.csr_array((np.ones(400), columns, np.arange(401)), (400, 10**9))
    encode(as_features(X[:20]))
    tracemalloc.start()
    _, rows = encode(as_features(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.bag.shape == (400, 50)
    assert peak < 10**7


def test_text_is_learned_and_saved(tmp_path):
    model = WNNClassifier(**SMALL).fit(*texts(600))
    X, y = texts(200, 1)
    assert model.score(X, y) > 0.95
    save(model, tmp_path / "model.wnn")
    assert_array_equal(
        load(tmp_path / "model.wnn").predict_proba(X), model.predict_proba(X)
    )


def test_a_stream_learns_new_words():
    model = WNNClassifier(random_state=0)
    for i in range(120):
        model.partial_fit(*texts(50, i, "tasty" if i < 40 else "superb"))
    assert model.score(*texts(200, 999, "superb")) > 0.95


def test_a_full_bag_gives_up_its_rarest_entries():
    def counts(columns, rows):
        ones = np.array(rows, float)
        return BagCounts(np.array(columns), np.array(rows), ones, ones)

    schema = encode(as_features(sparse.eye_array(9, format="csr")))[0].schema
    bag = Bag.fit(schema, counts([1, 2, 3], [9, 2, 5]), 100)
    grown, reused = bag.grow(schema, counts([3, 7], [1, 4]), 100, limit=3)
    assert dict(zip(grown.entries.columns, grown.counts, strict=True)) == {
        1: 9,
        3: 6,
        7: 6,
    }
    assert grown.entries.columns[reused].tolist() == [7]


def test_a_matrix_of_zeros_predicts_the_mean():
    X, y = sparse.csr_array((100, 3)), np.random.default_rng(0).normal(5, 1, 100)
    model = WNNRegressor(n_members=1, random_state=0).fit(X, y)
    assert_allclose(model.predict(sparse.csr_array(np.eye(3))), y.mean(), atol=0.1)


@pytest.mark.parametrize("column", [0, 2])
def test_a_sparse_stream_may_start_with_an_empty_row(column):
    X = np.zeros((200, 3))
    X[1::2, column] = 1000
    X, y = sparse.csr_array(X), X[:, column] / 500
    model = WNNRegressor(random_state=0).partial_fit(X[:1], y[:1])
    for _ in range(20):
        model.partial_fit(X, y)
    assert_allclose(model.predict(X), y, atol=0.1)
