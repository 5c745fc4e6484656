"""A Dask cluster as a back end for joblib. It needs the `dask` extra."""

import hashlib
import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
from distributed import Client
from joblib.parallel import ParallelBackendBase, SequentialBackend
from threadpoolctl import threadpool_limits

from second_opinion.errors import UserError

CONNECT_TIMEOUT = 10  # seconds, for the scheduler and again for its first worker
MIN_SHARED_BYTES = 100_000  # an array of at least this size is sent once, not with each task


class _DaskBackend(ParallelBackendBase):
    """A replacement for joblib's Dask back end, which hangs if a worker with the only copy of the samples dies.

    With this one, the scheduler keeps each large array and resends it. Nested joblib calls are serial.
    """

    supports_retrieve_callback = True
    default_n_jobs = 1

    def __init__(self, client: Client) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.sent_arrays: dict[int, tuple[np.ndarray, Any]] = {}

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return 1 if n_jobs in (None, 1) else max(2, sum(self.client.nthreads().values()))

    def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
        return self.effective_n_jobs(n_jobs)

    def get_nested_backend(self) -> tuple[Any, None]:
        return SequentialBackend(nesting_level=1), None

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        array_futures = {}

        def get_array_id(value: Any) -> int | None:
            if not isinstance(value, np.ndarray) or value.nbytes < MIN_SHARED_BYTES:
                return None
            if id(value) not in self.sent_arrays:
                self.sent_arrays[id(value)] = value, self.client.submit(np.asarray, value, pure=False)
            array_futures[id(value)] = self.sent_arrays[id(value)][1]
            return id(value)

        class Pickler(cloudpickle.Pickler):
            persistent_id = staticmethod(get_array_id)

        Pickler(file := io.BytesIO()).dump(func)
        future = self.client.submit(
            _run_task, file.getvalue(), list(array_futures), *array_futures.values(), pure=False
        )
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()


def _run_task(task: bytes, array_ids: list[int], *arrays: np.ndarray) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, array_id: int) -> np.ndarray:
            return arrays[array_ids.index(array_id)]

    function = Unpickler(io.BytesIO(task)).load()  # may import more native libraries, which the limit must cover
    threadpool_limits(1)  # never restored: the BLAS limit is per process, and the worker's other threads rely on it
    return function()


def _hash_source() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


@contextmanager
def connect_cluster(scheduler: str) -> Iterator[None]:
    """Within the block, run joblib calls with more than one job on the Dask cluster at address `scheduler`.

    Raises `UserError` if the scheduler is unreachable, has no workers, or a worker's source code differs.
    """
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        except TimeoutError as error:
            raise UserError(f"The Dask cluster at {scheduler} has no workers. Start one with `dask worker`.") from error
        if any(digest != _hash_source() for digest in client.run(_hash_source, on_error="return").values()):
            raise UserError("A worker runs other code than this process. Install the same release on each.")
        with joblib.parallel_config(_DaskBackend(client)):
            yield
