"""Sparse matrices and free text are read into a bag, which is never made dense."""

import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dask_wnn._data.containers import as_features, join_rows, take_rows
from dask_wnn._data.dataset import Dataset, executor_for
from dask_wnn._data.summaries import summarise_data
from dask_wnn._data.words import count_words
from tests.data.schemas import infer

DENSE = np.array([[0, 2.0, 0, -1], [0, 0, 0, 0], [3, 4, 0, 0]])
FORMS = {
    **{
        k: getattr(sp, k)
        for k in ("csr_matrix", "csc_array", "coo_array", "lil_matrix")
    },
    "dok": sp.dok_array,
    "integers": lambda X: sp.csr_array(X.astype(int)),
    "repeated cells": lambda X: sp.csr_array(
        ([1.0, -1, 1, 3, 4, 0], [1, 3, 1, 0, 1, 2], [0, 3, 3, 6]), X.shape
    ),
    "frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
}


def summary_of(X, regressor):
    with executor_for(X, n_jobs=1) as executor:
        data = Dataset(executor, X, np.arange(X.shape[0]))
        return summarise_data(data, regressor()._task)


@pytest.mark.parametrize("form", FORMS)
def test_any_sparse_format_gives_its_cells_and_their_sums(form, regressor):
    X = FORMS[form](DENSE)
    summary = summary_of(X, regressor)
    for same in as_features(X), DENSE:
        assert_array_equal(summary.schema.read(same).bag.toarray(), DENSE)
    assert summary.bag.columns.tolist() == [0, 1, 3]
    assert summary.bag.rows.tolist() == [1, 2, 1]
    assert_allclose(np.exp(summary.bag.logs), [3, 8, 1])
    assert_allclose(summary.bag.squares, [9, 20, 1])
    turned = join_rows(take_rows(X, np.array([2])), take_rows(X, slice(0, 2)))
    found = summary.schema.read(as_features(turned)).bag
    assert_array_equal(found.toarray(), DENSE[[2, 0, 1]])
    assert_array_equal(infer(DENSE).read(as_features(X)).numbers, DENSE)


def test_infinity_in_a_sparse_matrix_is_refused_by_column(regressor):
    with pytest.raises(ValueError, match="Column 3 of X holds infinity"):
        summary_of(sp.csr_array(np.where(DENSE < 0, np.inf, DENSE)), regressor)


def test_memory_follows_the_cells_that_are_not_zero(regressor):
    X = sp.random_array((20_000, 10**7), density=2e-7, rng=0, format="csr")
    summary_of(X[:10], regressor)
    tracemalloc.start()
    summary = summary_of(X, regressor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary.bag.rows.sum() == X.nnz and peak < 20e6


def test_words_are_counted_whatever_their_case_and_punctuation():
    counts = count_words(["Good, GOOD tea.", "tea good good", "", "好茶好"]).toarray()
    assert_array_equal(counts[0], counts[1])
    assert [Counter(row[row > 0]) for row in counts[1:]] == [
        {1: 1, 2: 1},
        {},
        {1: 3, 2: 1},  # Two characters, and two pairs of them.
    ]


@given(st.lists(st.text("ab ÉΣ\t\xa0,!'茶", max_size=12), min_size=1, max_size=3))
def test_many_texts_are_counted_as_few_are(texts):
    assert (count_words(texts * 20)[: len(texts)] != count_words(texts)).nnz == 0


def test_a_model_learns_from_words_in_texts_that_it_never_saw(classifier):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.5
    filler = rng.choice([f"word{i}" for i in range(50)], (600, 6)).tolist()
    X = pd.DataFrame({"review": [" ".join(row) for row in filler], "other": 1.0})
    X["review"] += np.where(y, " Lovely!", " awful")
    model = classifier().fit(X[:500], y[:500])
    assert model.columns_.loc["review", ["kind", "words"]].tolist() == ["text", 53]
    assert model.score(X[500:], y[500:]) > 0.95
    one = model.predict_proba(X[-1:].to_dict("records"))
    assert_allclose(one, model.predict_proba(X)[-1:], rtol=1e-5)
