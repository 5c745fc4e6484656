"""Read a table of reported results, under the column names that journals use."""

import re
from collections.abc import Mapping
from pathlib import Path

from second_opinion.errors import UserError
from second_opinion.stats.consistency.figures import AVERAGES, PER_CLASS, is_missing
from second_opinion.stats.consistency.rows import FIELDS, SCORES, Row, read_row

MAX_ROW_COUNT, MAX_FILE_BYTES = 20_000, 5_000_000

_UNCHECKED = "unchecked"
_SYNONYMS = {
    "name": "model, models, method, methods, model name, classifier, algorithm, approach, technique, architecture, "
    "network, study, author, authors, reference, result, row, run, experiment, dataset",
    "accuracy": "acc, accu, accy, overall accuracy, test accuracy, classification accuracy",
    "sensitivity": "recall, rec, sens, sen, se, sn, tpr, true positive rate, hit rate",
    "specificity": "spec, spe, sp, tnr, true negative rate, selectivity",
    "precision": "prec, pre, pr, ppv, positive predictive value",
    "npv": "negative predictive value",
    "f1": "f, f1 score, f score, f measure, f1 measure, dice",
    "mcc": "matthews, matthews correlation, matthews correlation coefficient, phi",
    "balanced_accuracy": "bacc, bal acc, balanced acc, ba, bac",
    "positives": "positive, pos, n pos, n positive, n positives, cases, p",
    "negatives": "negative, neg, n neg, n negative, n negatives, controls",
    "total": "n, size, test size, test set size, sample size, samples, test samples, n test, test n, n total, total n",
    "folds": "k, k fold, k folds, n folds, cv, cv folds",
    "classes": "n classes, number of classes, num classes",
    "class_sizes": "support, supports",
    "average": "averaging, avg",
    "tp": "true positives, true positive",
    "fn": "false negatives, false negative",
    "fp": "false positives, false positive",
    "tn": "true negatives, true negative",
    "matrix": "confusion matrix",
    _UNCHECKED: "auc, auroc, roc auc, auc roc, auprc, pr auc, kappa, loss, year, note, notes, remarks, comments",
}
_SPELLINGS = {field.replace("_", " "): field for field in FIELDS} | {
    spelling: field for field, spellings in _SYNONYMS.items() for spelling in spellings.split(", ")
}
_FIELD_BY_SPELLING = {spelling.replace(" ", ""): field for spelling, field in _SPELLINGS.items()}
_FOOTNOTE = re.compile(r"[*†‡§¶]|(notes?|source|abbreviations)\b", re.IGNORECASE)


def recognize_column(header: str) -> str | None:
    """Return the field that a column header names, or None."""
    text = header.casefold().replace("₁", "1")
    average = next((name for name in AVERAGES[1:] if name in text), "")
    if average:
        text = re.sub(rf"{average}([- _]*(avg|averaged?))?", "", text)
    text = re.sub(r"\(.*?\)|\[.*?\]|±.*|\bin %", "", text)
    matches = {
        _FIELD_BY_SPELLING.get(re.sub("[^a-z0-9]", "", part)) for part in text.split("/")
    }  # as in "Recall/Sensitivity"
    field = matches.pop() if len(matches) == 1 else None
    if average and field in PER_CLASS:
        return f"{average}_{field}"
    return field


def read_scores(path: Path, shared_fields: Mapping[str, object]) -> tuple[list[Row], list[str]]:
    """Read a CSV file or a workbook with a row per result."""
    from second_opinion.readers.tables import read_cells  # pandas takes half of the time allowed for one row

    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes for a table of scores.")
    table = read_cells(path, [spelling + unit for spelling in _SPELLINGS for unit in ("", " (%)", "(%)")])
    if table.cells.empty:  # the body is read only under a header that was expected
        table = read_cells(path, list(table.cells.columns))
    cells = table.cells
    table.check_columns(list(cells))
    if len(cells) > MAX_ROW_COUNT:
        raise UserError(f"{path} is past the limit of {MAX_ROW_COUNT:,} rows for a table of scores.")
    fields = _resolve_fields(path, list(cells.columns))

    rows: list[Row] = []
    for row_number, values in zip(cells.index, cells.to_numpy().tolist(), strict=True):
        if _is_decoration(values):
            continue
        row_fields = {field: value for field, value in zip(fields, values, strict=True) if not is_missing(value)}
        name = ", ".join(value for field, value in zip(fields, values, strict=True) if field == "name" and value)
        try:
            rows.append(
                read_row(_merge_shared_fields(row_fields, shared_fields) | {"name": name or f"Result {len(rows) + 1}"})
            )
        except UserError as error:
            raise UserError(f"{path}, row {row_number}: {error}") from None
    if not rows:
        raise UserError(f"{path} has no results under its header.")

    notes = list(table.notes)
    if unchecked := [header for header, field in zip(cells.columns, fields, strict=True) if field == _UNCHECKED]:
        notes.append(f"These columns were not checked: {', '.join(unchecked)}.")
    if path.suffix.lower() == ".xlsx":
        notes.append(
            "A workbook's numbers have lost their trailing zeros, so 98.60 is checked as leniently as 98.6. "
            "Cells that hold text, and CSV files, keep every digit."
        )
    return rows, notes


def _is_decoration(values: list[str]) -> bool:
    """Return whether a row is a footnote or a rule of dashes."""
    if not any(map(str.isalnum, "".join(values))):
        return True
    return not any(values[1:]) and bool(_FOOTNOTE.match(values[0]))


def _merge_shared_fields(row_fields: Mapping[str, object], shared_fields: Mapping[str, object]) -> dict[str, object]:
    """Add the shared fields to a row. A row that states its own test size takes no shared size."""
    sizes = {"positives", "negatives", "total", "class_sizes"}
    if "total" in row_fields or "class_sizes" in row_fields or {"positives", "negatives"} <= row_fields.keys():
        shared_fields = {field: value for field, value in shared_fields.items() if field not in sizes}
    return {**shared_fields, **row_fields}


def _resolve_fields(path: Path, headers: list[str]) -> list[str]:
    fields = []
    for index, header in enumerate(headers):
        field = recognize_column(header)
        if index == 0 and (not header or header.startswith("Unnamed")):
            field = "name"
        if field is None:
            raise UserError(
                f"{path} has an unknown column, {header[:40]!r}. Remove it, or call it one of name, accuracy, "
                "sensitivity, specificity, precision, npv, f1, mcc, balanced_accuracy, positives, negatives, total, "
                "folds, classes, class_sizes, average, tp, fn, fp, tn, matrix and prevalence."
            )
        fields.append(field)
    normalized_headers = [header.strip().casefold() for header in headers]
    if "n" in normalized_headers and "p" in normalized_headers:  # beside P, N counts the negatives
        fields[normalized_headers.index("n")] = "negatives"
    for field in fields:
        if field not in ("name", _UNCHECKED) and fields.count(field) > 1:
            raise UserError(f"{path} has more than one column for {field}.")
    if not SCORES.keys() & set(fields):
        raise UserError(f"{path} has no column of scores, such as accuracy or sensitivity.")
    return fields
