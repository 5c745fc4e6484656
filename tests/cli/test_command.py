import json
import re
import signal
import subprocess
import sys
import time
from itertools import takewhile

import nbformat
import psutil
import pytest
from bs4 import BeautifulSoup

from second_opinion import paths
from second_opinion.cli import main, publishing, runner
from second_opinion.cli.job import Job
from second_opinion.storage import outputs
from support import REPORT_NAMES, SHARED_DIRECTORY, copy_project, make_offline_environment, run_all

pytestmark = pytest.mark.xdist_group("command")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing", "no notebook called 'nothing'"),
        ("-p colour red", "Unknown parameter colour"),
        ("shmdnn -p runs 3", "Unknown parameter runs"),
        ("-p trials many", "trials must be a whole number"),
        ("-p trials 0", "trials must be a whole number"),
        ("--publish --profile demo", "standard build only"),
        ("--publish -p seed 1", "standard build only"),
        ("--check --recompute", "neither"),
        ("--data-dir /no/such/directory", "not a directory"),
        ("--verify -p seed 1", "refits the published models"),
        ("--jobs 0", "at least 1"),
    ],
)
def test_bad_options_stop_before_anything_runs(capsys, arguments, message):
    assert main.main(arguments.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "reports"),
        ("shmdnn --recompute", "reports"),
        ("--profile demo", "runs/demo"),
        ("-p seed 3", "runs/standard-seed=3"),
    ],
)
def test_only_the_standard_build_writes_to_reports(arguments, expected):
    assert main.make_plan(main.parse_arguments(arguments.split())).output_directory == paths.ROOT / expected


def write_notebook(path, *cells):
    """Write a notebook in which each string among `cells` is a code cell."""
    cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def copy_project_with_empty_index(target):
    """Copy the project for a test that does not read the index, which takes seconds to build."""
    write_notebook(copy_project(target) / "notebooks/index.ipynb", "pass")
    return target


def extract_numbers(path):
    """Return every number in a page's text and in its figures' alternative text."""
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser").main
    return re.findall(r"\d+(?:[.,]\d+)*", " ".join([page.get_text(" "), *(image["alt"] for image in page("img"))]))


def test_a_fresh_clone_rebuilds_the_published_reports_without_data_or_network(tmp_path):
    project = copy_project(tmp_path / "clone")
    process = run_all(project)
    assert process.returncode == 0, process.stderr
    assert "computing" not in process.stdout
    assert {file.name for file in (project / "reports").iterdir()} == {file.name for file in paths.REPORTS.iterdir()}
    for name in ("results.csv", "claims.csv"):
        assert (project / "reports" / name).read_text("utf-8") == (paths.REPORTS / name).read_text("utf-8")
    for name in REPORT_NAMES:
        rebuilt_numbers = extract_numbers(project / "reports" / f"{name}.html")
        assert len(rebuilt_numbers) > 100
        assert rebuilt_numbers == extract_numbers(paths.REPORTS / f"{name}.html"), (
            f"{name}.html is out of date: run --publish"
        )


def test_an_edit_outdates_just_the_records_that_depend_on_it(tmp_path):
    project = copy_project(tmp_path / "clone")
    for file_pattern, old, new in [
        ("models/comparators.py", "BernoulliRBM(units,", "BernoulliRBM(units, learning_rate=0.2,"),
        ("papers/shmdnn.py", "stride=32", "stride=4"),
        # No key covers a docstring, an error message or a chart.
        ("models/sigmoid_net.py", ':\n    """', ':\n    """Edited. '),
        ("models/network.py", 'Error(f"', 'Error(f"Edited. '),
        ("datasets/cohort.py", 'Error(f"', 'Error(f"Edited. '),
        ("rendering/charts/*.py", "\n    return ", "\n    pass\n    return "),
    ]:
        sources = {path: path.read_text("utf-8") for path in (project / "lib/second_opinion").glob(file_pattern)}
        assert any(old in source for source in sources.values()), file_pattern
        for path, source in sources.items():
            path.write_text(source.replace(old, new), "utf-8")
    process = run_all(project, "shmdnn", "--check")
    outdated_lines = {
        line.split(":")[0].strip(): line for line in process.stdout.partition("Out of date:\n")[2].splitlines()
    }
    expected = {
        f"shmdnn/{name}" for name in publishing.list_published_records("shmdnn") if ".dbn" in name or "patches" in name
    }
    assert process.returncode == 1
    assert set(outdated_lines) == expected
    assert "the source of DBN changed" in outdated_lines["shmdnn/ct-whole/published.dbn"]
    assert "stride was 32 and is now 4" in outdated_lines["shmdnn/ct-patches/published.shmdnn"]
    assert not (project / "reports").exists()


