"""Encode the class labels of a user's data, and resolve the positive class."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.readers.cell_text import NO_RESULT_TOKENS, find_trailing_periods, normalize_value, normalize_values
from second_opinion.readers.cells import reject_cells
from second_opinion.readers.labels import infer_positive_class

MAX_CLASS_COUNT = 50
MAX_NAMED_CLASSES = 10  # in an error message


@dataclass(frozen=True)
class Classes:
    """The classes by code, in ascending order. Records and models identify a class only by its code."""

    names: dict[str, str]  # normalized to lower case
    spellings: dict[str, str]  # the most frequent form in the user's data
    positive: str | None  # the last code, or None if no class is clearly positive
    is_positive_explicit: bool

    def get_names(self) -> list[str]:
        """Return the user's spelling of each class, by class index."""
        return list(self.spellings.values())

    def get_indices(self, codes: pd.Series) -> np.ndarray:
        """Return the class index of each code."""
        return np.asarray(pd.Index(list(self.names)).get_indexer(codes))

    def describe_class(self, code: str) -> str:
        """Refer to a class in an error message."""
        return describe_class(self.spellings[code], self.spellings.values())


def are_diagnoses(class_names: Collection[str]) -> bool:
    """Return whether the names are recognizable as diagnoses, and so cannot be patients' names."""
    return len(class_names) <= MAX_NAMED_CLASSES and infer_positive_class(list(class_names)) is not None


def describe_class(name: str, class_names: Collection[str]) -> str:
    """Refer to a class in an error message: by its name if the names are diagnoses, and otherwise by its position."""
    if are_diagnoses(class_names):
        return f"class {name!r}"
    return f"class number {sorted(class_names).index(name) + 1} of {len(class_names)} in alphabetical order"


def has_class(text: pd.Series, positive: str | None = None, allow_no_result: bool = False) -> pd.Series:
    """Mark the labels that are neither missing nor a token such as "unknown". `positive` always counts as a class."""
    values = normalize_values(text)
    if allow_no_result:
        return values != ""
    return ~values.isin(["", *(set(NO_RESULT_TOKENS) - {normalize_value(positive or "")})])


def encode_classes(
    text: pd.Series, positive: str | None, path: Path, from_cells: bool, min_class_size: int
) -> tuple[Classes, pd.Series]:
    """Return the classes and each sample's code, or raise `UserError` if the labels cannot be split and learned.

    `from_cells` is False if the labels are directory names. The data needs `3 * min_class_size` samples in total.
    """
    names = normalize_values(text)
    names = names.replace({name: name[:-1] for name in find_trailing_periods(names)})
    counts = names.value_counts().sort_index()
    if len(counts) < 2:
        content = "only one class" if len(counts) else "no labelled samples"
        raise UserError(f"{path} holds {content}. At least two classes are required.")
    if len(counts) > MAX_CLASS_COUNT:
        raise UserError(f"{path} has {len(counts):,} classes in {text.name}, and the limit is {MAX_CLASS_COUNT}.")
    if from_cells and counts.min() < min_class_size:  # a rare value may be a note or a name, so it is masked
        reject_cells(
            path,
            text[names == counts.idxmin()],
            f"whose class has too few samples to split: {counts.min()} of {len(text):,}. "
            f"Each class needs {min_class_size}. Correct those labels, or empty them to exclude the rows",
        )
    if counts.min() < min_class_size or len(text) < 3 * min_class_size:
        hint = "" if from_cells else " Each of its directories is read as a class."
        raise UserError(
            f"{path} has too few samples to split: {counts.min()} of "
            f"{describe_class(counts.idxmin(), counts.index)}, and {len(text)} in all. "
            f"It needs {min_class_size} of each class, and {3 * min_class_size} in all.{hint}"
        )
    positive_name = _resolve_positive_class(list(counts.index), positive, path)
    ordered_names = sorted(counts.index, key=lambda name: name == positive_name)
    code_width = len(str(len(ordered_names)))
    codes = {name: f"class {number:0{code_width}}" for number, name in enumerate(ordered_names, start=1)}
    by_frequency = pd.Series(text.value_counts().index)
    spellings = by_frequency.groupby(normalize_values(by_frequency)).first()
    classes = Classes(
        names={code: name for name, code in codes.items()},
        spellings={code: spellings[name] for name, code in codes.items()},
        positive=None if positive_name is None else codes[positive_name],
        is_positive_explicit=positive is not None,
    )
    return classes, names.map(codes)


def _resolve_positive_class(class_names: list[str], positive: str | None, path: Path) -> str | None:
    """Return None if the names do not determine it: the choice only labels the scores, so each class gets its own."""
    if positive is None:
        return infer_positive_class(class_names)
    if (name := normalize_value(positive)) not in class_names:
        available = ", ".join(class_names) if are_diagnoses(class_names) else f"{len(class_names)} others"
        raise UserError(f"{path} has no class {positive!r} for the parameter positive. It has {available}.")
    return name
