import copy
import pickle
import uuid
from decimal import Decimal

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import SGDRegressor

from dask_wnn import (
    ReorderingEnsembleClassifier,
    SlidingWindowLearner,
    WNNClassifier,
    WNNRegressor,
    load,
    save,
)


@pytest.mark.parametrize("way", ["save", "pickle", "checkpoint"])
@pytest.mark.parametrize("window", ["auto", 2, 4])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (WNNClassifier(random_state=0), "y"),
        (WNNRegressor(dropout=0.1, random_state=0), "a"),
        (ReorderingEnsembleClassifier(WNNClassifier(), 2, random_state=0), "y"),
    ],
    ids=["classifier", "regressor", "ensemble"],
)
def test_a_resumed_stream_equals_an_unbroken_one(
    frames, tmp_path, estimator, target, window, way
):
    path = tmp_path / "new" / "learner.wnn" if way == "checkpoint" else tmp_path / "l"
    options = {"checkpoint": path, "checkpoint_every": 4} if way == "checkpoint" else {}
    unbroken = SlidingWindowLearner(estimator, window)
    learner = SlidingWindowLearner(estimator, window, **options)
    for i, frame in enumerate(frames(11)):
        if i % 4 == 0 and way == "save":
            save(learner, path)
            learner = load(path)
        elif i % 4 == 0 and way == "pickle":
            learner = pickle.loads(pickle.dumps(learner))
        elif i % 4 == 0:
            learner = SlidingWindowLearner(estimator, window, **options)
        y = frame.pop(target)
        unbroken.update(frame, y)
        learner.update(frame, y)
    pd.testing.assert_frame_equal(learner.history_, unbroken.history_, check_exact=True)
    assert_array_equal(learner.predict(frame), unbroken.predict(frame))


def test_checkpoints_are_periodic(batches, new_learner, tmp_path):
    learner = new_learner(checkpoint=tmp_path / "l.wnn", checkpoint_every=4)
    for batch in batches(6):
        learner.update(*batch)
    assert load(learner.checkpoint).n_batches_ == 4
    learner.write_checkpoint()
    assert load(learner.checkpoint).n_batches_ == 6
    assert [path.name for path in tmp_path.iterdir()] == ["l.wnn"]


def test_a_batch_that_cannot_be_checkpointed_is_not_learned(
    batches, new_learner, tmp_path
):
    learner = new_learner(checkpoint=tmp_path / "gone" / "l.wnn", checkpoint_every=2)
    learner.update(*batches()[0])
    (tmp_path / "gone").rmdir()
    with pytest.raises(FileNotFoundError):
        learner.update(*batches()[1])
    assert len(learner.history_) == learner.estimator_.n_iter_ == 1


@pytest.mark.parametrize(
    "other",
    [None, WNNClassifier(), SlidingWindowLearner(WNNClassifier(solver="adamax"))],
    ids=["notes", "estimator", "another learner"],
)
def test_another_file_is_never_taken_for_the_checkpoint(new_learner, tmp_path, other):
    path = tmp_path / "precious"
    path.write_text("notes")
    if other is not None:
        save(other, path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="precious"):
        new_learner(checkpoint=path)
    assert path.read_bytes() == before


def test_other_libraries_models_are_pickled_not_saved(batches, tmp_path):
    learner, (first, second) = SlidingWindowLearner(SGDRegressor()), batches(2)
    learner.update(*first)
    with pytest.raises(TypeError, match="SGDRegressor"):
        save(learner, tmp_path / "l.wnn")
    twin = pickle.loads(pickle.dumps(learner))
    assert twin.update(*second).metrics == learner.update(*second).metrics


@pytest.mark.parametrize(
    "members",
    [[WNNClassifier((4,))] * 3, [WNNClassifier((4,)), WNNClassifier((5,))]],
    ids=["more", "other"],
)
def test_other_ensemble_members_are_refused(batches, tmp_path, members):
    def start(members):
        ensemble = ReorderingEnsembleClassifier(members)
        return SlidingWindowLearner(
            ensemble, checkpoint=tmp_path / "l", checkpoint_every=1
        )

    start([WNNClassifier((4,))] * 2).update(*batches()[0])
    assert start([WNNClassifier([4], n_jobs=2)] * 2).n_batches_ == 1
    with pytest.raises(ValueError, match="not a learner of"):
        start(members)


def test_a_fitted_model_resumes_only_the_stream_that_it_started(batches):
    def start(model):
        return SlidingWindowLearner(model, checkpoint=path, checkpoint_every=1)

    path, (first, second) = f"memory://{uuid.uuid4().hex}/l", batches(2)
    model = WNNClassifier((4,), max_iter=2, random_state=0)
    learner = start(clone(model).fit(*first))
    learner.update(*second)
    for same in model, clone(model).fit(*first), learner.estimator_:
        assert start(same).n_batches_ == 1
    with pytest.raises(ValueError, match="did not start from this fitted model"):
        start(model.fit(*second))


def test_what_cannot_be_saved_is_refused_at_once(tmp_path):
    class Subclass(WNNRegressor):
        pass

    with pytest.raises(TypeError, match="Subclass"):
        SlidingWindowLearner(Subclass(), checkpoint=tmp_path / "l")
    learner = SlidingWindowLearner(WNNRegressor(), checkpoint=tmp_path / "l")
    learner.update([[0.0], [1.0]], pd.Series([Decimal("0.5"), Decimal(2)]))
    learner.write_checkpoint()
    assert load(tmp_path / "l").n_rows_ == 2


def test_a_parameter_that_differs_is_named(batches, tmp_path):
    def start(**parameters):
        model = WNNClassifier(random_state=0, **parameters)
        return SlidingWindowLearner(model, checkpoint=path, checkpoint_every=1)

    path = tmp_path / "l"
    start().update(*batches()[0])
    assert start(n_members=1).n_batches_ == 1  # What "auto" came to.
    for name, value in ("n_members", 3), ("solver", "adamax"):
        with pytest.raises(ValueError, match=f"parameter {name} differs"):
            start(**{name: value})


def test_a_shallow_copy_cannot_overwrite_newer_progress(batches, new_learner, tmp_path):
    learner = new_learner(checkpoint=tmp_path / "l", checkpoint_every=1)
    first, second, third = batches(3)
    learner.update(*first)
    twin = copy.copy(learner)
    learner.update(*second)
    with pytest.raises(ValueError, match="older copy"):
        twin.update(*third)
    assert load(tmp_path / "l").metrics_ == learner.metrics_
