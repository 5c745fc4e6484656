"""The GPU route: the `paper` profile under JAX, here on the CPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from second_opinion import paths
from second_opinion.cli import main, runner
from second_opinion.runtime import gpu

JAX_CASES = ["tests/papers/paper_profile_cases.py", "tests/models/jax_cases.py"]
JAX_VARIABLES = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


def test_the_notebooks_and_the_trainer_run_under_jax():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *JAX_CASES]
    environment = os.environ | JAX_VARIABLES | {"PYTEST_ADDOPTS": ""}
    process = subprocess.run(command, cwd=paths.ROOT, env=environment, capture_output=True, text=True)
    assert (process.returncode, "skipped" in process.stdout) == (0, False), process.stdout[-6000:]


@pytest.fixture
def set_jax_platform(monkeypatch):
    """Replace JAX by a stub with one device, in a copy of the environment."""

    def set_platform(platform):
        devices = [SimpleNamespace(platform=platform)]
        monkeypatch.setitem(sys.modules, "jax", platform and SimpleNamespace(devices=lambda: devices))
        gpu.use_gpu.cache_clear()

    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"})
    yield set_platform
    gpu.use_gpu.cache_clear()


@pytest.mark.parametrize(("platform", "reason"), [("cpu", "JAX finds no GPU"), (None, "JAX is not installed")])
def test_the_command_warns_before_running_that_there_is_no_gpu(platform, reason, set_jax_platform, monkeypatch, capsys):
    set_jax_platform(platform)
    monkeypatch.setattr(runner, "run_plan", lambda plan: capsys.readouterr().err)
    assert f"{reason}. On two CPU cores, expect weeks" in main.main(["--profile", "paper"])
    assert "KERAS_BACKEND" not in os.environ


def test_any_accelerator_of_jax_selects_it_unless_a_back_end_is_set(set_jax_platform):
    set_jax_platform("gpu")
    assert (gpu.use_gpu(), os.environ["KERAS_BACKEND"]) == ("", "jax")
    set_jax_platform("gpu")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    assert "KERAS_BACKEND=tensorflow" in gpu.use_gpu()
