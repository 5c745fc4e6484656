"""List and replace the published records in `data/results/`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from second_opinion import paths
from second_opinion.runtime.event_log import Event
from second_opinion.storage.manifest import lock_directory


def list_published_records(report_name: str) -> set[str]:
    """Return the step name of each of a report's records, which is its path relative to the report's directory."""
    report_directory = paths.PUBLISHED / report_name
    return {path.parent.relative_to(report_directory).as_posix() for path in report_directory.rglob("record.json")}


def sum_cpu_seconds(report_name: str) -> float:
    """Return the CPU time that computing a report's published records took."""
    total_seconds = 0.0
    for path in (paths.PUBLISHED / report_name).rglob("record.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):  # the notebook reports a corrupt record
            total_seconds += json.loads(path.read_bytes())["provenance"]["cpu_seconds"]
    return total_seconds


def publish_records(report_name: str, step_events: list[Event]) -> None:
    """Replace a report's published records by those in `step_events`. Files that are not part of a record stay."""
    report_directory = paths.PUBLISHED / report_name
    paths.PUBLISHED.mkdir(parents=True, exist_ok=True)
    with lock_directory(paths.PUBLISHED):
        draft = paths.make_draft_path(report_directory)
        draft.mkdir()
        try:
            for step_name, record_directory in {event["name"]: event["directory"] for event in step_events}.items():
                shutil.copytree(record_directory, draft / "new" / step_name)
            for path in _list_foreign_files(report_directory):
                destination = draft / "new" / path.relative_to(report_directory)
                destination.parent.mkdir(parents=True, exist_ok=True)
                destination.unlink(missing_ok=True)
                shutil.copy2(path, destination, follow_symlinks=False)
            if report_directory.exists():
                report_directory.rename(draft / "old")
            if (draft / "new").exists():
                (draft / "new").rename(report_directory)
        finally:
            _remove_draft(draft, report_directory)


def _list_foreign_files(directory: Path) -> list[Path]:
    """List the files and symbolic links under `directory` that are neither a `record.json` nor a table beside one."""
    return [
        path
        for path in directory.rglob("*")
        if (path.is_symlink() or not path.is_dir())
        and not (
            path.name == "record.json" or (path.name.endswith(".csv.gz") and path.with_name("record.json").exists())
        )
    ]


def _remove_draft(draft: Path, target: Path) -> None:
    """Remove a draft directory of `publish_records`. If that stopped between its two renames, undo the first."""
    if (draft / "old").exists() and (draft / "new").exists() and not target.exists():
        (draft / "old").rename(target)
    shutil.rmtree(draft)


def recover_published_records() -> None:
    """Roll back each `publish_records` whose process was killed."""
    for draft, target in paths.find_stale_drafts(paths.PUBLISHED).items():
        with suppress(OSError), lock_directory(paths.PUBLISHED):  # the checkout may be read-only
            _remove_draft(draft, target)


def remove_orphaned_records() -> None:
    """Remove the published records that have no notebook."""
    for directory in list(paths.PUBLISHED.glob("[!.]*/")):
        if not (paths.NOTEBOOKS / f"{directory.name}.ipynb").exists() and list_published_records(directory.name):
            publish_records(directory.name, [])
