"""The notebooks' parameters."""

import pytest

from second_opinion import paths
from second_opinion.cli.notebooks import read_declared_parameters
from second_opinion.datasets import locate
from second_opinion.errors import UserError
from second_opinion.report.page import Report
from support import REPORT_NAMES, run_cells

NOTEBOOKS = [paths.NOTEBOOKS / f"{name}.ipynb" for name in REPORT_NAMES if name != "index"]


@pytest.fixture(autouse=True)
def forbid_computation(monkeypatch):
    def raise_on_compute(*arguments, **options):
        raise UserError("a step has no current record")

    monkeypatch.setattr(locate, "load", raise_on_compute)
    monkeypatch.setattr("second_opinion.evaluation.recorder.Recorder._compute_record", raise_on_compute)
    monkeypatch.setattr(Report, "figure", lambda *arguments, **options: None)


@pytest.mark.parametrize(
    ("notebook", "parameter"), [(path.stem, name) for path in NOTEBOOKS for name in read_declared_parameters(path)]
)
def test_every_parameter_changes_what_is_computed(notebook, parameter):
    """With its defaults a notebook computes nothing, as the fresh-clone test shows."""
    with pytest.raises(UserError, match="a step has no current record"):
        run_cells(notebook, **{parameter: "paper" if parameter == "profile" else 7})


def test_the_index_follows_its_profile():
    overviews = [
        run_cells("index", until="## What do they have in common?", profile=profile)["overview"]
        for profile in ("standard", "paper")
    ]
    assert [overview.output_directory for overview in overviews] == [paths.REPORTS, paths.RUNS / "paper"]