def test_a_failure_names_its_cell_and_does_not_stop_other_notebooks(tmp_path):
    project, output_directory = copy_project_with_empty_index(tmp_path / "clone"), tmp_path / "out"
    cell_sources = {
        "raises": "1 / 0",
        "exits": "import sys; sys.exit(0)",
        "dies": "import os; os._exit(1)",
        "works": "import beside; beside.SIX * 7",
    }
    for name, source in cell_sources.items():
        write_notebook(
            project / f"notebooks/{name}.ipynb", nbformat.v4.new_markdown_cell("# Title"), "x = 1", source, "y = 2"
        )
    (project / "notebooks/beside.py").write_text("SIX = 6")
    output_directory.mkdir()
    outputs.write_report(output_directory, "raises", "the last good report", [])
    process = run_all(project, *cell_sources, "aco_alo_svm", "-p", "seed", "5", "--output-dir", output_directory)

    assert process.returncode == 1
    assert "raises failed: cell 3 (1 / 0): ZeroDivisionError" in process.stderr
    assert "exits failed: cell 3 (import sys; sys.exit(0)) exited before" in process.stderr
    assert "dies failed: the kernel died in cell 3" in process.stderr
    for part in ("has to be computed", "multiclass-ct is needed", "data/raw/multiclass-ct", "--profile demo"):
        assert part in process.stderr
    assert {file.name for file in output_directory.glob("*.html")} == {"raises.html", "works.html", "index.html"}
    assert (output_directory / "raises.html").read_text() == "the last good report"
    assert "42" in (output_directory / "works.html").read_text("utf-8")


def run_job(notebook_path):
    plan = main.make_plan(main.parse_arguments([str(notebook_path), "--output-dir", str(notebook_path.parent)]))
    (scratch_directory := notebook_path.parent / "scratch").mkdir()
    job = Job(plan, notebook_path, scratch_directory)
    job.run()
    return job


def make_raising_cell(source):
    return nbformat.v4.new_code_cell(source, metadata={"tags": ["raises-exception"]})


def test_a_cell_tagged_raises_exception_shows_its_message_and_no_traceback(tmp_path):
    (tmp_path / "helper.py").write_text("def fail():\n    raise ValueError('size must be < 3')")
    job = run_job(write_notebook(tmp_path / "lesson.ipynb", make_raising_cell("import helper; helper.fail()"), "6 * 7"))
    assert job.failure is None
    text = BeautifulSoup((tmp_path / "lesson.html").read_text("utf-8"), "html.parser").main.get_text(" ")
    assert "ValueError: size must be < 3" in text
    assert "42" in text
    assert not [part for part in (str(tmp_path), "helper.py", "An Exception was encountered") if part in text]


def test_an_expected_error_does_not_hide_a_later_user_error(tmp_path):
    source = "from second_opinion.errors import UserError\nclass Derived(UserError): ...\nraise Derived('bad input')"
    job = run_job(write_notebook(tmp_path / "lesson.ipynb", make_raising_cell("1 / 0"), source))
    assert (job.failure.message, job.failure.is_user_error) == ("bad input", True)
    assert not (tmp_path / "lesson.html").exists()


