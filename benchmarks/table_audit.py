"""The audit of a table, against deepchecks' full suite. Each is timed as a whole process, from a file to a report.

Both get the same table, with its own split, and fit a gradient-boosted model. `faults` plants one fault in each of
several tables, and counts the conditions that fail on clean ones.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

CASES = ("1000", "100000", "faults")
# For each planted fault, our finding kinds and deepchecks' checks that count as detecting it.
FAULTS = {
    "copies": ({"duplicates", "split_overlap"}, {"Data Duplicates", "Train Test Samples Mix"}),
    "patients": ({"group_leakage", "split_overlap"}, set()),
    "smote": ({"synthetic_samples"}, set()),
    "column": ({"leaking_column"}, {"Feature Label Correlation", "Feature Label Correlation Change"}),
    "site": ({"split_confound"}, {"Feature Label Correlation", "Feature Label Correlation Change"}),
    "shift": ({"split_confound"}, {"Feature Drift", "Multivariate Drift"}),
}
CLEAN_TABLE_COUNT = 4


def get_peers(case: str) -> dict[str, str]:
    return {"deepchecks": "peers"}


def make_table(row_count: int, fault: str = "", seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    patient_index = np.arange(row_count) // (5 if fault == "patients" else 1)
    is_positive, is_test = (rng.random(row_count) < 0.3)[patient_index], rng.random(row_count) < 0.2
    columns: dict[str, Any] = {f"measure_{i}": rng.normal(0.3 * is_positive).round(3) for i in range(8)}
    columns |= {f"flag_{i}": rng.integers(2, size=row_count) for i in range(8)}
    columns |= {
        "age": rng.integers(20, 90, row_count)[patient_index],
        "height": rng.integers(150, 200, row_count)[patient_index],
    }
    columns |= {
        "site": rng.choice(list("abcd"), row_count),
        "code": 10_000 + 7 * rng.permutation(row_count)[patient_index],
    }
    rows = pd.DataFrame(columns).assign(label=is_positive.astype(int), split=np.where(is_test, "test", "train"))
    if fault != "patients":
        rows = rows.drop(columns="code")
    if fault == "copies":
        rows.iloc[: row_count // 10, :-1] = rows.iloc[-row_count // 10 :, :-1].to_numpy()
    if fault == "smote":
        numeric_columns, positive_indices = rows.columns[:-3], np.flatnonzero(is_positive)
        synthetic_indices, endpoint_indices = positive_indices[40:], rng.integers(20, size=len(positive_indices) - 40)
        start_points, end_points = (
            rows[numeric_columns].to_numpy(float)[positive_indices[endpoint_indices + first]] for first in (0, 20)
        )
        rows[numeric_columns] = rows[numeric_columns].astype(float)
        rows.loc[synthetic_indices, numeric_columns] = (
            start_points + rng.random((len(synthetic_indices), 1)) * (end_points - start_points)
        ).round(3)
    if fault == "column":
        rows["treated"] = (is_positive & (rng.random(row_count) < 0.7)).astype(int)
    if fault == "site":
        rows.loc[is_test, "site"] = np.where(is_positive[is_test], "a", "b")
    if fault == "shift":
        rows.loc[is_test, "measure_0"] += 2
    return rows


def _write_tables(case: str, scratch_directory: str) -> dict[str, Path]:
    table_arguments = {case: (int(case), "", 0)} if case.isdigit() else {name: (1000, name, 1) for name in FAULTS}
    if not case.isdigit():
        table_arguments |= {f"clean {seed}": (1000, "", seed) for seed in range(2, 2 + CLEAN_TABLE_COUNT)}
    files = {name: Path(scratch_directory, f"{name}.csv") for name in table_arguments}
    for name, file in files.items():
        if not file.exists():
            make_table(*table_arguments[name]).to_csv(file, index=False)
    return files


def _measure(
    case: str, scratch_directory: str, make_command: Any, read_alarms: Any, contender_index: int
) -> dict[str, Any]:
    alarms_by_table, start_time, start_cpu_seconds = {}, 0.0, 0.0
    for name, file in _write_tables(case, scratch_directory).items():
        output_directory = Path(scratch_directory, f"{name}-{contender_index}")
        start_time, start_cpu_seconds = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(make_command(file, output_directory), check=True, capture_output=True)
        alarms_by_table[name] = read_alarms(output_directory)
    if case.isdigit():
        return {
            "seconds": round(time.perf_counter() - start_time, 2),
            "cpu": round(sum(os.times()[2:4]) - start_cpu_seconds, 2),
        }
    detected_faults = [name for name, kinds in FAULTS.items() if kinds[contender_index] & alarms_by_table[name]]
    return {
        "found": detected_faults,
        "alarms on clean tables": [sorted(alarms_by_table[name]) for name in alarms_by_table if name not in FAULTS],
    }


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    def make_command(file: Path, output_directory: Path) -> list[Any]:
        script = Path(__file__).parents[1] / "run_all.py"
        return [sys.executable, script, "own_data", "--data", file, "--output-dir", output_directory]

    def read_alarms(output_directory: Path) -> set[str]:
        return {finding["kind"] for finding in json.loads((output_directory / "findings.json").read_text())}

    return _measure(case, scratch_directory, make_command, read_alarms, 0)


def measure_deepchecks(case: str, scratch_directory: str) -> dict[str, Any]:
    def make_command(file: Path, output_directory: Path) -> list[Any]:
        return [sys.executable, __file__, file, output_directory]

    return _measure(
        case,
        scratch_directory,
        make_command,
        lambda output_directory: set(json.loads((output_directory / "failed.json").read_text())),
        1,
    )


def _run_full_suite(file: str, output_directory: str) -> None:
    os.environ["DISABLE_LATEST_VERSION_CHECK"] = "1"  # disables a network request
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.suites import full_suite
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = pd.read_csv(file)
    rows["site"] = pd.factorize(rows["site"])[0]
    categorical_columns = [name for name in rows.columns[:-2] if rows[name].nunique() < 5 and name != "label"]
    train, test = (
        Dataset(
            rows[rows["split"] == split_name].drop(columns="split"), label="label", cat_features=categorical_columns
        )
        for split_name in ("train", "test")
    )
    model = HistGradientBoostingClassifier(learning_rate=0.15, max_iter=50, max_depth=4)
    result = full_suite().run(train, test, model.fit(train.features_columns, train.label_col))
    Path(output_directory).mkdir(exist_ok=True)
    result.save_as_html(f"{output_directory}/report.html")
    Path(output_directory, "failed.json").write_text(
        json.dumps([check_result.check.name() for check_result in result.get_not_passed_checks()])
    )


if __name__ == "__main__":
    _run_full_suite(*sys.argv[1:])
