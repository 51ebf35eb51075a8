"""One category stays one across readers, and distinct ones stay distinct."""

import datetime
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dask_wnn._data import summaries
from dask_wnn._data.summaries import Categories
from dask_wnn._data.table import Keys
from dask_wnn._data.values import spell
from dask_wnn._io.format.columns import pack_vocabulary, unpack_vocabulary
from dask_wnn._model.vocabulary import Vocabulary, find_levels


def keys(values):
    return Keys.of_texts([*map(spell, values)], (len(values),))


def fit(values):
    return Vocabulary.fit(Categories.of(keys(values)))


@pytest.mark.parametrize(
    "spellings",
    [
        ["04100", 4100, 4100.0, "4100.0", np.int16(4100)],
        ["TRUE", True, "true", np.True_],
        ["1.50", 1.5, " 1.5"],
        ["0.1", 0.1, np.float32(0.1)],
        ["2024-03-01", pd.Timestamp("2024-03-01"), datetime.date(2024, 3, 1)],
        ["2024-03-01T09:00:00+09:00", pd.Timestamp("2024-03-01", tz="UTC")],
        ["09:30", datetime.time(9, 30)],
        ["None", None, np.nan],
    ],
    ids=lambda spellings: spellings[0],
)
def test_any_readers_spelling_finds_the_value(spellings):
    for seen in spellings:
        vocabulary = fit(["other"] * 3 + [seen] * 2)
        assert vocabulary.find(keys(spellings)).tolist() == [2] * len(spellings)


@pytest.mark.parametrize(
    "pair",
    [("007", "7"), ("1.1", "1.10"), ("true", "TRUE"), ("NA", None), ("a", "A")],
)
@pytest.mark.parametrize("repeats", [1, 2])
def test_values_that_were_distinct_stay_distinct(pair, repeats):
    for frequent, rare in pair, pair[::-1]:
        found = fit([frequent] * 3 + [rare] * repeats).find(keys([frequent, rare]))
        assert found[0] == 1 != found[1]


def test_ids_that_a_float_would_confuse_stay_apart():
    vocabulary = fit(["12345678901234567890", "00e123", 2**53] * 2)
    others = ["12345678901234567891", "00e456", "0", 2**53 + 1]
    assert not vocabulary.find(keys(others)).any()


def test_a_hundred_thousand_values_are_kept_and_no_other_is_found():
    ids = [f"u{i}" for i in range(100_000)]
    vocabulary = Vocabulary.fit(Categories(dict.fromkeys(ids, 2)))
    assert len(set(vocabulary.find(keys(ids)).tolist()) - {0}) == len(ids)
    assert not vocabulary.find(keys([f"v{i}" for i in range(20_000)])).any()


def test_a_summary_is_bounded_and_keeps_frequent_values(monkeypatch):
    monkeypatch.setattr(summaries, "MAX_DISTINCT", 50)
    merged = Categories({})
    for start in range(0, 1000, 100):
        frequent = ["early"] * 2 + ["late"] * 3 * (start >= 500)
        merged = merged.merge(
            Categories.of(keys([*range(start, start + 99), *frequent]))
        )
    assert len(merged.tally) == 50
    assert (merged.tally["early"], merged.tally["late"]) == (20, 15)


texts = st.sampled_from(["a", "b", "c", "d", "e", "f", "", "07", "7", "\udcfc", "é"])


@given(st.lists(st.lists(texts, min_size=1, max_size=4), min_size=1, max_size=12))
def test_growing_moves_no_index_but_those_that_it_reports(batches):
    vocabulary = Vocabulary.empty()
    for batch in batches:
        grown, reused = vocabulary.grow(Categories(dict(Counter(batch))), limit=6)
        pairs = enumerate(zip(vocabulary.values, grown.values, strict=False), 1)
        assert [i for i, (old, new) in pairs if old != new] == reused.tolist()
        assert len(grown) <= 6 and grown.find(keys(batch)).all()
        stored = unpack_vocabulary(pack_vocabulary(grown))
        assert stored == grown and stored.spellings() == grown.spellings()
        vocabulary = grown
    assert vocabulary.counts.sum() == sum(map(len, batches))


def test_a_frequent_value_outlasts_a_flood_of_ids():
    vocabulary = Vocabulary.empty()
    for step in range(100):
        tally = {f"id{step}": 1} | ({"often": 5} if step % 5 == 0 else {})
        vocabulary, _ = vocabulary.grow(Categories(tally), limit=5)
        assert vocabulary.values[0] == "often"


@pytest.mark.parametrize("n_rows", [3, 300])
def test_all_columns_are_looked_up_at_once(n_rows):
    cells = Keys.of_texts(["a", "y", "b", "x", "x", "b"] * (n_rows // 3), (n_rows, 2))
    found = find_levels([fit([*"aaabb"]), fit([*"xxxyy"])], cells)
    assert found.tolist() == [[1, 2, 0] * (n_rows // 3), [2, 1, 0] * (n_rows // 3)]
