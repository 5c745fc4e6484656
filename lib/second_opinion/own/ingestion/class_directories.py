"""Derive each image's class, patient and subset (train, validation or test) from the directories above it."""

import os
import re
from pathlib import Path

import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.ingestion.train_test_split import SUBSET_BY_WORD
from second_opinion.readers.cells import format_count
from second_opinion.readers.image_files import find_images

PathParts = tuple[str, ...]

_FILLER_WORDS = r"sets?|data|dataset|images?|imgs?|split|folder|dir|files"
_SUBSET_NAME = re.compile(
    rf"(?<![a-z])({'|'.join(SUBSET_BY_WORD)})(?:[ _-]?(?:{_FILLER_WORDS}))*(?![a-z])", re.IGNORECASE
)


def find_images_by_class(directory: Path, allow_single_class: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """Return each image's `file`, `label`, `patient` (or "") and `subset` (or ""), and notes on skipped files."""
    files, notes = find_images(directory)
    parents = [
        tuple(os.fsencode(part).decode(errors="replace") for part in file.parts[len(directory.parts) : -1])
        for file in files
    ]
    parsed, rows = _parse_directories(set(parents)), []
    for file, parent in zip(files, parents, strict=True):
        names, subset = parsed[parent]
        if names:
            rows.append((file, names[0], names[1] if len(names) > 1 else "", subset))
    if not rows:
        raise UserError(f"{directory} has no class directories. Put each class's images in a directory of that name.")
    images = pd.DataFrame(rows, columns=["file", "label", "patient", "subset"])
    if images["label"].nunique() == 1 and not allow_single_class:
        raise UserError(f"{directory} holds only one class. If its one subdirectory holds the classes, give that path.")
    if (lacks_patient := images["patient"] == "").any() and not lacks_patient.all():
        file = images["file"][lacks_patient].iloc[0]
        raise UserError(f"{file} is not inside a patient directory, though other images are.")
    if len(rows) < len(files):
        notes.append(f"Left out: {format_count(len(files) - len(rows), 'image')} in no class's directory.")
    return images, notes


def _parse_subset_names(names: set[str]) -> dict[str, tuple[str, str]]:
    """Of the directory names at one depth, map those of a split to their subset and to any class name in them."""
    parsed = {}
    for name in names:
        if match := _SUBSET_NAME.search(name):
            remainder = f"{name[: match.start()]}{name[match.end() :]}".strip(" _-")
            class_name = "" if re.fullmatch(_FILLER_WORDS, remainder.lower()) else remainder
            parsed[name] = SUBSET_BY_WORD[match[1].lower()], class_name
    if not any(subset == "train" for subset, _ in parsed.values()):  # "positive test" is a class
        return {name: (subset, "") for name, (subset, class_name) in parsed.items() if not class_name}
    if len({class_name.lower() for _, class_name in parsed.values() if class_name}) == 1:  # seg_train and seg_test
        return {name: (subset, "") for name, (subset, _) in parsed.items()}
    return parsed


def _parse_directories(directories: set[PathParts]) -> dict[PathParts, tuple[list[str], str]]:
    """Map each relative directory to the parts that may name a class and a patient, and to its subset."""
    subsets_by_depth = [
        _parse_subset_names({parts[depth] for parts in directories if len(parts) > depth}) for depth in range(3)
    ]
    has_wrapper = (  # a single top directory above the split, as in download/train and download/test
        len({parts[0] for parts in directories if parts}) == 1
        and not subsets_by_depth[0]
        and bool(subsets_by_depth[1])
        and all(len(parts) > 2 and parts[1] in subsets_by_depth[1] for parts in directories if len(parts) > 1)
    )
    parsed = {}
    for parts in directories:
        names, subset = [], ""
        for depth, part in enumerate(parts):
            if not subset and depth < len(subsets_by_depth) and part in subsets_by_depth[depth]:
                subset, part = subsets_by_depth[depth][part]
            if part and not (has_wrapper and depth == 0) and part.lower() not in ("images", "image"):
                names.append(part)
        parsed[parts] = names, subset
    return parsed
