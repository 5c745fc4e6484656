"""Parallel execution: threads for per-image work, and joblib for trials and splits."""

import os
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib
import psutil

from second_opinion.runtime import progress

MAX_ATTEMPTS = 3

T = TypeVar("T")
_worker_count: ContextVar[int | None] = ContextVar("jobs", default=None)


def map_in_threads(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Yield `function(item)` in order, from a thread pool with bounded prefetch. `function` must release the GIL."""
    thread_count = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(thread_count) as pool:
        futures: deque[Future[T]] = deque()
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > 4 * thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def get_worker_count() -> int | None:
    """Return the worker count that `use_workers` set, or None to defer to `joblib.parallel_config`."""
    return _worker_count.get()


@contextmanager
def use_workers(jobs: int, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, run searches and splits on `jobs` local processes, or on the Dask cluster at `scheduler`.

    With `jobs=1`, they run in this process. An estimator's internal loops stay serial, to keep their summation order.
    """
    token = _worker_count.set(-1 if scheduler else jobs)
    try:
        with _connect_cluster(scheduler) if scheduler else _configure_local_workers():
            yield
    finally:
        _worker_count.reset(token)


def _configure_local_workers() -> Any:
    return joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_exit_with_parent, initargs=(os.getpid(),)
    )


def _exit_with_parent(parent_pid: int) -> None:
    """Start a thread that exits this worker when its parent process ends, even if that is killed."""

    def poll_parent(process: psutil.Process) -> None:
        while process.is_running() and os.getppid() == initial_ppid:
            time.sleep(0.5)
        os._exit(1)

    initial_ppid = os.getppid()
    threading.Thread(target=poll_parent, args=(psutil.Process(parent_pid),), daemon=True).start()


def _connect_cluster(scheduler: str) -> Any:
    from second_opinion.runtime.cluster import connect_cluster  # Dask is optional

    return connect_cluster(scheduler)


def is_lost_worker(error: BaseException) -> bool:
    """Return whether an error from joblib means that a worker died, rather than that its task raised."""
    return isinstance(error, BrokenExecutor | CancelledError) or type(error).__module__.startswith("distributed")


@contextmanager
def _discard_aborted_tasks() -> Iterator[None]:
    """On an error, detach the unfinished tasks of each `joblib.Parallel` call that it aborted.

    A scikit-learn search makes all its calls on one `Parallel`, and ours continue after a candidate fails. joblib
    leaks the aborted call into the next one, which then fails a valid candidate, in two ways:

    - `_ready_batches` keeps the tasks that were not dispatched, and the next call runs them first.
    - The next call clears `_aborting` before it replaces `_call_id`. A late callback in that interval is accepted.
      On Dask the interval includes a request to the scheduler.

    scikit-learn keeps the `Parallel` in a local variable, so only the traceback gives access to it on every back end.
    """
    try:
        yield
    except Exception as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            pool = frame.f_locals.get("self")
            if isinstance(pool, joblib.Parallel) and hasattr(pool, "_ready_batches"):  # absent if n_jobs=1
                with pool._lock:
                    pool._call_id, pool._ready_batches = None, queue.Queue()
        raise


def retry_on_lost_worker(work: Callable[[], T]) -> T:
    """Call `work`, which uses joblib, and retry if a worker dies. A failed attempt leaves no pending task."""
    for _ in range(MAX_ATTEMPTS - 1):
        try:
            with _discard_aborted_tasks():
                return work()
        except Exception as error:
            if not is_lost_worker(error):
                raise
            progress.log_progress(f"a worker was lost ({type(error).__name__}); running its tasks again")
    with _discard_aborted_tasks():
        return work()


def run_parallel(title: str, function: Callable[..., T], tasks: list[tuple[Any, ...]]) -> list[T]:
    """Return `function(*task)` for each task, in order, computed on the workers under a progress bar."""
    results: list[T] = []

    def run_remaining_tasks() -> list[T]:
        pool = joblib.Parallel(get_worker_count() if len(tasks) > 1 else 1, batch_size=1, return_as="generator")
        for result in pool(joblib.delayed(function)(*task) for task in tasks[len(results) :]):
            results.append(result)
            bar.update()
        return results

    with progress.make_progress_bar(title, len(tasks)) as bar:
        return retry_on_lost_worker(run_remaining_tasks)
