import gc
import os
import shutil
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from second_opinion import paths
from second_opinion.errors import UserError
from second_opinion.features.weights import load_checkpoint
from second_opinion.runtime import progress
from second_opinion.storage import cache
from support import SHARED_DIRECTORY


@pytest.fixture(autouse=True)
def isolate_store_and_data(tmp_path, monkeypatch):
    """No test reads the user's data or store, or writes to them."""
    for kind in ("fit", "samples", "image"):
        cache.clear(kind)
    monkeypatch.setenv(paths.STORE_VARIABLE, str(tmp_path / "store"))
    monkeypatch.setenv(paths.DATA_VARIABLE, str(tmp_path / "data"))
    monkeypatch.setenv(progress.RELAY_VARIABLE, str(tmp_path / "progress.txt"))


@pytest.fixture(autouse=True, scope="session")
def limit_threads():
    """Test workers share the cores, and spin-waiting native threads would slow them tenfold."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for subprocesses
    with threadpool_limits(1):
        yield


@pytest.fixture
def disable_graph_optimization():
    """For a test that runs large graphs only a few times, where TensorFlow's Grappler costs more than it saves."""
    from second_opinion.runtime.backend import tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    cache.clear()  # an unoptimized graph may round differently, so no other test may reuse one


@pytest.fixture(scope="session")
def ended_pid():
    """The id of a process that has exited."""
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        return process.pid


def pytest_collection_finish():
    """Exclude the imported modules from garbage collection, and collect less often."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not SHARED_DIRECTORY.is_dir():
        pytest.skip("../shared is absent")
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    if item.get_closest_marker("weights"):
        try:
            load_checkpoint(item.callspec.params["name"])
        except UserError as error:
            pytest.skip(str(error))
