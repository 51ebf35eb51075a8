"""Blocks are matched by name, and a schema grows without moving anything."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from dask_wnn import load, save
from dask_wnn._data.containers import as_features, join_rows, take_rows
from dask_wnn._io.format.columns import pack_table, unpack_table
from tests.data.schemas import infer

VALUES = np.arange(12.0).reshape(4, 3)
LABELS = {
    "text": ["b", "a", "c"],
    "integers": [10, 30, 20],
    "positions": range(3),
    "pairs": pd.MultiIndex.from_tuples([("p", 1), ("p", 0), ("q", 1)]),
    "dates": pd.date_range("2024", periods=3),
}


def texts(table):
    return table.keys.texts[table.keys.codes].tolist()


@pytest.mark.parametrize("name", LABELS)
def test_columns_are_matched_by_any_kind_of_label(name):
    X = pd.DataFrame(VALUES, columns=LABELS[name])
    schema = infer(X)
    for same in X.iloc[:, [2, 0, 1]], X.iloc[:, ::-1].to_dict("records"), VALUES:
        assert_array_equal(schema.read(as_features(same)).numbers, VALUES)
    for other in X.iloc[:, 1:], X.iloc[:, [0, 1, 1]], VALUES[:, :2], np.ones((1, 4)):
        with pytest.raises(ValueError, match=r"lacks|features"):
            schema.read(other)


@pytest.mark.parametrize("name", ["integers", "pairs", "dates"])
def test_labels_that_are_not_text_outlast_saving(name, regressor, tmp_path):
    X = pd.DataFrame(VALUES, columns=LABELS[name])
    save(regressor(max_iter=1).fit(X, VALUES[:, 0]), tmp_path / "m")
    model = load(tmp_path / "m")
    assert [*map(str, model.columns_.index)] == [*map(str, X.columns)]
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X.iloc[:, ::-1]), model.predict(X))
    with pytest.raises(ValueError, match="unexpected"):
        model.predict(X.set_axis([7, 8, 9], axis=1))


def test_every_partition_is_checked(regressor):
    X = pd.DataFrame(VALUES, columns=LABELS["text"])
    model = regressor(max_iter=1).fit(X, VALUES[:, 0])

    def lazy(second):
        parts = [X, second]
        return dd.from_map(lambda i: parts[i], [0, 1], meta=X, enforce_metadata=False)

    found = model.predict(lazy(X.iloc[:, ::-1])).compute()
    assert_array_equal(found, np.tile(model.predict(X), 2))
    with pytest.raises(ValueError, match=r"unexpected \['d'\]"):
        regressor().fit(lazy(X.assign(d=1.0)), np.arange(8))
    with pytest.raises(ValueError, match=r"lacks \['a'\]"):
        model.predict(lazy(X.drop(columns="a"))).compute()


@pytest.mark.parametrize("n_rows", [1, 100])
def test_records_may_lack_or_add_keys_but_not_misspell_them(n_rows):
    schema = infer(as_features([{"a": 1, "b": "x"}, {"a": 2, "b": "y", "c": 3}]))

    def read(record):
        table = schema.read(as_features([record] * n_rows))
        return [*np.nan_to_num(table.numbers[0], nan=-1), *texts(table)[0]]

    assert read({"c": 5, "b": "z", "a": 4}) == [4, 5, "z"]
    assert read({"b": "z"}) == [-1, -1, "z"]
    assert read({"id": 9, "a": 4, "b": "z"}) == [4, -1, "z"]
    with pytest.raises(ValueError, match=r"unknown keys \['A'\] and lacks \['a'\]"):
        read({"A": 4, "b": "z"})
    with pytest.raises(ValueError, match=r"Column 'a'.*'many'"):
        read({"a": "many"})


def test_rows_can_be_taken_from_string_views():
    views = pd.arrays.ArrowExtensionArray(pa.array([*"abc"], pa.string_view()))
    X = pd.DataFrame({"text": views, "number": [1, 2, 3]})
    assert take_rows(X, np.array([2, 0])).to_numpy().tolist() == [["c", 3], ["a", 1]]
    assert X["text"].dtype == views.dtype


@pytest.mark.parametrize("repeats", [1, 500])
def test_string_views_with_gaps_are_read_as_other_text(repeats):
    texts = ["north", None, "south"] * repeats
    views = pd.arrays.ArrowExtensionArray(pa.array(texts, pa.string_view()))
    X = pd.DataFrame({"site": views})
    keys = infer(X).read(X).keys
    assert keys.texts[keys.codes[:, 0]].tolist() == [text or "" for text in texts]


def follow(*records):
    """Read records one at a time, as a stream does."""
    schema = infer(as_features(records[:1]))
    tables = []
    for record in records:
        tables.append(schema.read(as_features([record]), grow=True))
        schema = tables[-1].schema
    return tables


def test_a_stream_of_single_records_ends_with_the_kinds_of_all():
    notes = [f"note {i} about the order that we sent" for i in range(60)]
    records = [
        {"n": "n/a", "day": None, "site": None, "note": notes[0], "debug": 1},
        *(
            {"n": f"{i}.5", "day": "2024-01-01T00:00Z", "site": "a", "note": note}
            for i, note in enumerate(notes)
        ),
        {"coupon": 5.0, "site": "b"},
    ]
    tables = follow(*records)
    schema = tables[-1].schema
    assert schema.kinds == infer(as_features(records)).kinds
    assert schema.kinds == ("number", "date", "category", "text", "number", "number")
    assert schema.zones[schema.numeric.index(1)] == "UTC"

    joined, whole = join_rows(*tables), schema.read(as_features(records))
    assert_array_equal(joined.numbers, whole.numbers)
    assert texts(joined) == texts(whole)
    assert joined.bag[:10].nnz == 0 and (joined.bag[-5:] != whole.bag[-5:]).nnz == 0
    stored = unpack_table(pack_table(joined), schema)
    assert texts(stored) == texts(joined) and (stored.bag != joined.bag).nnz == 0
    assert tables[0].schema.read(joined).widths == tables[0].widths


@pytest.mark.parametrize("number", [float, str])
def test_one_early_unclear_value_does_not_stop_a_stream_but_many_do(number):
    tables = follow({"a": "1,5"}, *({"a": number(i / 2)} for i in range(50)))
    assert tables[-1].numbers.tolist() == [[24.5]]
    with pytest.raises(ValueError, match="Column 'a' holds text such as"):
        follow(*({"a": f"{i},5"} for i in range(50)))


def test_familiar_rows_leave_the_very_same_schema():
    first, second = follow({"a": 1.0, "b": "x"}, {"b": "x", "a": 2.0})
    assert first.schema is second.schema


def test_a_sliding_window_holds_a_bounded_number_of_texts():
    first, *others = follow(*({"id": f"i{i}"} for i in range(1000)))
    window = first
    for table in others:
        window = take_rows(join_rows(window, table), slice(-10, None))
    assert texts(window) == [[f"i{i}"] for i in range(990, 1000)]
    assert len(window.keys.texts) < 300


@pytest.mark.filterwarnings("error")
def test_feature_names_can_be_hidden_and_put_back(regressor):
    X = pd.DataFrame(VALUES, columns=LABELS["text"])
    model = regressor(max_iter=1).fit(X, VALUES[:, 0])
    twin = copy.deepcopy(model)
    twin.feature_names_in_ = None
    assert pickle.loads(pickle.dumps(twin)).feature_names_in_ is None
    assert_array_equal(twin.predict(VALUES), model.predict(X))
    del twin.feature_names_in_
    assert not hasattr(twin, "feature_names_in_")
    twin.feature_names_in_ = model.feature_names_in_
    assert twin.feature_names_in_.tolist() == LABELS["text"]
    with pytest.raises(ValueError, match="rename the columns"):
        twin.feature_names_in_ = ["x", "y", "z"]
