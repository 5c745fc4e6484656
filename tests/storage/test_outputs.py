"""No command overwrites an input, a file that it did not write, or an edited one, and reports/ holds nothing local."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
from matplotlib.figure import Figure

from second_opinion import paths
from second_opinion.cli import main, own_data, runner
from second_opinion.cli.export import redact_local_paths
from second_opinion.cli.job import Job
from second_opinion.errors import UserError
from second_opinion.evaluation import Study
from second_opinion.rendering import file_links, notebook_page
from second_opinion.report import page
from second_opinion.runtime.run_config import RunConfig
from second_opinion.storage import outputs
from second_opinion.storage.manifest import MANIFEST_NAME


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "output").mkdir()
    return tmp_path / "output"


@pytest.fixture(autouse=True)
def skip_the_run(monkeypatch):
    """`cli.main` returns 0 where it would start the work."""
    monkeypatch.setattr(own_data, "run_own_data", lambda plan: 0)
    monkeypatch.setattr(runner, "run_plan", lambda plan: 0)


def write_audit(directory, version=1):
    events = [{"kind": "file", "name": name, "text": f"version\n{version}\n"} for name in ("review.md", "folds.csv")]
    events.append({"kind": "report", "results": [{"value": version}]})
    outputs.write_report(directory, "own_data", f"page {version}", events)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def run_command(directory, *arguments):
    return main.main([*map(str, arguments), "--output-dir", str(directory)])


def test_unmodified_outputs_are_replaced_after_a_move_a_deletion_or_crlf_conversion(directory, tmp_path):
    write_audit(directory)
    expected = read_files(directory)
    write_audit(directory, version=2)
    moved = directory.rename(tmp_path / "clone")
    (moved / "folds.csv").unlink()
    for path in moved.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (moved / "notes.txt").write_bytes(b"notes")
    assert run_command(moved, "own_data") == 0
    write_audit(moved)
    assert read_files(moved) == expected | {"notes.txt": b"notes"}


@pytest.mark.parametrize(
    ("command", "file_name"),
    [
        *(("manuscript", name) for name in ("manuscript.html", "review.md", "verdicts.csv")),
        *(("own_data", name) for name in ("own_data.html", "review.md", "folds.csv", "findings.json", "results.csv")),
        *(("shmdnn", name) for name in ("shmdnn.html", "index.html", "findings.svg", "summary.json")),
        *(("shmdnn", f"{table}.csv") for table in outputs.COLUMNS),
    ],
)
def test_a_foreign_file_is_refused_before_the_run(directory, capsys, command, file_name):
    (directory / file_name).write_bytes(b"\xff\xfe not UTF-8")
    assert run_command(directory, command, "--profile", "demo") == 2
    message = capsys.readouterr().err
    assert f"{directory / file_name} is not from an earlier run" in message
    assert "Move or delete it" in message


@pytest.mark.parametrize("file_name", ["review.md", "results.csv", "own_data.html"])
def test_an_edit_is_refused_both_before_the_run_and_at_the_write(directory, file_name):
    write_audit(directory)
    with (directory / file_name).open("a") as file:
        file.write("an edit")
    expected = read_files(directory)
    assert run_command(directory, "own_data") == 2
    with pytest.raises(UserError, match=f"{file_name} has been edited"):
        write_audit(directory, version=2)
    assert read_files(directory) == expected


def test_a_table_has_one_byte_order_mark_while_it_is_not_ascii(directory):
    for report_name, reason, mark_count in [("a", "3 × 3", 1), ("b", "3 x 3", 1), ("a", "3 x 3", 0)]:
        outputs.write_report(directory, report_name, "page", [{"kind": "report", "claims": [{"reason": reason}]}])
        text = (directory / "claims.csv").read_text("utf-8")
        assert text.count("\ufeff") == text.index("report,") == mark_count


def test_reports_share_the_tables_but_not_a_review(directory, capsys):
    write_audit(directory)
    outputs.write_report(directory, "shmdnn", "page", [{"kind": "report", "results": [{"value": 5}], "summary": {}}])
    write_audit(directory, version=2)
    rows = [line.split(",") for line in (directory / "results.csv").read_text().splitlines()[1:]]
    assert [(row[0], row[6]) for row in rows] == [("own_data", "2"), ("shmdnn", "5")]
    assert run_command(directory, "manuscript", "--profile", "demo") == 2
    assert "review.md was written by own_data" in capsys.readouterr().err
    (directory / "review.md").rename(directory / "audit-review.md")
    outputs.write_report(directory, "manuscript", "page", [{"kind": "file", "name": "review.md", "text": "review"}])
    assert run_command(directory, "manuscript", "--profile", "demo") == 0
    assert run_command(directory, "own_data") == 2


@pytest.mark.parametrize("parameter", ["data", "test", "external", "predictions", "model"])
@pytest.mark.parametrize("make_link", [None, os.symlink, os.link])
def test_an_unmodified_output_is_refused_if_it_is_an_input(directory, capsys, monkeypatch, parameter, make_link):
    write_audit(directory)
    monkeypatch.chdir(directory.parent)
    if make_link:
        make_link(directory / "folds.csv", "link.csv")
    assert run_command(directory, "own_data", f"--{parameter}", "link.csv" if make_link else "output/folds.csv") == 2
    assert "folds.csv is both an input and an output" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["review.md", "own_data.html", MANIFEST_NAME, ".gitignore", "."])
def test_save_must_not_name_an_output(tmp_path, capsys, name):
    assert run_command(tmp_path / "new", "own_data", "--save", tmp_path / "new" / name) == 2
    assert "save must not be an output of own_data" in capsys.readouterr().err
    assert run_command(tmp_path / "new", "own_data", "--save", tmp_path / "new/pipeline.pkl") == 0


@pytest.mark.parametrize("name", ["review.md", MANIFEST_NAME])
def test_a_symbolic_link_or_a_directory_is_never_replaced(directory, tmp_path, name):
    write_audit(directory)
    (directory / name).rename(tmp_path / "moved")
    for link_target in ("moved", "absent"):
        (directory / name).symlink_to(tmp_path / link_target)
        with pytest.raises(UserError, match=f"{name} is a symbolic link"):
            write_audit(directory)
        (directory / name).unlink()
    (directory / name).mkdir()
    with pytest.raises(UserError, match=f"{name} is not a regular file"):
        write_audit(directory)


def test_an_existing_gitignore_stays_even_as_a_broken_link(directory):
    (directory / ".gitignore").symlink_to("absent")
    assert (paths.make_untracked_directory(directory) / ".gitignore").is_symlink()


def test_an_output_directory_under_a_file_is_refused(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert run_command(tmp_path / "file/output", "own_data") == 2
    assert "file is not a writable directory" in capsys.readouterr().err


@pytest.mark.parametrize("content", [None, b"", b"\xff", b"[]", b'{"files": {"review.md": 1}}', b"<<<<<<< HEAD"])
def test_a_missing_or_damaged_manifest_protects_every_file_until_it_is_moved(directory, content):
    write_audit(directory)
    (directory / MANIFEST_NAME).unlink()
    if content is not None:
        (directory / MANIFEST_NAME).write_bytes(content)
    with pytest.raises(UserError, match="not from an earlier run" if content is None else "is damaged") as error:
        write_audit(directory)
    for path in directory.glob("[!.]*"):
        assert str(path) in str(error.value)
        path.unlink()
    write_audit(directory)
    assert run_command(directory, "own_data") == 0


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize("replace_count", range(6))
def test_a_kill_at_any_rename_neither_blocks_the_next_run_nor_leaves_drafts(
    directory, tmp_path, monkeypatch, ended_pid, is_first_run, replace_count
):
    """A copy of the directory just before a rename is what a kill at that point leaves."""
    if not is_first_run:
        write_audit(directory)
    snapshots, replace = [], Path.replace

    def copy_and_replace(draft, target):
        snapshots.append(shutil.copytree(directory, tmp_path / f"snapshot-{len(snapshots)}"))
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_and_replace)
        patch.setattr(os, "getpid", lambda: ended_pid)
        write_audit(directory, version=2)
    snapshot = snapshots[min(replace_count, len(snapshots) - 1)]
    assert list(snapshot.glob(".*.draft"))
    for path in (snapshot, directory):
        write_audit(path, version=3)
    assert read_files(snapshot) == read_files(directory)


def test_only_stale_drafts_are_removed(directory):
    names = [f".a.csv.00000000-1-{'0' * 16}.draft", f".a.csv.{'0' * 16}.draft", ".notes.draft"]
    other_host_draft, old_release_draft, foreign_file = (directory / name for name in names)
    live_draft = paths.make_draft_path(directory / "a.csv")
    for path in (other_host_draft, old_release_draft, foreign_file, live_draft):
        path.touch()
    for path in (old_release_draft, foreign_file):
        os.utime(path, (0, 0))
    write_audit(directory)
    assert set(directory.glob(".*.draft")) == {other_host_draft, foreign_file, live_draft}


def test_the_copy_of_a_failed_notebook_is_not_replaced_once_edited(directory):
    plan = main.make_plan(main.parse_arguments(["datasets"]))
    job = Job(plan, paths.NOTEBOOKS / "datasets.ipynb", directory)
    for text in ("first failure", "second failure"):
        job.execution.failed_notebook_path.write_text(text)
        assert job.save_failed_run().read_text() == text
    job.save_failed_run().write_text("an edit")
    with pytest.raises(UserError, match="has been edited"):
        job.save_failed_run()


@pytest.mark.parametrize(
    ("output_name", "is_withheld"),
    [("reports", True), ("reports/new", True), ("link", True), ("runs", False), (None, False)],
)
def test_dataset_images_are_withheld_only_from_reports(tmp_path, monkeypatch, output_name, is_withheld):
    monkeypatch.setattr(paths, "REPORTS", tmp_path / "reports")
    (tmp_path / "link").symlink_to(tmp_path / "reports")
    displayed_html = []
    monkeypatch.setattr(notebook_page, "display", lambda output, **options: displayed_html.append(output.data))
    study = Study("toy", "demo", config=RunConfig(output_dir=output_name and str(tmp_path / output_name)))
    page.Report(study).figure(1, "Slices.", Figure(), pixels=True)
    assert ("so-withheld" in displayed_html[-1], "<img" in displayed_html[-1]) == (is_withheld, not is_withheld)


def test_reports_get_no_path_of_this_machine(tmp_path):
    directory = paths.make_store_subdirectory("records") / "key"
    assert file_links.format_path(directory, RunConfig(output_dir=str(paths.REPORTS))) == ".store/records/key"

    text = f"{paths.ROOT}/lib/a.py:1: UserWarning: cannot read {tmp_path}/scans/1.png; see data/tmp/1"
    warning = nbformat.v4.new_output("stream", name="stderr", text=text)
    error = nbformat.v4.new_output("error", ename="OSError", evalue=f"cannot read {tmp_path}/scans/2.png")
    cell = nbformat.v4.new_code_cell(outputs=[warning, error])
    redact_local_paths(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "scans")
    assert cell.outputs[0].text == "<project>/lib/a.py:1: UserWarning: cannot read <data>/1.png; see data/tmp/1"
    assert cell.outputs[1].evalue == "cannot read <data>/2.png"
