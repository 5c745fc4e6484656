"""Write a report's page and files to an output directory, and merge its rows into the shared tables."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from second_opinion.errors import UserError
from second_opinion.runtime.event_log import Event
from second_opinion.storage.csv_escaping import add_byte_order_mark, escape_formula
from second_opinion.storage.manifest import Manifest, lock_directory

INDEX, OWN_DATA, MANUSCRIPT = "index", "own_data", "manuscript"
_SHARE_COLUMNS = ("share", "share_low", "share_high")
COLUMNS = {
    "results": ("report", "experiment", "dataset", "protocol", "model", "metric", "value", "low", "high", "n", "seed"),
    "swarms": ("report", "problem", "optimizer", "against", "budget", "difference", "low", "high", *_SHARE_COLUMNS),
    "claims": ("report", "exhibit", "dataset", "metric", "claimed", "measured", "low", "high", "verdict", "reason"),
}
_SHARED_FILES = (*(f"{table}.csv" for table in COLUMNS), "summary.json")
# What a report writes besides its page. Any other report may write all of `_SHARED_FILES`.
_EXTRA_FILES = {
    OWN_DATA: ("review.md", "folds.csv", "findings.json", "results.csv"),
    MANUSCRIPT: ("review.md", "verdicts.csv"),
    INDEX: ("findings.svg", *_SHARED_FILES),
}


def list_file_names(report_name: str) -> list[str]:
    """Return the names of all files that a report may write."""
    return [f"{report_name}.html", *_EXTRA_FILES.get(report_name, _SHARED_FILES)]


def _assign_owners(report_name: str, file_names: Iterable[str]) -> dict[str, str | None]:
    return {file_name: None if file_name in _SHARED_FILES else report_name for file_name in file_names}


def verify_output_directory(output_directory: Path, report_name: str, input_paths: Iterable[Path] = ()) -> None:
    """Raise `UserError` if the report would overwrite one of `input_paths`, a file it did not write, or an edit."""
    verify_reports(output_directory, [report_name], input_paths)


def verify_reports(output_directory: Path, report_names: Iterable[str], input_paths: Iterable[Path] = ()) -> None:
    """Do as `verify_output_directory` for several reports, and name all conflicts in one error."""
    ancestor = next(path for path in (output_directory, *output_directory.absolute().parents) if os.path.lexists(path))
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise UserError(f"{ancestor} is not a writable directory. Choose another output directory.")
    owners: dict[str, str | None] = {}
    for report_name in report_names:
        owners |= _assign_owners(report_name, list_file_names(report_name))
    with lock_directory(output_directory):
        Manifest(output_directory).verify_files(owners, input_paths)


def write_report(
    output_directory: Path, report_name: str, page: str, events: list[Event], input_paths: Iterable[Path] = ()
) -> None:
    """Write a report's HTML `page`, and replace only its rows in the shared files.

    A "file" event is written beside the page. A "report" event holds the rows for the tables in `COLUMNS`, and the
    entry for `summary.json`. On a conflict, it raises as `verify_output_directory` does and writes nothing.
    """
    texts = {f"{report_name}.html": page}
    texts |= {event["name"]: event["text"] for event in events if event["kind"] == "file"}
    results = {key: value for event in events if event["kind"] == "report" for key, value in event.items()}
    shared_files = [file_name for file_name in _SHARED_FILES if Path(file_name).stem in results]
    owners = _assign_owners(report_name, [*texts, *shared_files])
    with lock_directory(output_directory):
        manifest = Manifest(output_directory)
        manifest.verify_files(owners, input_paths)
        for file_name in shared_files:
            path = output_directory / file_name
            if path.stem in COLUMNS:
                texts[file_name] = _replace_rows(path, COLUMNS[path.stem], report_name, results[path.stem])
            else:
                texts[file_name] = _replace_summary(path, report_name, results[path.stem])
        manifest.write_files({file_name: text.encode(errors="replace") for file_name, text in texts.items()}, owners)


def _replace_summary(path: Path, report_name: str, summary: dict[str, Any]) -> str:
    summaries = (json.loads(path.read_bytes()) if path.exists() else {}) | {report_name: summary}
    return json.dumps(dict(sorted(summaries.items())), indent=1, ensure_ascii=False) + "\n"


def _replace_rows(path: Path, columns: tuple[str, ...], report_name: str, new_rows: list[dict[str, Any]]) -> str:
    existing_rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig") if path.exists() else ""))
    rows = [row for row in existing_rows if row["report"] != report_name]
    rows += [{"report": report_name} | {key: _format_cell(value) for key, value in row.items()} for row in new_rows]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(sorted(rows, key=lambda row: row["report"]))
    return add_byte_order_mark(buffer.getvalue())


def _format_cell(value: Any) -> Any:
    if not isinstance(value, float):
        return escape_formula(value)
    return "" if math.isnan(value) else f"{value:.6g}"
