import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from dask_wnn import ReorderingEnsembleClassifier, WNNClassifier


def test_default_members_are_presets_that_a_clone_trains_alike(blobs):
    X, y = blobs
    model = ReorderingEnsembleClassifier(threshold=None, random_state=0).fit(X, y)
    assert len({member.random_state for member in model.estimators_}) == 12
    assert model.score(X, y) > 0.95
    presets = {member.preset: member for member in model.estimators_}
    assert len(presets) > 1 and "auto" not in presets
    for member in presets.values():
        twin = clone(member).fit(X, y)
        assert twin.members_.equals(member.members_)
        for name in "n_iter_", "batch_size_", "learning_rate_init_", "n_replicas_":
            assert getattr(twin, name) == getattr(member, name)
        assert np.mean(twin.predict(X) == member.predict(X)) > 0.98


def test_default_members_do_not_lose_to_a_constant_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4400, 10)), rng.integers(2, size=4400)
    model = ReorderingEnsembleClassifier(None, 3, random_state=0).fit(X[:400], y[:400])
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 1.02 * np.log(2)


def test_a_member_is_one_network_unless_it_asks_for_a_blend(ensemble, blobs):
    members = [WNNClassifier(max_iter=10), WNNClassifier(max_iter=10, n_members=3)]
    lone, blend = ensemble(members, threshold=None).fit(*blobs).estimators_
    assert lone.n_members == lone.n_members_ == 1
    assert blend.n_members == blend.n_members_ == 3
    assert blend.score(*blobs) > 0.95
    assert blend.feature_importances_.argmin() == 3  # The one column of noise.
    assert members[0].n_members == "auto"


def test_a_list_gives_mixed_members_in_turn(ensemble, network, blobs):
    members = [
        network(hidden_layer_sizes=(5,), solver="sgd", momentum=0.5, random_state=7),
        GaussianNB(),
        network(hidden_layer_sizes=(9, 4), scaling=None, max_iter=6, n_replicas=3),
        network(early_stopping=True, class_weight="balanced", mix_partitions=False),
    ]
    model = ensemble(members, 5, threshold=None, refit=False).fit(*blobs)
    first, bayes, deep, stopping, repeat = model.estimators_
    assert (first.hidden_layer_sizes_, first.n_iter_) == ((5,), 4)
    assert first.random_state == 7 != repeat.random_state
    assert (deep.hidden_layer_sizes_, deep.n_iter_, deep.n_replicas_) == ((9, 4), 6, 3)
    assert stopping.validation_loss_curve_ and not first.validation_loss_curve_
    assert bayes.class_count_.sum() == 540
    assert all(member.score(*blobs) > 0.9 for member in model.estimators_)
    opinions = [member.predict_proba(blobs[0]) for member in model.estimators_]
    assert_allclose(model.predict_proba(blobs[0]), np.mean(opinions, 0), atol=1e-12)
    assert not hasattr(members[0], "classes_") and not hasattr(members[1], "classes_")


def test_each_network_keeps_its_own_class_weights(ensemble, network):
    X, y = np.zeros((400, 1)), np.arange(400) % 10 == 0
    members = [network(max_iter=10), network(max_iter=10, class_weight="balanced")]
    fitted = ensemble(members, threshold=None).fit(X, y).estimators_
    chances = [member.predict_proba(X)[0, 1] for member in fitted]
    assert_allclose(chances, [0.1, 0.5], atol=0.07)


def test_copies_get_their_own_seeds_inside_pipelines_too(ensemble, blobs):
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0))
    members = ensemble(pipeline, threshold=None).fit(*blobs).estimators_
    assert len({member[-1].random_state for member in members}) == 3


@pytest.mark.parametrize("restart_rows", [0, 1000])
def test_a_refit_teaches_networks_the_held_out_rows(
    ensemble, network, monkeypatch, restart_rows
):
    monkeypatch.setattr("dask_wnn._ensemble.defaults.RESTART_ROWS", restart_rows)
    X, y = np.eye(80), np.arange(80) % 2  # Only a row itself tells its label.
    scores = [
        ensemble(network(max_iter=40), validation_fraction=0.5, refit=refit)
        .fit(X, y)
        .score(X, y)
        for refit in (False, True)
    ]
    assert scores[0] < 0.9 < scores[1]


def test_nested_parameters_work_in_a_search(ensemble, blobs):
    X, y = blobs[0], blobs[0][:, 3] ** 2 > 0.5
    grid = {"estimator__learning_rate_init": [1e-7, 0.03], "combiner": ["mean", "vote"]}
    search = GridSearchCV(ensemble(), grid, cv=2).fit(X, y)
    assert search.best_params_["estimator__learning_rate_init"] == 0.03
    assert search.best_estimator_.estimators_[0].learning_rate_init_ == 0.03


@pytest.mark.parametrize("lazy", [False, True])
def test_other_members_get_raw_frames_and_weights(ensemble, lazy):
    frame = pd.DataFrame({"text": ["good day", "bad day"] * 100, "n": 1.0})
    y = np.array(["yes", "no"] * 50 + ["no", "yes"] * 50)
    words = make_column_transformer((CountVectorizer(), "text"))
    X = dd.from_pandas(frame, npartitions=3) if lazy else frame
    model = ensemble(make_pipeline(words, LogisticRegression()))
    model.fit(X, y, np.repeat([1.0, 9.0], 100))
    assert_array_equal(np.asarray(model.predict(X))[:2], ["no", "yes"])


def test_categories_that_differ_by_partition_stay_categories(ensemble):
    frame = pd.DataFrame({"town": np.repeat(["a", "b", "c"], 100)})
    X = dd.from_pandas(frame, npartitions=3).astype("category")
    y = frame["town"] == "b"
    model = ensemble(HistGradientBoostingClassifier(max_iter=10), 2).fit(X, y)
    assert model.score(X, y) == 1


def test_a_share_too_large_for_memory_is_refused(ensemble, blobs, monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 30_000)
    X = da.from_array(blobs[0], chunks=200)
    with pytest.raises(MemoryError, match=r"GaussianNB.*sampling='partition'"):
        ensemble(GaussianNB()).fit(X, blobs[1])
    model = ensemble(GaussianNB(), sampling="partition").fit(X, blobs[1])
    assert model.score(*blobs) > 0.95


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), LinearRegression(), GaussianNB, [], "wnn", [None]]
)
def test_members_without_probabilities_are_refused(ensemble, blobs, estimator):
    with pytest.raises(ValueError, match="a classifier with predict_proba"):
        ensemble(estimator).fit(*blobs)


def test_what_members_cannot_learn_is_refused_by_name(ensemble, network, blobs):
    X, y = blobs
    with pytest.raises(ValueError, match="KNeighborsClassifier, takes no weights"):
        ensemble(KNeighborsClassifier()).fit(X, y, np.ones(600))
    with pytest.raises(ValueError, match=r"Multilabel.*GaussianNB"):
        ensemble(GaussianNB()).fit(X, X > 0)
    with pytest.raises(ValueError, match="'max_iter' parameter of WNNClassifier"):
        ensemble(network(max_iter=0)).fit(X, y)
    with pytest.raises(ValueError, match="class_weight names"):
        ensemble(network(class_weight={"0": 2.0})).fit(X, y)
    with pytest.raises(ValueError, match="lists 2 members"):
        ensemble([network(), network()], 1).fit(X, y)
    with pytest.raises(ValueError, match="member, GaussianNB, whose share has 540"):
        ensemble(GaussianNB()).fit(X * np.nan, y)
