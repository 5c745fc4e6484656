"""The wheel, unpacked outside the checkout."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from second_opinion import paths
from support import make_offline_environment


def test_a_wheel_rebuilds_a_report_in_any_directory_and_ignores_registered_kernels(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=paths.ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site-packages")
    installed_paths = set((tmp_path / "site-packages").rglob("*"))
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps({"argv": ["false"], "language": "python"}))
    (working_directory := tmp_path / "any {directory}").mkdir()
    (working_directory / "numpy.py").write_text("raise SystemExit('a local module shadowed a library')")

    variables = {
        "PYTHONPATH": str(tmp_path / "site-packages"),
        "JUPYTER_PATH": str(tmp_path),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [Path(sys.executable).with_name("second-opinion"), "aco_alo_svm"]
    process = subprocess.run(
        command, cwd=working_directory, env=make_offline_environment() | variables, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    rows = (working_directory / "reports/results.csv").read_text("utf-8").splitlines()
    assert len(rows) > 100
    assert set(rows) <= set((paths.REPORTS / "results.csv").read_text("utf-8").splitlines())
    assert set((tmp_path / "site-packages").rglob("*")) == installed_paths
