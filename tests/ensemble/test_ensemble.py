import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.callback import ScoringMonitor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from dask_wnn import ReorderingEnsembleClassifier, WNNClassifier, load, save
from dask_wnn._ensemble.combining import COMBINERS
from tests.conftest import AfterEachPass

NOT_FOR_NETWORKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "Weighted and repeated rows fall into different minibatches."
    )
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        ReorderingEnsembleClassifier(WNNClassifier(preset="shallow"), 2),
        ReorderingEnsembleClassifier(GaussianNB(), 2),
    ],
    expected_failed_checks=lambda model: (
        NOT_FOR_NETWORKS if isinstance(model.estimator, WNNClassifier) else {}
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked(ensemble):
    check_dataframe_column_names_consistency("Ensemble", ensemble())


@pytest.fixture(scope="module")
def messy():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.choice(["Ulm", "Graz", "Bern"], 600),
            "level": pd.array(rng.integers(9, size=600), "Int64"),
            "when": pd.date_range("2020", periods=600),
        },
        index=np.arange(600) * 2,
    )
    frame.loc[frame.index[::7], "level"] = pd.NA
    frame["y"] = np.where((frame["town"] == "Ulm") | frame["level"].isna(), "in", "out")
    return frame


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_a_messy_lazy_frame_gives_aligned_lazy_answers(ensemble, messy, sampling):
    frame = dd.from_pandas(messy, npartitions=4)
    frame = frame[frame["when"] > "2020-06-01"]  # The first partition is now empty.
    X = frame.drop(columns="y")
    model = ensemble(sampling=sampling).fit(X, frame["y"])
    answered = frame.assign(p=model.predict(X)).compute()
    assert (answered["p"] == answered["y"]).mean() == model.score(X, frame["y"]) > 0.95
    chances = model.predict_proba(X).compute()
    assert chances.columns.tolist() == ["in", "out"]
    assert_array_equal(chances, model.predict_proba(X.compute()))


def test_lazy_prediction_is_one_task_a_partition(ensemble, blobs):
    X = da.from_array(blobs[0], chunks=100)
    model = ensemble().fit(*blobs)
    lazy, expected = model.predict_proba(X), model.predict_proba(blobs[0])
    assert len(dict(lazy.dask)) - len(dict(X.dask)) == 6
    model.set_params(combiner="max").partial_fit(*blobs)
    assert_array_equal(lazy.compute(), expected)


def test_many_rows_are_answered_as_few_are(ensemble, network, blobs):
    model = ensemble([network(), GaussianNB()], threshold=None, n_jobs=2).fit(*blobs)
    many = model.predict_proba(np.tile(blobs[0], (120, 1)))
    assert_array_equal(many, np.tile(model.predict_proba(blobs[0]), (120, 1)))
    assert model.predict_proba(blobs[0][:0]).shape == (0, 3)


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_multilabel_targets_work_with_every_combiner(ensemble, network, sampling):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = (X > 0).astype(int)
    model = ensemble(network(max_iter=10), sampling=sampling).fit(X, y)
    opinions = [member.predict_proba(X) for member in model.estimators_]
    assert_allclose(model.predict_proba(X), np.mean(opinions, axis=0), atol=1e-12)
    for name in COMBINERS:
        assert model.set_params(combiner=name).score(X, y) > 0.85


def test_rows_of_zero_weight_change_nothing(ensemble, blobs):
    X, y = blobs
    weights = np.arange(600) % 3
    spoiled = np.where(weights[:, None], X, 1e6), np.where(weights, y, 0)
    one, other = (ensemble().fit(*data, weights) for data in (blobs, spoiled))
    assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert_array_equal(one.error_correlations_, other.error_correlations_)


