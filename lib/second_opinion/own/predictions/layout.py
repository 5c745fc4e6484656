"""The layout of a predictions table: arrays in cells, one-hot labels, repeated samples and stacked models."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.classes import MAX_CLASS_COUNT
from second_opinion.own.ingestion import train_test_split
from second_opinion.own.ingestion.patient_detection import MIN_PATIENT_COUNT
from second_opinion.own.predictions import names
from second_opinion.readers.cell_text import normalize_values
from second_opinion.readers.column_kinds import is_identifier_name, is_patient_id_name, split_name

_ROW_NUMBER_NAMES = ("row", "row index")  # tidymodels' and caret's
_UNIT_NAME = re.compile(r"(case|record|study|encounter|admission|stay|exam|scan|series|slide|lesion)\b")


def _is_one_hot(parts: pd.DataFrame) -> bool:
    numbers = parts.apply(pd.to_numeric, errors="coerce")
    return parts.shape[1] > 1 and bool(numbers.isin([0, 1]).all(axis=None) and (numbers.sum(axis=1) == 1).all())


def expand_arrays(cells: pd.DataFrame) -> pd.DataFrame:
    """Parse cells that hold a printed array: `[0.93]` as a number, one-hot rows as a class, and others as scores."""
    columns: dict[str, pd.Series] = {}
    for name, text in cells.items():
        columns[str(name)] = text
        if len(text) and text.iloc[0].startswith("[") and text.str.fullmatch(r"\[[-+\d.e,\s]+\]").all():
            parts = text.str.replace(r"[\[\],]", " ", regex=True).str.split(expand=True).fillna("")
            if parts.shape[1] == 1:
                columns[str(name)] = parts[0]
            elif _is_one_hot(parts):
                columns[str(name)] = parts.astype(float).idxmax(axis=1).astype(str)
            else:
                del columns[str(name)]
                columns |= {f"{name}[{index}]": part for index, part in parts.items()}
    return pd.DataFrame(columns, cells.index)


def collapse_one_hot_truth(cells: pd.DataFrame) -> pd.DataFrame:
    """Replace one-hot columns such as `true_0` and `true_1` by one column, `true`, of the classes in their names."""
    parts = {str(name): names.normalize_name(str(name)).rpartition(" ") for name in cells}
    for prefix in dict.fromkeys(prefix for prefix, _, _ in parts.values() if names.is_class_name(prefix)):
        class_by_column = {name: suffix for name, (start, _, suffix) in parts.items() if start == prefix}
        if prefix not in cells and _is_one_hot(one_hot := cells[list(class_by_column)]):
            truth = one_hot.astype(float).idxmax(axis=1).map(class_by_column).astype(str)
            cells = cells.drop(columns=list(class_by_column)).assign(**{prefix: truth})
    return cells


def find_group_column(cells: pd.DataFrame, truth: pd.Series) -> str | None:
    """Find a column that groups rows by patient or case. It needs too many values to be a study arm.

    An identifier counts if it is named like part of a patient's record, or if each of its values has one label.
    """
    counts = {
        str(name): text.nunique() for name, text in cells.items() if not train_test_split.is_resample_column(text)
    }
    repeating = [
        name for name in sorted(counts, key=counts.__getitem__) if MIN_PATIENT_COUNT <= counts[name] < len(cells)
    ]
    for name in repeating:
        if split_name(name) in ("group", *_ROW_NUMBER_NAMES):
            return name
    if any(map(is_patient_id_name, repeating)):  # `read_tables` finds that column
        return None
    for name in filter(is_identifier_name, repeating):
        if _UNIT_NAME.match(split_name(name)) or normalize_values(truth).groupby(cells[name]).nunique().max() == 1:
            return name
    return None


def reject_stacked_models(cells: pd.DataFrame, truth: pd.Series, path: Path) -> None:
    """Raise `UserError` if the same samples are predicted once for each value of a column of `cells`.

    The evidence is its name or the repeated labels. A patient's visits repeat labels too, so with patient ids only the
    name counts.
    """
    labels = pd.factorize(normalize_values(truth))[0]
    has_patients = any(
        is_patient_id_name(str(name)) and not train_test_split.is_resample_column(cells[name]) for name in cells
    )
    row_numbers = next((text for name, text in cells.items() if split_name(str(name)) in _ROW_NUMBER_NAMES), None)
    for name, text in cells.items():
        if text.head(1_000).nunique() > MAX_CLASS_COUNT or train_test_split.is_resample_column(text):
            continue
        levels = pd.factorize(text)[0]
        sizes = np.bincount(levels)
        if not 1 < len(sizes) <= MAX_CLASS_COUNT or np.ptp(sizes):
            continue
        by_level = levels.argsort(kind="stable").reshape(len(sizes), -1)
        samples = labels[by_level] if row_numbers is None else np.sort(pd.factorize(row_numbers)[0][by_level])
        is_informative = row_numbers is not None or (not has_patients and np.count_nonzero(np.diff(samples[0])) > 5)
        if names.is_model_name(str(name)) or (is_informative and (samples == samples[0]).all()):
            raise UserError(
                f"{path} predicts the same samples {len(sizes)} times, once for each value of its column {name}. "
                "Either those are different models, whose pooled score is that of none: keep one model's rows. "
                f'Or they are repeats of one model: give --drop "{name}", and name the samples\' ids with --group.'
            )
