"""Read tables that list image files. Each path is relative to the table's directory."""

import os
import re
from pathlib import Path

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table, check_size_limits, reject_cells
from second_opinion.readers.image_files import SUPPORTED_SUFFIXES, check_image_count, is_dicom_file
from second_opinion.readers.labels import infer_positive_class

_LIST_LINE = re.compile(
    rf"(?:(.*?)\s+)?([^\s,;|]+(?:{'|'.join(map(re.escape, SUPPORTED_SUFFIXES))}))\s+([^,;|]+)", re.IGNORECASE
)


def read_headerless_list(path: Path) -> Table | None:
    """Read a .txt file whose lines are `[patient] file label [source]`, or return None for any other file."""
    if path.suffix.lower() != ".txt":
        return None
    check_size_limits(path, bytes=path.stat().st_size)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if not _LIST_LINE.fullmatch(file.read(2_000).strip().partition("\n")[0].strip()):
            return None
        file.seek(0)
        lines = {number: line.strip() for number, line in enumerate(file, start=1) if line.strip()}
    check_size_limits(path, rows=len(lines))
    rows = []
    for number, line in lines.items():
        if not (match := _LIST_LINE.fullmatch(line)):
            raise UserError(f"{path}, row {number}: expected an image file and then a label, as in the first row.")
        rows.append(match.groups(""))
    cells = pd.DataFrame(rows, list(lines), ["patient", "file", "label"], dtype=str)
    if cells["label"].str.contains(r"\s").all():
        label, source = (part for _, part in cells["label"].str.rsplit(n=1, expand=True).items())
        if infer_positive_class(list(source.unique())) and not infer_positive_class(list(label.unique())):
            label, source = source, label
        cells = cells.assign(label=label, source=source)
    cells = cells.loc[:, (cells != "").any()]
    note = f"{path.name} has no header. Its columns are taken to be {', '.join(cells)}."
    return Table(cells, Layout(encoding="utf-8", separator=" "), [note])


def find_path_column(cells: pd.DataFrame, table_path: Path) -> str | None:
    """Return the name of the column that lists image files, if there is one."""
    names = [
        str(name)
        for name, text in cells.head(200).items()
        if not re.search("mask", str(name), re.IGNORECASE)
        and (
            text.str.lower().str.endswith(SUPPORTED_SUFFIXES).mean() > 0.5
            or is_dicom_file(*resolve_image_paths(text.head(1), table_path))
        )
    ]
    if len(names) > 1:
        raise UserError(
            f"{table_path} lists images in both {names[0]} and {names[1]}. Exclude one with the parameter drop."
        )
    return names[0] if names else None


def resolve_image_paths(text: pd.Series, table_path: Path) -> list[Path]:
    """Return the path of each file that a column lists."""
    return [table_path.parent / value.replace("\\", "/") for value in text]


def check_listed_files(text: pd.Series, table_path: Path) -> None:
    """Raise `UserError` if a column lists too many files, or one that does not exist."""
    check_image_count(len(text), table_path)
    paths = resolve_image_paths(text, table_path)
    missing = text[[not os.path.isfile(path) for path in paths]]  # noqa: PTH113, since a cell may hold any text
    cause = "and there is no such file"
    if 1 < len(missing) == len(text):
        cause += ", nor any other that it lists"
    elif len(missing) > 1:
        cause += f", nor for rows {', '.join(map(str, missing.index[1:]))}"
    reject_cells(table_path, missing, f"{cause}. To use the table without images, drop the column {text.name}")
