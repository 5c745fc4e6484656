"""Helpers that several test files share."""

import contextlib
import io
import os
import shutil
import socket
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd

from second_opinion import paths
from second_opinion.cli.notebooks import STANDALONE
from second_opinion.datasets import Samples
from second_opinion.runtime import progress

SHARED_DIRECTORY = paths.ROOT.parent / "shared"
REPORT_NAMES = sorted(path.stem for path in paths.NOTEBOOKS.glob("*.ipynb") if path.stem not in STANDALONE)
# The proxy's port is bound and never listens, so every HTTP request is refused at once.
_PROXY_SOCKET = socket.socket()
_PROXY_SOCKET.bind(("127.0.0.1", 0))
_PROXY_URL = f"http://127.0.0.1:{_PROXY_SOCKET.getsockname()[1]}"
OFFLINE_VARIABLES = dict.fromkeys(("https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY"), _PROXY_URL) | {
    "HF_HUB_OFFLINE": "1",
    "no_proxy": "",
    "NO_PROXY": "",
}


def copy_project(target):
    """Copy the source, notebooks, claims and published records to `target`, and return it."""
    for name in ("lib", "notebooks", "data/claims", "data/results"):
        shutil.copytree(paths.ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("run_all.py", "requirements.txt"):
        shutil.copy(paths.ROOT / name, target)
    return target


def make_offline_environment():
    """Return this process's environment without a data directory, a store or network access."""
    excluded_names = (paths.STORE_VARIABLE, paths.DATA_VARIABLE, progress.RELAY_VARIABLE)
    return {name: value for name, value in os.environ.items() if name not in excluded_names} | OFFLINE_VARIABLES


def run_all(project, *arguments):
    """Run the command offline in `project`, a directory from `copy_project`."""
    environment = make_offline_environment() | {"PYTHONPATH": str(project / "lib")}
    command = [sys.executable, "run_all.py", *map(str, arguments)]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, timeout=900)


def run_cells(name, until="## Provenance", **parameters):
    """Run a notebook's code in this process, up to the heading `until`, and return its variables."""
    variables = {"__name__": "__main__"}
    with contextlib.redirect_stdout(io.StringIO()):
        for cell in nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", 4).cells:
            if cell.cell_type == "markdown" and cell.source.startswith(until):
                break
            if cell.cell_type == "code":
                exec(cell.source, variables)
                variables |= parameters if "parameters" in cell.metadata.get("tags", ()) else {}
    return variables


def make_samples(X, labels, groups=""):
    index = pd.DataFrame({"sample": np.arange(len(X)).astype(str), "label": labels, "group": groups})
    return Samples(np.asarray(X), index)
