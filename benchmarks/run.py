"""Time this project and each peer on the same workloads, serially, each in a new process with an empty store.

A benchmark module has `CASES`, `get_peers(case)`, and `measure_NAME(case, scratch_directory)` for "ours" and each peer.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
BENCHMARKS = (
    "optimizer_speed",
    "backbones",
    "training",
    "texture_features",
    "score_consistency",
    "duplicate_detection",
    "table_audit",
    "command_line",
)


def run_measurement(python: str, benchmark: str, contender: str, case: str, scratch_directory: str) -> dict[str, Any]:
    code = f"import json, sys, {benchmark}; print('\\n' + json.dumps({benchmark}.measure_{contender}(*sys.argv[1:])))"
    with tempfile.TemporaryDirectory() as store:
        environment = os.environ | {"SECOND_OPINION_STORE": store, "SECOND_OPINION_PROGRESS": os.devnull}
        command = [python, "-c", code, case, scratch_directory]
        process = subprocess.run(command, cwd=BENCHMARK_DIRECTORY, env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{contender} failed on {case}:\n{process.stderr[-2000:]}")
    return dict(json.loads(process.stdout.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}, or NAME:CASE (default: all)"
    )
    parser.add_argument(
        "--peers", type=Path, default=BENCHMARK_DIRECTORY.parent / ".peers", help="the peers' virtual environment"
    )
    arguments = parser.parse_args()
    interpreters = {"ours": sys.executable, "peers": str(arguments.peers.absolute() / "bin/python")}
    for benchmark, _, selected_cases in (name.partition(":") for name in arguments.names or BENCHMARKS):
        module = importlib.import_module(benchmark)
        with tempfile.TemporaryDirectory() as scratch_directory:
            for case in selected_cases.split(",") if selected_cases else module.CASES:
                our_result = run_measurement(sys.executable, benchmark, "ours", case, scratch_directory)
                print(f"{benchmark}: {case}\n  ours: {our_result}", flush=True)
                for peer, environment in module.get_peers(case).items():
                    peer_result = run_measurement(interpreters[environment], benchmark, peer, case, scratch_directory)
                    time_keys = [key for key in our_result if key.endswith("seconds") and key in peer_result]
                    ratios = ", ".join(f"{peer_result[key] / our_result[key]:.1f}x in {key}" for key in time_keys)
                    print(f"  {peer}: {peer_result}\n    we are {ratios}", flush=True)


if __name__ == "__main__":
    main()
