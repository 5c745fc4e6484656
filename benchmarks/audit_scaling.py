"""`python benchmarks/audit_scaling.py table|images COUNT [OPTION ...]`: own_data's time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow
from PIL import Image
from pyarrow import csv

import generated_images


def write_table(directory: Path, count: int) -> Path:
    """Write 24 generated columns of mixed types, with five rows per patient."""
    rng, patient = np.random.default_rng(0), np.random.default_rng(1).permutation(count) // 5
    is_positive = rng.random(count // 5 + 1)[patient] < 0.3
    columns = {f"measure_{i}": rng.normal(0.3 * is_positive).round(3) for i in range(8)}
    columns |= {f"flag_{i}": rng.integers(2, size=count) for i in range(10)}
    columns |= {f"place_{i}": rng.choice([f"town {n}" for n in range(40)], count) for i in range(2)}
    columns |= {"seen": np.datetime64("2020-01-01") + rng.integers(365, size=count), "patient": patient}
    columns |= {"record_id": rng.permutation(count), "label": np.where(is_positive, "positive", "negative")}
    csv.write_csv(pyarrow.Table.from_pandas(pd.DataFrame(columns)), directory / "generated.csv")
    return directory / "generated.csv"


def write_images(directory: Path, count: int) -> Path:
    """Write generated 256 px JPEG files, ten per patient."""
    for i in range(count):
        pixels = generated_images.make_image(i, 256)
        pixels[96:160:2, 96:160] //= 1 + i // 10 % 2
        file = directory / "generated" / ("normal", "sick")[i // 10 % 2] / f"patient {i // 10}" / f"{i}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(file)
    return directory / "generated"


def main(kind: str, count: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch_directory:
        data = {"table": write_table, "images": write_images}[kind](Path(scratch_directory), int(count))
        command = [sys.executable, Path(__file__).parents[1] / "run_all.py", "own_data", "--data", data]
        start_time, peak_memory, cpu_seconds_by_pid = time.perf_counter(), 0, {}
        process = psutil.Popen(
            [*command, *options, "--output-dir", f"{scratch_directory}/out"],
            env=os.environ | {"SECOND_OPINION_STORE": f"{scratch_directory}/store"},
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                peak_memory = max(peak_memory, sum(member.memory_info().rss for member in process_tree))
                cpu_seconds_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in process_tree}
            time.sleep(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds, cpu_seconds = time.perf_counter() - start_time, sum(cpu_seconds_by_pid.values())
    print(f"{kind}, {count}: {seconds:.0f} s, {cpu_seconds:.0f} CPU s, {peak_memory / 1e9:.1f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
