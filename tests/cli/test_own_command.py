"""`run_all.py own_data`, end to end."""

import base64
import csv
import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from own_files import make_patient_table, write_scans
from second_opinion import paths
from second_opinion.cli import main
from second_opinion.errors import UserError
from second_opinion.own import data_audit
from second_opinion.runtime.run_config import RunConfig
from second_opinion.storage.manifest import MANIFEST_NAME
from support import copy_project, run_all

pytestmark = pytest.mark.xdist_group("own")

SCRIPT, FORMULA, QUOTES = "<script>alert(1)</script>", "=cmd|' /C calc'!A0", "-\"{a}\" '$x$' \\n **é中** `b`"
FILES = ("own_data.html", "results.csv", "findings.json", "folds.csv", "review.md")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("own"))


def test_markup_and_formulas_in_a_table_are_escaped(project, tmp_path):
    table = make_patient_table(fault="leaking_column").replace({"Positive": SCRIPT, "Negative": FORMULA})
    table = table.rename(columns={"label": QUOTES, "ward": "<img src=x>", "age": "@SUM(A1)"})
    path, output_directory = tmp_path / "=1+1 {x} <b>'.csv", tmp_path / "out"
    table.to_csv(path, index=False)
    arguments = ["-p", "data", path, "-p", "label", QUOTES, "-p", "positive", SCRIPT]
    arguments += ["-p", "save", tmp_path / "pipeline"]
    process = run_all(project, "own_data", "--profile", "demo", *arguments, "--output-dir", output_directory)
    assert process.returncode == 0, process.stderr
    assert {file.name for file in output_directory.iterdir()} == {*FILES, ".gitignore", MANIFEST_NAME}

    (finding,) = json.loads((output_directory / "findings.json").read_text("utf-8"))
    assert (set(finding), finding["kind"]) == ({"kind", "status", "message"}, "leaking_column")
    page = BeautifulSoup((output_directory / "own_data.html").read_text("utf-8"), "html.parser")
    assert not page.select("script, img:not([src^='data:']), .so-stderr")
    assert page.select_one("main h2").text == "What to fix"
    assert "<img src=x>" in page.select_one("main ol").text
    assert f"with {SCRIPT} as the positive class" in page.select_one(".so-finding").text
    assert not page.select(".so-notice")
    downloads = [base64.b64decode(link["href"].split(",")[1]).decode() for link in page.select("a[download]")]
    csv_texts = [*downloads, (output_directory / "results.csv").read_text("utf-8")]
    cells = {cell for text in csv_texts for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {f"'{FORMULA}", "'@SUM(A1)", f"'{path.stem}"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]

    headline = pd.read_csv(output_directory / "results.csv").iloc[0]
    assert list(headline[["protocol", "model", "metric"]]) == ["grouped", "gradient_boosting", "accuracy"]
    assert page.select_one(".so-finding").text.startswith("On unseen patients")
    assert f"accuracy of {100 * headline['value']:.1f}%" in page.select_one(".so-finding").text
    assert not any(word in text for word in ("SECRET", "HIDDEN") for text in (str(page), *downloads, process.stdout))

    code = "from sys import argv; from second_opinion.own import Saved; "
    code += "Saved.load(argv[1]).predict(argv[2]).to_csv(argv[3])"
    subprocess.run([sys.executable, "-c", code, tmp_path / "pipeline", path, tmp_path / "new.csv"], check=True)
    assert (pd.read_csv(tmp_path / "new.csv")["predicted"] == table[QUOTES]).mean() > 0.6


def run_in_process(*arguments):
    return main.main(list(map(str, arguments)))


def test_images_and_identifiers_are_shown_only_on_request(project, tmp_path):
    image_directory, initial_paths = write_scans(tmp_path / "scans", fault="duplicates"), set(project.rglob("*"))
    arguments = ["own_data", "--profile", "demo", "-p", "data", image_directory]
    process = run_all(project, *arguments, "-p", "identifiers", False, "-p", "images", False)
    assert process.returncode == 0, process.stderr
    (default_directory,) = project.glob("runs/own_data-scans-*")
    new_paths = [path for path in set(project.rglob("*")) - initial_paths if "__pycache__" not in path.parts]
    assert {path.relative_to(project).parts[0] for path in new_paths} <= {"runs", ".store"}

    assert run_in_process(*arguments, "-p", "identifiers", True, "--images", "--output-dir", tmp_path / "shown") == 0
    for directory, is_shown in ((default_directory, False), (tmp_path / "shown", True)):
        text = "".join((directory / name).read_text("utf-8") for name in FILES)
        assert ("SECRET" in text, "HIDDEN" in text, "data-pixels" in text) == (is_shown,) * 3
        assert '"kind": "duplicates"' in text


def test_the_notebook_writes_what_the_command_does_and_both_can_fail_a_build(tmp_path):
    make_patient_table(fault="row_order").to_csv(tmp_path / "people.csv", index=False)
    notebook_copy = shutil.copy(paths.NOTEBOOKS / "own_data.ipynb", tmp_path)
    for name, notebook in {"command": "own_data", "kernel": notebook_copy}.items():
        options = ["--data", tmp_path / "people.csv", "--output-dir", tmp_path / name]
        assert run_in_process(notebook, *options, "--fail-on", "suspected") == 3
    for file_name in FILES[1:]:
        assert (tmp_path / "command" / file_name).read_text() == (tmp_path / "kernel" / file_name).read_text()
    assert run_in_process("own_data", *options, "--fail-on", "found") == 0  # a sorted file is only suspected


def test_a_user_error_is_one_line_and_writes_no_report(tmp_path, capsys):
    assert run_in_process("own_data", "-p", "data", tmp_path / "absent.csv", "--output-dir", tmp_path / "out") == 1
    assert capsys.readouterr().err.strip() == f"own_data failed: {tmp_path / 'absent.csv'} does not exist."
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_options_reach_the_audit_as_an_argument_and_not_through_the_environment(tmp_path, monkeypatch):
    calls = []

    def record_call(config, **parameters):
        calls.append((config.recompute, config.get_core_count(), RunConfig.from_environment()))
        raise UserError("stop")

    monkeypatch.setattr(data_audit, "audit_data", record_call)
    assert run_in_process("own_data", "--recompute", "--jobs", 3, "--output-dir", tmp_path) == 1
    assert calls == [(True, 3, RunConfig())]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output-dir", str(paths.ROOT / "docs")], "tracked files"),
        (["--output-dir", str(paths.REPORTS)], "standard build only"),
        (["--publish"], "standard build only"),
        (["shmdnn"], "runs alone"),
        (["-p", "images", "maybe"], "true or false"),
    ],
)
def test_incompatible_options_are_rejected(capsys, arguments, message):
    assert main.main(["own_data", *arguments]) == 2
    assert message in capsys.readouterr().err
