"""Trials and folds give the same results wherever they run."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future

import joblib
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from second_opinion.errors import UserError
from second_opinion.evaluation import Categorical, Published, Real, SwarmSearchCV
from second_opinion.evaluation.steps import evaluate_all_samples
from second_opinion.models import ELM, MLP
from second_opinion.optimizers import GWO, RandomSearch
from second_opinion.runtime import cluster as dask_backend
from second_opinion.runtime import parallel
from support import make_samples

pytestmark = [
    pytest.mark.xdist_group("parallel"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
]

X, y = make_classification(4000, 40, random_state=0)  # large enough to be shared among the workers, and not copied


def run_traced_search(trace_directory, kill_at=None):
    """Return a search's trials. Each fit creates a file named by its pid. Fit number `kill_at` kills its process."""
    trace_directory.mkdir()

    def scorer(model, X, y):
        assert joblib.effective_n_jobs(None) == 1  # or an estimator's internal loops would be parallel too
        (trace_directory / f"{os.getpid()}-{time.time_ns()}").touch()
        if kill_at and len(list(trace_directory.iterdir())) >= kill_at and not (trace_directory / "killed").exists():
            (trace_directory / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return model.score(X, y)

    space = {"pca__n_components": Categorical([5, 10, 20, 30, -1]), "elm__C": Real(1e-4, 1, log=True)}
    search = SwarmSearchCV(
        make_pipeline(PCA(), ELM(32)), space, GWO(4), 12, scoring=scorer, n_jobs=parallel.get_worker_count()
    )
    search.fit(X, y)
    assert set(search.trials_["status"]) >= {"trained", "failed"}
    return search.trials_.drop(columns=["seconds", "error"])


def list_pids(trace_directory):
    return {int(file.name.partition("-")[0]) for file in trace_directory.glob("*-*")}


def test_local_workers_agree_with_a_serial_run_though_one_dies(tmp_path):
    with parallel.use_workers(2):
        parallel_trials = run_traced_search(tmp_path / "parallel", kill_at=10)
    assert parallel_trials.equals(run_traced_search(tmp_path / "serial"))
    assert (tmp_path / "parallel/killed").exists()
    assert os.getpid() not in list_pids(tmp_path / "parallel")


def test_joblibs_parallel_config_parallelizes_a_search():
    """No candidate fails, because joblib restarts its workers after each failure."""
    parent_pid = os.getpid()

    def is_in_worker(model, X, y):
        return float(os.getpid() != parent_pid)

    search = SwarmSearchCV(RidgeClassifier(), {"alpha": Real(0.1, 1)}, n_trials=2, scoring=is_in_worker)
    with joblib.parallel_config(n_jobs=2):
        search.fit(X[:40], y[:40])
    assert search.best_score_ == 1


def test_workers_end_with_a_process_that_is_killed():
    code = (
        "import os, time\nfrom second_opinion.runtime import parallel\n"
        "with parallel.use_workers(2):\n    parallel.run_parallel('', os.getpid, [()] * 2)\n    print(flush=True)\n"
        "    parallel.run_parallel('', time.sleep, [(100,)] * 2)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    assert len(workers) >= 2
    _, alive = psutil.wait_procs(workers, timeout=8)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_a_cluster_agrees_with_a_serial_run_though_a_worker_is_killed_half_way(tmp_path):
    arguments = MLP(hidden=8, epochs=2), make_samples(X, y.astype(str)), Published(runs=2)
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        parallel.use_workers(1, cluster.scheduler_address),
    ):
        parallel_trials = run_traced_search(tmp_path / "parallel", kill_at=12)
        predictions = evaluate_all_samples(*arguments).tables["predictions"]
    assert parallel_trials.equals(run_traced_search(tmp_path / "serial"))
    assert predictions.equals(evaluate_all_samples(*arguments).tables["predictions"])
    assert (tmp_path / "parallel/killed").exists()
    assert len(list_pids(tmp_path / "parallel") - {os.getpid()}) >= 2


def test_a_cluster_with_no_workers_or_with_other_code_is_refused(monkeypatch):
    monkeypatch.setattr(dask_backend, "CONNECT_TIMEOUT", 1)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        with pytest.raises(UserError, match="has no workers"), parallel.use_workers(1, cluster.scheduler_address):
            pass
        cluster.scale(1)
        cluster.wait_for_workers(1)
        monkeypatch.setattr(dask_backend, "_hash_source", os.getpid)
        with pytest.raises(UserError, match="other code"), parallel.use_workers(1, cluster.scheduler_address):
            pass


class ScriptedClient:
    """A Dask client that runs tasks on submission, except those in `delayed_indices`.

    These finish during the next `nthreads` request, which joblib makes as it starts the next call.
    """

    def __init__(self, delayed_indices=()):
        self.delayed_indices, self.delayed_tasks, self.task_count = delayed_indices, [], 0

    def nthreads(self):
        while self.delayed_tasks:
            self.run_task(*self.delayed_tasks.pop())
        return {"worker": 2}

    def submit(self, function, *arguments, pure):
        future = Future()
        if self.task_count in self.delayed_indices:
            self.delayed_tasks.append((future, function, arguments))
        else:
            self.run_task(future, function, arguments)
        self.task_count += 1
        return future

    def run_task(self, future, function, arguments):
        try:
            future.set_result(function(*arguments))
        except ValueError as error:
            future.set_exception(error)


def run_search(n_jobs):
    """Return the trials of one generation on two folds: a valid candidate, then an invalid one."""
    space, optimizer = {"alpha": Categorical([-1, 1])}, RandomSearch()
    search = SwarmSearchCV(RidgeClassifier(), space, optimizer, 4, cv=2, random_state=1, n_jobs=n_jobs)
    return search.set_params(pre_dispatch="all").fit(X[:40], y[:40]).trials_.drop(columns="seconds")


@pytest.mark.parametrize("delayed_indices", [{2}, set()], ids=["late_callback", "queued_task"])
def test_a_task_of_an_aborted_call_does_not_fail_the_next_candidate(delayed_indices):
    """Tasks 2 and 3 are the invalid candidate's. One aborts the call, and the other is still running or queued."""
    expected = run_search(n_jobs=1)
    assert list(expected.query("status != 'repeat'")["status"]) == ["trained", "failed"]
    with joblib.parallel_config(dask_backend._DaskBackend(ScriptedClient(delayed_indices))):
        pd.testing.assert_frame_equal(run_search(n_jobs=2), expected)


def test_a_task_does_not_restore_the_thread_limit_that_concurrent_tasks_rely_on():
    with threadpool_limits(2), joblib.parallel_config(dask_backend._DaskBackend(ScriptedClient())):
        joblib.Parallel(2)([joblib.delayed(abs)(1)])
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
