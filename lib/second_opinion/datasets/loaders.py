"""Building blocks for a dataset's loader."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.readers.images import is_auxiliary_file, list_image_files


def make_table_dataset(table: pd.DataFrame, labels: Iterable[Any], groups: Iterable[Any] | None = None) -> Dataset:
    """Make a dataset from a table of features. Its samples are named by row number, from 1.

    Parameters
    ----------
    table : DataFrame
        Numeric feature columns, with NaN for a missing value.
    labels : array-like
        The class of each row. It is converted to a string.
    groups : array-like, optional
        The patient of each row, for the grouped protocol. A missing value means an unknown patient.

    Returns
    -------
    Dataset
        With the rows in the order of `table`.
    """
    if non_numeric := [name for name, dtype in table.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise UserError(f"table must have numeric columns only; got non-numeric columns {non_numeric}")
    index = pd.DataFrame({"sample": np.arange(1, len(table) + 1).astype(str), "label": "", "group": ""})
    for parameter, column, values in (("labels", "label", labels), ("groups", "group", groups)):
        if values is not None:
            strings = ["" if pd.isna(value) else str(value) for value in values]
            if len(strings) != len(table):
                raise UserError(f"{parameter} must have one value for each of {len(table)} rows; got {len(strings)}")
            index[column] = strings
    return Dataset(index, "publisher's files", table=table.astype(float).reset_index(drop=True))


def load_image_dataset(directory: Path, labels: dict[str, str], patient_directories: bool = False) -> Dataset:
    """List the images of a dataset that has one subdirectory for each class.

    Parameters
    ----------
    directory : Path
        The dataset's directory. The class directories may be up to four levels below it, in any letter case.
    labels : dict of str to str
        The class label for each class directory's name.
    patient_directories : bool, default=False
        Whether each class directory has one subdirectory for each patient.

    Returns
    -------
    Dataset
        With the image files listed, and not yet decoded.
    """
    rows = list_class_directories(directory, labels)
    if patient_directories:
        path_parts = rows["sample"].str.split("/")
        if (unassigned_files := rows["file"][path_parts.str.len() < 3]).size:
            raise UserError(f"{unassigned_files.iloc[0]} is not inside a patient's directory.")
        rows["group"] = path_parts.str[:2].str.join("/")
    return make_image_dataset(rows)


def find_path(directory: Path, name: str) -> Path:
    """Return the shallowest file or directory called `name`, in any letter case, up to four levels down."""
    for depth in range(1, 5):
        paths = directory.glob("/".join("*" * depth))
        matches = [
            path for path in paths if path.name.casefold() == name.casefold() and not is_auxiliary_file(path, directory)
        ]
        if len(matches) > 1:
            raise UserError(f"{directory} contains {name} more than once: {matches[0]} and {matches[1]}.")
        if matches:
            return matches[0]
    raise UserError(f"{directory} has no {name}.")


def list_class_directories(directory: Path, labels: dict[str, str]) -> pd.DataFrame:
    """Return the `sample`, `label`, empty `group` and `file` of each image in the class directories."""
    rows = []
    for name, label in labels.items():
        class_directory = find_path(directory, name)
        if not (files := list_image_files(class_directory)):
            raise UserError(f"{class_directory} contains no images.")
        for file in files:
            relative_name = "/".join([*file.parts[len(class_directory.parts) : -1], file.stem])
            rows.append((f"{name}/{relative_name}".encode(errors="replace").decode(), label, "", file))
    table = pd.DataFrame(rows, columns=["sample", "label", "group", "file"])
    if (repeated_files := table["file"][table["sample"].duplicated()]).size:
        raise UserError(f"{repeated_files.iloc[0]} exists in two formats. Keep one copy of the dataset.")
    return table


def make_image_dataset(rows: pd.DataFrame) -> Dataset:
    """Make a dataset from an index that also has the column `file`."""
    files = rows["file"].tolist()
    is_reduced = all(file.suffix == ".webp" for file in files)
    index = rows[[column for column in ("sample", "label", "group", "official_split") if column in rows]]
    return Dataset(index, "reduced copies" if is_reduced else "publisher's files", files=files)
