"""What any release stored opens, predicts as it did, and learns on."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from dask_wnn import SlidingWindowLearner, WNNClassifier, load, save
from tests.stored.generate import answer, columns_for, table

STORED = Path(__file__).with_name("stored")
FILES = sorted([*STORED.glob("*/*.wnn"), *STORED.glob("*/*.pickle")])
each_file = pytest.mark.parametrize(
    "file", FILES, ids=lambda file: f"{file.parent.name}/{file.name}"
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """A stored learner writes its checkpoint to the working directory."""
    monkeypatch.chdir(tmp_path)


def read(file):
    return load(file) if file.suffix == ".wnn" else pickle.loads(file.read_bytes())


def expected(file):
    name = file.stem.replace("checkpoint", "learner")
    return json.loads(file.with_name("expected.json").read_text())[name]


@each_file
def test_it_predicts_the_same_also_when_stored_again(file):
    model = read(file)
    twins = [model, pickle.loads(pickle.dumps(model))]
    if file.suffix == ".wnn":
        save(model, "again.wnn")
        twins.append(load("again.wnn"))
    for twin in twins:
        assert_allclose(answer(file.stem, twin), expected(file), atol=2e-5)


@pytest.mark.parametrize(
    "file",
    [file for file in FILES if file.stem not in ("selector", "mixed", "multilabel")],
    ids=lambda file: f"{file.parent.name}/{file.name}",
)
def test_it_learns_on_without_losing_what_it_knew(file):
    model = read(file)
    X, y, labels = table(400, 2)
    X = columns_for(file.stem, X)

    def current():
        return getattr(model, "estimator_", model)

    y = labels if hasattr(current(), "classes_") else y
    before, first = current().score(X[200:], y[200:]), answer(file.stem, model)
    learn = getattr(model, "update", None) or model.partial_fit
    for start in range(0, 200, 20):
        learn(X[start : start + 20], y[start : start + 20])
    assert (answer(file.stem, model) != first).any()
    assert current().score(X[200:], y[200:]) > before - 0.05


@pytest.mark.parametrize("file", sorted(STORED.glob("*/checkpoint.wnn")))
def test_a_learner_resumes_from_its_checkpoint(file):
    model = WNNClassifier((6,), random_state=0)
    learner = SlidingWindowLearner(model, checkpoint=shutil.copy(file, "copy.wnn"))
    assert (learner.n_batches_, learner.n_rows_) == (20, 400)
    assert len(learner.history_) == 20
    assert_allclose(answer("learner", learner), expected(file), atol=2e-5)
