"""The command, against release 0.2.0 of this project. Each runs in a separate clone, on the same libraries.

`command_line:recompute` takes hours, so it runs only when named. It reads the datasets in SECOND_OPINION_DATA.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

RELEASE = "92bee04"
ARGUMENTS = {"help": ["--help"], "check": ["--check"], "rebuild": [], "demo": ["--profile", "demo"]}
CASES = tuple(ARGUMENTS)


def get_peers(case: str) -> dict[str, str]:
    return {"release": "ours"}


def time_workload(commit: str, case: str, scratch_directory: str) -> dict[str, Any]:
    clone = Path(scratch_directory, commit)
    if not clone.exists():
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], clone], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=clone, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", clone / "lib"], check=True)
    command = [sys.executable, "run_all.py", *(ARGUMENTS | {"recompute": ["--recompute"]})[case]]
    environment, repeat_count = os.environ | {"PYTHONPATH": str(clone / "lib")}, 20 if case == "help" else 1
    start_time = time.perf_counter()
    for _ in range(repeat_count):
        subprocess.run(command, cwd=clone, env=environment, check=True)
    return {"seconds": round((time.perf_counter() - start_time) / repeat_count, 3)}


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    return time_workload("HEAD", case, scratch_directory)


def measure_release(case: str, scratch_directory: str) -> dict[str, Any]:
    return time_workload(RELEASE, case, scratch_directory)
