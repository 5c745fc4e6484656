"""The docs' examples run, as they are printed."""

import re
import shlex
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest

from second_opinion import paths
from support import copy_project, make_offline_environment, run_all

DOCS = paths.ROOT / "docs"


def read_page(page):
    return (DOCS / page).read_text("utf-8")


def find_examples(text, language="python"):
    examples = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    assert examples
    return examples


@pytest.mark.parametrize("page", ["auditing.md", "checks.md", "library.md", "own-data.md"])
def test_the_examples_on_a_page(page, monkeypatch, tmp_path):
    monkeypatch.chdir(paths.ROOT if page == "auditing.md" else tmp_path)
    variables = {}
    for example in find_examples(read_page(page)):
        exec(example, variables)


def add_sixth_paper(project, steps):
    """Create the three files that the headings of `steps` name, from the examples under them."""
    module, claims, notebook = (project / re.match(r"Write `(.+)`", step)[1] for step in steps)
    assert not any(path.exists() for path in (module, claims, notebook))
    module.write_text(*find_examples(steps[0]))
    claims.write_text(*find_examples(steps[1], "csv"))
    cells = [nbformat.v4.new_code_cell(source) for source in find_examples(steps[2])]
    cells[0].metadata["tags"] = ["parameters"]
    heading = nbformat.v4.new_markdown_cell(*find_examples(steps[2], "markdown"))
    nbformat.write(nbformat.v4.new_notebook(cells=[heading, *cells]), notebook)


def test_a_sixth_paper_with_a_new_dataset_is_three_files(tmp_path):
    project = copy_project(tmp_path / "clone")
    *file_steps, run_step = re.split(r"^## \d\. ", read_page("extending.md"), flags=re.M)[1:]
    add_sixth_paper(project, file_steps)
    build_command, own_data_command = map(shlex.split, find_examples(run_step, "sh")[0].splitlines())

    process = run_all(project, *build_command[2:])
    assert process.returncode == 0, process.stderr
    output_directory = project / "runs/demo"
    index_page, paper_page = ((output_directory / f"{name}.html").read_text("utf-8") for name in ("index", "gwo_elm"))
    assert 'href="gwo_elm.html' in index_page
    assert "GWO-ELM" in index_page
    assert "Wisconsin Breast Cancer" in paper_page
    assert "<title>GWO-ELM" in paper_page
    assert not re.findall(r".{0,80}COVID.{0,80}", paper_page)
    assert pd.read_csv(output_directory / "claims.csv")["measured"].item() > 0.6

    scores = pd.read_csv(output_directory / "results.csv").query("model == 'gwo_elm'").set_index("metric")["value"]
    tables = map(pd.read_csv, project.glob(".store/records/*/predictions.csv.gz"))
    (predictions,) = (table for table in tables if "train" in set(table["split"]))  # the controls keep only test rows
    confusion = pd.crosstab(*predictions.query("split == 'test'")[["label", "predicted"]].to_numpy().T)
    precisions = np.diag(confusion) / confusion.sum()
    assert precisions["malignant"] != precisions["benign"]
    assert scores["precision"] == pytest.approx(precisions["malignant"], abs=1e-6)

    # The second command and the Python example share a process, because importing takes longer than either.
    script = (
        f"import runpy, sys\nsys.argv = {own_data_command[1:]}\n"
        "try:\n    runpy.run_path(sys.argv[0], run_name='__main__')\n"
        "except SystemExit as exit:\n    assert not exit.code\n"
    ) + find_examples(run_step)[0]
    environment = make_offline_environment() | {"PYTHONPATH": str(project / "lib")}
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=project, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert pd.read_csv(next(project.glob("runs/own_data-*/results.csv")))["model"][0] == "gwo_elm"
    assert process.stdout.endswith("['benign' 'malignant']\n")


def test_help_and_check_never_import_tensorflow(tmp_path):
    project = copy_project(tmp_path / "clone")
    (project / "lib/sitecustomize.py").write_text(
        "import os, sys\n"
        "def record_import(event, arguments):\n"
        "    if event == 'import' and arguments[0] in ('tensorflow', 'keras', 'sklearn'):\n"
        f"        open(os.path.join({str(tmp_path)!r}, arguments[0] + '.seen'), 'w').close()\n"
        "sys.addaudithook(record_import)\n"
    )
    for option in ("--help", "--check"):
        assert run_all(project, "aco_alo_svm", option).returncode == 0
    assert [file.stem for file in tmp_path.glob("*.seen")] == ["sklearn"]
