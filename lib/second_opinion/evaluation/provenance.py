"""The provenance of a record: the machine, library versions, resource usage and sample counts."""

import platform
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from second_opinion.datasets.cohort import Samples
from second_opinion.datasets.dataset import Dataset
from second_opinion.runtime import libraries
from second_opinion.storage.keys import hash_arrays


@cache
def _describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{match[1] if match else platform.processor()} ({platform.machine()}), {psutil.cpu_count()} cores"


def describe_machine() -> dict[str, Any]:
    """Return the current `date`, the installed `versions` and the `hardware`."""
    versions = {"python": platform.python_version()} | libraries.get_installed_versions()
    return {"date": time.strftime("%Y-%m-%d", time.gmtime()), "versions": versions, "hardware": _describe_hardware()}


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its local workers."""
    process = psutil.Process()
    cpu_seconds = sum(process.cpu_times()[:4])
    for worker in process.children():
        with suppress(psutil.Error):
            cpu_seconds += sum(worker.cpu_times()[:2])
    return float(cpu_seconds)


def get_peak_memory() -> int:
    """Return this process's peak resident set size, in bytes."""
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def hash_cohort_samples(samples: Samples) -> str:
    """Hash `X` and every column of the index."""
    return hash_arrays(samples.X, list(samples.index), pd.util.hash_pandas_object(samples.index).to_numpy())


def count_cohort_samples(dataset: Dataset, samples: Samples) -> dict[str, Any]:
    """Return the dataset's `copy`, and the counts per class in the `whole` dataset and in the `used` samples."""
    return {"copy": dataset.copy, "whole": _count_per_class(dataset.index), "used": _count_per_class(samples.index)}


def _count_per_class(index: pd.DataFrame) -> dict[str, dict[str, int]]:
    return {
        label: {"samples": len(rows), "patients": rows["group"][rows["group"] != ""].nunique()}
        for label, rows in index.groupby("label")
    }
