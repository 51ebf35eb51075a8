"""Nested work on the threads of one process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn

from dask_wnn._parallel.executors import DaskExecutor, Executor


def test_idle_threads_help_the_last_task_with_its_own_calls():
    with Executor(2) as executor:
        meeting = threading.Barrier(2, timeout=30)

        def job(n_calls):
            return sorted(executor.map(meeting.wait, [()] * n_calls))

        assert executor.map(job, [(2,), (0,)]) == [[0, 1], []]


def test_nested_calls_keep_their_order_and_raise_their_errors():
    with Executor(3) as executor:

        def job(n):
            return executor.map(divmod, [(i, n) for i in range(5)])

        found = executor.map(job, [(n,) for n in range(1, 9)])
        assert found == [[divmod(i, n) for i in range(5)] for n in range(1, 9)]
        with pytest.raises(ZeroDivisionError):
            executor.map(job, [(1,), (0,)])


@pytest.mark.parametrize("kind", [Executor, DaskExecutor])
def test_tasks_run_under_the_callers_scikit_learn_settings(kind, scheduler):
    with kind(2) as executor, sklearn.config_context(working_memory=77):
        found = executor.compute(executor.map(sklearn.get_config, [(), ()]))
    assert [config["working_memory"] for config in found] == [77, 77]


@pytest.mark.parametrize("kind", [Executor, DaskExecutor])
def test_a_fit_in_a_parallel_search_keeps_to_its_share(kind, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")  # As joblib's processes have it.
    assert kind(None).threads.count == 3
    with ThreadPoolExecutor(1) as search:
        assert search.submit(lambda: kind(None).threads.count).result() == 1
