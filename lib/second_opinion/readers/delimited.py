"""Read a table from a delimited text file, plain or zipped."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import chardet
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cells import Layout, Table, check_size_limits
from second_opinion.readers.headers import (
    HEADER_SEARCH_ROW_COUNT,
    Rows,
    count_expected_names,
    measure_header_similarity,
    measure_regularity,
    require_header_row,
)

UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# The code pages that spreadsheets write. With rarer candidates too, a few accented letters would match any of them.
# Central European cp1250 is excluded, since French and Italian tables are misdetected as it.
CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "gb18030", "cp932", "cp949", "big5")
EXTRA_COLUMN_COUNT = 2  # allows trailing separators


def read_delimited(path: Path, expected_names: Sequence[str], encoding: str | None, previous_layout: Layout) -> Table:
    """Read a delimited file. If its header has none of `expected_names`, the rows are not read.

    Without `encoding`, chardet detects it. A few rows do not determine a code page, so if `previous_layout` has one,
    the candidates are that code page and Unicode.
    """
    content = _read_bytes(path)
    code_pages = (
        CODE_PAGES if previous_layout.encoding in (None, *UNICODE_ENCODINGS) else (str(previous_layout.encoding),)
    )
    encoding = encoding or chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=UNICODE_ENCODINGS + code_pages,
        no_match_encoding=code_pages[0],
        compat_names=False,
    ).get("encoding")
    if encoding is None:
        raise UserError(f"{path} cannot be read: it is not text.")
    try:
        return _parse_table(path, content, expected_names, encoding)
    except UnicodeError:
        raise UserError(
            f"{path} is not in the encoding {encoding}. Give its encoding with the parameter encoding."
        ) from None


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".zip":
        check_size_limits(path, bytes=path.stat().st_size)
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if name.lower().endswith((".csv", ".tsv")) and "__MACOSX" not in name
        ]
        if len(names) != 1:
            raise UserError(f"{path} should hold one CSV file, and holds {len(names)}.")
        check_size_limits(path, bytes=archive.getinfo(names[0]).file_size)
        return archive.read(names[0])


def _open_text(content: bytes, encoding: str) -> IO[str]:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError:
        raise UserError(f"There is no encoding called {encoding!r}. Examples are utf-8, cp1252 and gbk.") from None


def _parse_table(path: Path, content: bytes, expected_names: Sequence[str], encoding: str) -> Table:
    text = _open_text(content, encoding)
    head = text.read(csv.field_size_limit() - 1)
    separator, rows = _detect_separator(head.removeprefix("\ufeff"), expected_names)
    header_index = require_header_row(path, rows, expected_names)
    header, layout = list(rows[header_index]), Layout((), header_index + 1, encoding, separator)
    line_count = -header_index - 1
    for block in itertools.chain([head], iter(lambda: text.read(1 << 22), "")):
        line_count += block.count("\n")
        check_size_limits(path, rows=line_count, columns=len(header))
    if not measure_header_similarity(header, expected_names)[0]:
        return Table(pd.DataFrame(columns=header, dtype=str), layout)
    column_count = max(map(len, rows[header_index:])) + EXTRA_COLUMN_COUNT
    cells = _parse_cells(path, _open_text(content, encoding), separator, header_index, column_count)
    if len(cells) <= line_count:  # some cell may span lines
        _reject_unclosed_quotes(path, cells.iloc[:, : len(header)], separator)
    if _has_row_names(header, rows[header_index + 1 :], cells):
        header.insert(0, "")
    for position in range(len(header), column_count):
        if (has_extra_value := cells.pop(position).str.strip() != "").any():
            raise _make_row_length_error(path, has_extra_value.idxmax())
    return Table(cells.set_axis(header, axis=1), layout)


def _detect_separator(head: str, expected_names: Sequence[str]) -> tuple[str, Rows]:
    """Return the separator that gives the most expected names and then the most regular rows, with those rows."""
    rows = {
        candidate: list(
            itertools.islice(
                csv.reader(io.StringIO(head), delimiter=candidate, skipinitialspace=True), HEADER_SEARCH_ROW_COUNT
            )
        )
        for candidate in ",;\t| "
    }
    candidates = list(",;\t|")
    # Spaces occur in any text, so they separate only quoted names, as R writes them, or if no other candidate does.
    if re.match(r'"[^"]*" "', head) or not any(measure_regularity(rows[candidate]) for candidate in candidates):
        candidates.append(" ")
    separator = max(
        candidates,
        key=lambda candidate: (
            count_expected_names(rows[candidate], expected_names),
            measure_regularity(rows[candidate]),
            candidate == ";",
        ),
    )
    return separator, rows[separator]


def _parse_cells(path: Path, text: IO[str], separator: str, header_index: int, column_count: int) -> pd.DataFrame:
    try:
        chunks = pd.read_csv(
            text,
            sep=separator,
            names=range(column_count),
            skiprows=header_index,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=2_000_000 // column_count,
        )
        cells = pd.concat(chunks)
    except pd.errors.ParserError as error:
        if match := re.search(r"inside string starting at row (\d+)", str(error)):
            raise _make_quote_error(path, int(match[1]) + 1) from None
        if match := re.search(r"fields in line (\d+)", str(error)):
            raise _make_row_length_error(path, match[1]) from None
        raise
    cells.index += header_index + 1
    return cells.iloc[1:]


def _has_row_names(header: list[str], rows: Rows, cells: pd.DataFrame) -> bool:
    """Detect the row names of R's `write.table`, which have no entry in the header."""
    if {len(row) for row in rows[:-1] or rows if row} != {len(header) + 1}:  # the last row may be truncated
        return False
    names = cells[0][cells[0] != ""]
    return bool((cells[len(header)][names.index].str.strip() != "").mean() > 0.5 and names.is_unique)


def _reject_unclosed_quotes(path: Path, cells: pd.DataFrame, separator: str) -> None:
    """Reject a multi-line cell with a full row's separators on each line. Other cells may span lines."""
    separators_per_row = cells.shape[1] - 1
    for position, (_, text) in enumerate(cells.items()):
        for row, cell in text[text.str.contains("\n", regex=False)].items():
            first_line, *other_lines = cell.split("\n")
            extra_line_count = sum(bool(line.strip()) for line in other_lines)
            if (
                extra_line_count
                and first_line.count(separator) >= separators_per_row - position
                and cell.count(separator) >= extra_line_count * separators_per_row
            ):
                raise _make_quote_error(path, row)


def _make_quote_error(path: Path, row: object) -> UserError:
    return UserError(
        f"{path}, row {row}: a quotation mark opens and is not closed on that row, so the rows below it "
        "would be read as one cell. Remove it or close it."
    )


def _make_row_length_error(path: Path, row: object) -> UserError:
    return UserError(
        f"{path}, row {row}: there are more values than the header has names. "
        "Put any value that holds the separator in quotation marks."
    )
