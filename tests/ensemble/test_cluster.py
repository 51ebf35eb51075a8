import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB

from dask_wnn import ReorderingEnsembleClassifier
from tests.conftest import AfterEachPass


def outcome(model, X, y, chunks=150):
    model.fit(X if chunks is None else da.from_array(X, chunks=chunks), y)
    return [*model.predict_proba(X).flat, *model.error_correlations_.flat]


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_every_scheduler_gives_the_same_model(
    ensemble, network, blobs, scheduler, sampling
):
    members = [network(max_iter=2), network(max_iter=3, n_replicas=2), GaussianNB()]
    model = ensemble(members, sampling=sampling)
    with dask.config.set(scheduler="synchronous"):
        expected = outcome(model, *blobs)
    assert_array_equal(outcome(model, *blobs), expected)
    assert model.score(*blobs) > 0.9  # Though the partitions are sorted by label.


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
def test_threads_and_one_chunk_give_the_model_of_numpy(ensemble, blobs, sampling):
    expected = outcome(ensemble(sampling=sampling, n_jobs=1), *blobs, None)
    for chunks in None, -1:
        model = ensemble(sampling=sampling, n_jobs=2)
        assert_array_equal(outcome(model, *blobs, chunks), expected)


@pytest.mark.parametrize("sampling", ["reorder", "partition"])
@pytest.mark.parametrize("kinds", ["n", "o", "no"], ids=["networks", "others", "both"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_lazy_source_is_read_three_times_at_most(
    ensemble, network, blobs, sampling, kinds, method
):
    def read(block):
        reads.append(len(block))
        return block

    members = [network() if kind == "n" else GaussianNB() for kind in kinds]
    model, reads = ensemble(members, 4, sampling=sampling, refit=True), []
    X = da.from_array(blobs[0], chunks=200).map_blocks(read, meta=np.empty((0, 4)))
    getattr(model, method)(X, blobs[1])
    assert 600 <= sum(reads) <= 3 * 600


def test_trials_and_target_statistics_give_the_same_model_on_a_cluster(client):
    ids = np.random.default_rng(0).integers(30, size=600)
    frame = pd.DataFrame(
        {"id": ids.astype(str), "when": pd.date_range("2020", periods=600)}
    )
    frame["id"] = "id" + frame["id"]
    X, y = dd.from_pandas(frame, npartitions=3), ids % 2
    model = ReorderingEnsembleClassifier(None, 2, sampling="partition", random_state=0)
    with dask.config.set(scheduler="synchronous"):
        expected = model.fit(X, y).predict_proba(frame)
    assert_array_equal(model.fit(X, y).predict_proba(frame), expected)
    assert model.score(frame, y) > 0.95


def test_a_killed_worker_does_not_change_the_model(ensemble, blobs):
    def kill_once(number):
        if not killed:
            holdings = client.has_what()
            victim = max(holdings, key=lambda worker: len(holdings[worker]))
            killed.append(client.run(os.getpid)[victim])
            os.kill(killed[0], signal.SIGKILL)

    killed, expected = [], outcome(ensemble(), *blobs)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        model = ensemble().set_callbacks(AfterEachPass(kill_once))
        assert_array_equal(outcome(model, *blobs), expected)
        assert killed

        # The workers' limit, not this machine's, is what another member must fit.
        X = da.zeros((44_000, 1000), chunks=(4000, -1))
        with pytest.raises(MemoryError, match="1,000 MB of a worker"):
            ensemble(GaussianNB()).fit(X, da.arange(44_000, chunks=4000) % 2)
