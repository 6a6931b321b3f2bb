import os
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mixreg.core.workers import Workers


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_calls_that_overlap_in_threads_leave_blas_as_it_was():
    entered, may_leave, seen = threading.Event(), threading.Event(), []

    def later_call():
        with Workers():
            entered.set()
            may_leave.wait()
            seen.append(blas_threads())

    before, thread = blas_threads(), threading.Thread(target=later_call)
    if before == {1}:
        pytest.skip("BLAS has one thread here anyway")
    with Workers():
        thread.start()
        entered.wait()
    may_leave.set()
    thread.join()
    assert seen == [{1}]
    assert blas_threads() == before
    with threadpool_limits(1, "blas"):  # which another thread's hold on the setting would ignore
        assert blas_threads() == {1}


def processes(n_jobs, /, **config):
    with joblib.parallel_config(**config), Workers(n_jobs) as workers:
        outcomes = workers.spread(lambda item: (item * 2, os.getpid()), range(6))
    assert [double for double, _ in outcomes] == [0, 2, 4, 6, 8, 10]
    return {process for _, process in outcomes}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_tasks_go_to_a_backend_of_processes(backend):
    assert os.getpid() not in processes(None, backend=backend, n_jobs=2)


@pytest.mark.parametrize(
    ("n_jobs", "config"),
    [
        (None, {"backend": "loky", "n_jobs": 1}),
        (1, {"backend": "loky"}),
        (1, {"backend": "loky", "n_jobs": 2}),
        (2, {"backend": "threading"}),
        (2, {"backend": "sequential"}),
        (2, {}),
    ],
)
def test_no_process_is_started_unasked(n_jobs, config):
    assert processes(n_jobs, **config) == {os.getpid()}
