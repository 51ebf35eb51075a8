import dask
import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings
from sklearn.callback import FitCallback

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster():
    """Two one-thread worker processes. Tests that harm workers start their own."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(params=["synchronous", "threads", "distributed"])
def scheduler(request):
    """Run a test under each of Dask's schedulers."""
    if request.param == "distributed":
        request.getfixturevalue("client")
        yield request.param
    else:
        with dask.config.set(scheduler=request.param):
            yield request.param


class AfterEachPass(FitCallback):
    """A scikit-learn callback that calls ``action(number)``; True stops the fit."""

    def __init__(self, action):
        self.action = action

    def on_fit_task_end(self, estimator, context):
        return context.task_name == "pass" and self.action(context.task_id)
