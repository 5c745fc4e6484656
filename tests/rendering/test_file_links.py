"""Relative links from a report to records and source files."""

from pathlib import Path

import pytest

from second_opinion import paths
from second_opinion.rendering.file_links import make_relative_href
from second_opinion.runtime.run_config import RunConfig


@pytest.mark.parametrize(
    ("output_directory", "target", "is_installed", "expected"),
    [
        ("home/clone/reports", "home/clone/data/results/a/b", False, "../data/results/a/b"),
        ("home/clone/reports/new", "home/clone/lib/a.py", False, "../../lib/a.py"),
        ("home/clone/reports", "home/clone/.store/records/key", False, ""),
        ("home/clone/reports", "home/clone/lib/site-packages/a.py", True, ""),
        ("home/clone/runs/local", "home/clone/.store/records/a #1", False, "../../.store/records/a%20%231"),
        ("home/clone/runs/local", "home/venv/a.py", True, "../../../venv/a.py"),
        ("home/output", "store/key", False, "../../store/key"),
        ("output", "home/clone/lib/a.py", False, ""),
        (None, "home/clone/lib/a.py", False, ""),
    ],
)
def test_a_link_is_relative_and_is_omitted_if_it_would_break_or_reveal_a_local_path(
    tmp_path, monkeypatch, output_directory, target, is_installed, expected
):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(paths, "ROOT", tmp_path / "home/clone")
    monkeypatch.setattr(paths, "REPORTS", tmp_path / "home/clone/reports")
    monkeypatch.setattr(paths, "INSTALLED", is_installed)
    config = RunConfig(output_dir=output_directory and str(tmp_path / output_directory))
    assert make_relative_href(tmp_path / target, config) == expected