def test_notebooks_start_in_order_of_their_published_cpu_time(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "PUBLISHED", tmp_path)
    records = {"fast/a": 5, "slow/a": 4, "slow/b": 4, "optimizers/a": 9, "fast/corrupt": None}
    for name, cpu_seconds in records.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "record.json").write_text(json.dumps({"provenance": {"cpu_seconds": cpu_seconds}}))
    notebook_paths = [tmp_path / f"{name}.ipynb" for name in ("optimizers", "fast", "slow", "unpublished")]
    assert runner.sort_by_cost(notebook_paths) == notebook_paths[::-1]


@pytest.mark.real_data
def test_an_edited_reader_retrains_nothing(tmp_path):
    project = copy_project_with_empty_index(tmp_path / "clone")
    reader = project / "lib/second_opinion/readers/tables.py"
    reader.write_text(reader.read_text("utf-8") + "\nassert read_table\n", "utf-8")
    # The method's steps suffice. --check lists the later steps' records as unused.
    cells = nbformat.read(notebook_path := project / "notebooks/egso_hdlm.ipynb", 4).cells
    write_notebook(notebook_path, *takewhile(lambda cell: not cell.source.startswith("## Departures"), cells))
    lines = run_all(project, "egso_hdlm", "--check").stdout.partition("Out of date:\n")[2].splitlines()
    outdated_lines = [line for line in lines if "no step uses it" not in line]
    assert outdated_lines
    assert all("/readings/" in line for line in outdated_lines)
    process = run_all(project, "egso_hdlm", "--data-dir", SHARED_DIRECTORY / "data")
    assert (process.returncode, "computing" in process.stdout) == (0, False), process.stderr


@pytest.mark.real_data
def test_a_build_with_data_withholds_its_images_and_verify_refits_the_headline(tmp_path):
    project = copy_project_with_empty_index(tmp_path / "clone")
    process = run_all(project, "aco_alo_svm", "--data-dir", SHARED_DIRECTORY / "data")
    assert (process.returncode, "computing" in process.stdout) == (0, False), process.stderr
    page = (project / "reports/aco_alo_svm.html").read_text("utf-8")
    assert ("so-withheld" in page, "data-pixels" in page, str(tmp_path) in page) == (True, False, False)

    process = run_all(project, "aco_alo_svm", "--verify", "--data-dir", SHARED_DIRECTORY / "data")
    match = re.search(r"(\d+) of 300 predictions differ, in 1 headline", process.stdout)
    assert int(match[1]) <= 15, process.stdout  # another processor rounds differently


def test_ctrl_c_leaves_no_process_and_a_build_writes_nothing_in_the_checkout(tmp_path):
    project = copy_project_with_empty_index(tmp_path / "clone")
    initial_paths = set(project.rglob("*"))
    source = "import subprocess, time\nsubprocess.Popen(['sleep', '100'], start_new_session=True)\ntime.sleep(100)"
    slow_path, quick_path = (
        write_notebook(tmp_path / "slow.ipynb", source),
        write_notebook(tmp_path / "quick.ipynb", "1"),
    )
    environment = make_offline_environment() | {"PYTHONPATH": str(project / "lib"), "PYTHONDONTWRITEBYTECODE": "1"}
    options = {"cwd": project, "env": environment}
    command = [sys.executable, "run_all.py", "--output-dir", tmp_path / "out"]
    subprocess.run([*command, quick_path], check=True, **options)
    assert set(project.rglob("*")) == initial_paths

    with psutil.Popen([*command, slow_path], preexec_fn=restore_sigint_handler, **options) as process:
        while not any(child.name() == "sleep" for child in process.children(recursive=True)):
            assert process.poll() is None
            time.sleep(0.1)
        descendants = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(descendants, timeout=3)[1])


def restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN
