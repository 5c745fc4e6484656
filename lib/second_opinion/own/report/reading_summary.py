"""How a user's data was read, in sentences and tables."""

import pandas as pd

from second_opinion.own.data import OwnData
from second_opinion.readers.schema import Schema

_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def describe_roles(data: OwnData) -> list[str]:
    """Describe how each role was resolved: the truth, the positive class, the patients, the split, and the outputs."""
    classes, sentences = data.classes, []
    if data.label_column:
        sentences.append(f"The column {data.label_column} holds the true classes.")
    if classes.positive is None:
        sentences.append(
            "No class is clearly positive by its name, so each has its own scores. Name one with positive."
        )
    else:
        reason = "you named it" if classes.is_positive_explicit else "of its name"
        sentences.append(f"The positive class is {classes.spellings[classes.positive]}, because {reason}.")
    if data.patient_source:
        sentences.append(f"Patients are told apart by {data.patient_source}.")
    else:
        sentences.append("No patients are named, so each sample counts as another person.")
    if data.split_source:
        sentences.append(f"The study's own split is given by {data.split_source}.")
    return sentences + data.roles


def describe_format(data: OwnData) -> list[str]:
    """Describe how the file or the images were decoded."""
    sentences: list[str] = []
    layout, rendering = data.schema.layout, data.schema.rendering
    if layout.sheets:
        sentences.append(f"The table is read from the sheet {' and the sheet '.join(layout.sheets)}.")
    if layout.separator:
        separator = _SEPARATOR_NAMES[layout.separator]
        sentences.append(f"The file is read as {layout.encoding} text, separated by {separator}.")
    if layout.header_row:
        sentences.append(f"Its header is row {layout.header_row}.")
    if rendering:
        sentences.append(f"The images are read in {'colour' if rendering.colour else 'grey'}.")
        for scale, (low, high) in (rendering.ranges or {}).items():
            sentences.append(f"In every {scale} image of more than 8 bits, the range is {low:g} to {high:g}.")
    return sentences


def make_column_table(schema: Schema, inputs: tuple[str, ...]) -> pd.DataFrame:
    """Tabulate how each column was read. `inputs` are the features that our models are trained on."""
    rows = []
    for column in schema.columns:
        format_flags = {
            f"{len(column.categories):,} categories": column.categories,
            "decimal point": column.number.decimal == ".",
            "decimal comma": column.number.decimal == ",",
            "with a unit": column.number.unit,
            "day first": column.date.day_first is True,
            "month first": column.date.day_first is False,
            "a spreadsheet's days": column.date.serial,
        }
        column_format = ", ".join(text for text, applies in format_flags.items() if applies) or "–"
        usage = "yes" if set(column.features) & set(inputs) else f"no: {column.reason or 'it may give the label away'}"
        rows.append({"Column": column.name, "Read as": column.kind, "Format": column_format, "An input": usage})
    return pd.DataFrame(rows)