def test_two_rows_are_enough(ensemble, network):
    model = ensemble(network(max_iter=50)).fit([[0.0], [1.0]], ["a", "b"])
    assert model.predict([[0.0], [1.0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("member", [None, GaussianNB()])
def test_bad_data_is_named_and_leaves_the_model_as_it_was(ensemble, blobs, member):
    X, y = blobs
    model = ensemble(member).fit(X, y)
    before = model.predict_proba(X)
    for message, data, validation in [
        ("only one class", (X, y * 0), {}),
        ("no rows", (X[:0], y[:0]), {}),
        ("Every sample_weight is zero", (X, y, y * 0), {}),
        ("infinity", (X + np.inf, y), {}),
        ("y_val: The label 3", (X, y), {"X_val": X, "y_val": y + 1}),
        ("y_val has 4 column", (X, y), {"X_val": X, "y_val": X > 0}),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data, **validation)
    assert_array_equal(model.predict_proba(X), before)


def test_save_and_load_keep_everything(ensemble, network, messy, tmp_path):
    X, y = messy.drop(columns="y"), messy["y"]
    members = [network(), network(scaling="robust", class_weight={"in": 2.0})]
    model = ensemble(members, 3, combiner="weighted").fit(X, y)
    save(model, tmp_path / "model")
    twins = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for twin in twins:
        assert repr(twin) == repr(model)
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert_array_equal(twin.error_correlations_, model.error_correlations_)
    expected = model.partial_fit(X, y).predict_proba(X)
    for twin in twins:
        assert_array_equal(twin.partial_fit(X, y).predict_proba(X), expected)


def test_other_members_are_pickled_but_not_saved(ensemble, blobs, tmp_path):
    model = ensemble(GaussianNB()).fit(*blobs)
    assert pickle.loads(pickle.dumps(model)).score(*blobs) == model.score(*blobs)
    with pytest.raises(TypeError, match="GaussianNB"):
        save(model, tmp_path / "model")


def test_training_a_member_by_hand_leaves_the_ensemble_alone(ensemble, blobs):
    model = ensemble().fit(*blobs)
    before = model.predict_proba(blobs[0])
    member = model.estimators_[0].partial_fit(blobs[0], blobs[1][::-1])
    assert isinstance(member, WNNClassifier)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(blobs[0]), before
    )


def test_the_progress_bar_counts_passes(ensemble, blobs, capsys):
    ensemble().fit(*blobs)
    assert capsys.readouterr() == ("", "")
    ensemble(verbose=1, refit=False).fit(*blobs)
    assert "4/4" in capsys.readouterr().err


def test_the_columns_are_described(ensemble, messy):
    columns = ensemble().fit(messy.drop(columns="y"), messy["y"]).columns_
    assert columns["kind"].tolist() == ["category", "number", "date"]
    assert columns.loc["town", "values"] == 3
    assert columns.loc["level", "missing"] == pytest.approx(86 / 600)


def test_sparse_rows_are_taken_if_every_member_takes_them(ensemble, network, blobs):
    assert not get_tags(ensemble([network(), GaussianNB()])).input_tags.sparse
    model, X = ensemble([network(), LogisticRegression()]), csr_array(blobs[0])
    assert get_tags(model).input_tags.sparse
    assert model.fit(X, blobs[1]).score(X, blobs[1]) > 0.9


def test_a_scoring_monitor_sees_the_ensemble_after_each_pass(ensemble, network, blobs):
    monitor = ScoringMonitor(scoring_train="accuracy")
    model = ensemble([network(), GaussianNB()]).set_callbacks(monitor).fit(*blobs)
    log = monitor.get_logs().train_scores_as_pandas
    scores = log.query("task_name == 'pass'")["accuracy"]
    assert len(scores) == 4 + 4  # The network is fitted again.
    assert scores.iloc[-1] == model.score(*blobs)


@pytest.mark.parametrize("last", [1, 5, 9])
def test_a_callback_can_stop_the_fit(ensemble, network, blobs, last):
    def stop(number):
        seen.append(number)
        return number == last

    members, seen = [network(), network(scaling=None), GaussianNB()], []
    model = ensemble(members, threshold=None).set_callbacks(AfterEachPass(stop))
    assert model.fit(*blobs).score(*blobs) > 0.9
    assert seen == [*range(last + 1)]
    assert model.selected_.tolist() == [True, last > 3, True]


@pytest.mark.parametrize("last", [1, 4])
def test_an_interrupted_fit_resumes_from_checkpoints(
    ensemble, network, blobs, tmp_path, last
):
    def fit(name, action):
        member = network(checkpoint=tmp_path / name)
        model = ensemble(member, threshold=None, random_state=None)
        return model.set_callbacks(AfterEachPass(action)).fit(*blobs)

    def interrupt(number):
        if number == last:
            raise KeyboardInterrupt

    whole, rest = [], []
    expected = fit("whole", whole.append).predict_proba(blobs[0])
    with pytest.raises(KeyboardInterrupt):
        fit("broken", interrupt)
    assert_array_equal(fit("broken", rest.append).predict_proba(blobs[0]), expected)
    assert len(rest) == len(whole) - (last + 1)
