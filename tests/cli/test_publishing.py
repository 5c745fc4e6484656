"""Publishing replaces a report's records atomically, and removes no other file."""

import os

from second_opinion import paths
from second_opinion.cli import publishing


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("{}")


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()}


def test_the_records_of_a_killed_publish_are_restored(tmp_path, monkeypatch, ended_pid):
    monkeypatch.setattr(paths, "PUBLISHED", directory := tmp_path / "published")
    live_draft = paths.make_draft_path(directory / "live")
    create_files(live_draft, "new/a/record.json")
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: ended_pid)
        create_files(paths.make_draft_path(directory / "shmdnn"), "old/a/record.json", "new/b/record.json")
        create_files(paths.make_draft_path(directory / "datasets"), "new/b/record.json")
    publishing.recover_published_records()
    assert set(directory.iterdir()) == {live_draft, directory / "shmdnn"}
    assert publishing.list_published_records("shmdnn") == {"a"}


def test_publishing_removes_no_file_that_is_not_part_of_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "PUBLISHED", directory := tmp_path / "published")
    foreign_names = {"shmdnn/notes.md", "shmdnn/a/plot.png", "orphan/notes.md", "mine/table.csv.gz"}
    create_files(directory, *foreign_names, "shmdnn/a/record.json", "shmdnn/a/trials.csv.gz", "orphan/a/record.json")
    create_files(tmp_path, "record/record.json")
    publishing.publish_records("shmdnn", [{"name": "b", "directory": tmp_path / "record"}])
    publishing.remove_orphaned_records()
    assert list_files(directory) == {*foreign_names, "shmdnn/b/record.json"}


def test_publishing_keeps_only_the_records_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "PUBLISHED", directory := tmp_path / "published")
    create_files(directory, "shmdnn/a/kept/record.json", "shmdnn/a/unused/record.json", "orphan/a/b/record.json")
    create_files(tmp_path, "new/record.json")
    used_records = {"a/kept": directory / "shmdnn/a/kept", "b/new": tmp_path / "new"}
    publishing.publish_records("shmdnn", [{"name": name, "directory": path} for name, path in used_records.items()])
    publishing.remove_orphaned_records()
    assert publishing.list_published_records("shmdnn") == set(used_records)
    assert [path.name for path in directory.iterdir()] == ["shmdnn"]
