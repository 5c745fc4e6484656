"""The entry point for reading a user's data. All validation happens here, before any training."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from second_opinion.errors import UserError
from second_opinion.own.data import OwnData
from second_opinion.own.ingestion.image_data import load_archive, read_image_array, read_image_directories
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.ingestion.table_data import LABEL_NAMES, read_tables
from second_opinion.own.ingestion.table_sources import find_split_tables, open_source
from second_opinion.own.role_inference import NONE
from second_opinion.readers.inputs import is_path, make_frame, require_existing_path


def read(
    data: Any,
    label: Any = None,
    group: Any = None,
    positive: Any = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    *,
    split: Any = None,
    test: Any = None,
    external: Any = None,
    sheet: str | None = None,
    encoding: str | None = None,
    kinds: str | None = None,
) -> OwnData:
    """Read a directory of images, a table of features, or a table that lists image files.

    Parameters
    ----------
    data : Path, str, DataFrame or ndarray
        An array holds rows or images. An `.npz` file holds images, labels and a split, in MedMNIST's layout.
    label, group, split : str or array-like, optional
        The columns that hold the class, the patient id and the study's own split. By default they are inferred.
        For in-memory data they may be arrays. "none" as `group` or `split` disables that inference.
    positive : str or int, optional
        The positive class. By default it is inferred from the class names.
    keep, drop : str or list of str, optional
        Columns to use as inputs regardless of their inferred kind, and columns to exclude. A str is comma-separated.
        If `keep` includes the label column, values such as "unknown" are classes.
    test, external : optional
        The study's own test set, and an external test set, in the same form as `data`. For arrays, each is `(X, y)`.
    sheet : str, optional
        A workbook's sheet, or a comma-separated list of sheets to concatenate.
    encoding : str, optional
        The encoding of a text file. By default it is detected.
    kinds : str, optional
        Explicit column kinds and formats, such as "ward=category, ferritin=decimal-comma, admitted=day-first".

    Returns
    -------
    OwnData
        The samples, their classes and patients, and the schema by which they were read.

    Raises
    ------
    UserError
        If the data is invalid or ambiguous. The message names the parameter that resolves it, if there is one.
    """
    if split is not None and test is not None:
        raise UserError("Give the study's split with either the parameter split or the parameter test, and not both.")
    data_by_role = {
        role: (value[0], _flatten_column(value[1])) if _is_pair(value) else value
        for role, value in {"": data, "test": test, "external": external}.items()
        if value is not None
    }
    arguments = {"label": label, "group": group, "split": split}
    columns = {name: _flatten_column(values) for name, values in arguments.items() if np.ndim(values)}
    label, group, split = (name if name in columns else _convert_to_str(value) for name, value in arguments.items())
    options = ReadOptions(label, group, split, _convert_to_str(positive), keep, drop, kinds)
    with warnings.catch_warnings(action="ignore"):  # a decoder's warnings could quote patient data
        if is_path(data):
            if columns:
                raise UserError(f"For data in a file, {next(iter(columns))} must be a column name; got an array.")
            if (path := require_existing_path(data)).is_dir():
                if test is not None or not (split_tables := find_split_tables(path)):
                    return _read_directories(path, data_by_role, options, has_file_options=bool(sheet or encoding))
                del data_by_role[""]
                data_by_role = dict(zip(("", "test"), split_tables, strict=True)) | data_by_role
            elif path.suffix.lower() == ".npz":
                return _read_archive(path, data_by_role, options)
        elif np.ndim(data) > 2:
            return read_image_array(data_by_role, columns, options)
        expected_names = [options.label] if options.label else list(LABEL_NAMES)
        sources = [
            open_source(role, _join_columns(value, {} if role else columns, options), expected_names, sheet, encoding)
            for role, value in data_by_role.items()
        ]
        return read_tables(sources, options)


def _convert_to_str(value: Any) -> str | None:
    return None if value is None else str(value)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2


def _flatten_column(values: Any) -> Any:
    """Reshape a column vector from (n, 1) to (n,)."""
    return np.ravel(values) if np.shape(values)[1:] == (1,) else values


def _join_columns(data: Any, columns: dict[str, Any], options: ReadOptions) -> Any:
    """Combine in-memory rows with `columns`, or `X` with `y`, into one DataFrame. A path is returned unchanged."""
    if is_path(data):
        return data
    if _is_pair(data):
        return make_frame(data[0], **{options.label or "label": data[1]})
    return make_frame(data, **columns)


def _read_archive(path: Path, data_by_role: dict[str, Any], options: ReadOptions) -> OwnData:
    if len(data_by_role) > 1 or options.label or options.split_column or options.group not in (None, NONE):
        raise UserError(f"{path} holds its own labels and split, so it takes no label, group, split, test or external.")
    images, columns = load_archive(path)
    if options.split == NONE:
        columns.pop("split", None)
    return read_image_array(
        {"": images}, {name: _flatten_column(values) for name, values in columns.items()}, options, path
    )


def _read_directories(
    path: Path, data_by_role: dict[str, Any], options: ReadOptions, has_file_options: bool
) -> OwnData:
    if column := options.label or options.keep or options.drop or options.kinds or options.split_column:
        raise UserError(f"{path} is a directory, so it has no column named {column}.")
    if has_file_options:
        raise UserError(f"{path} is a directory, so it takes neither sheet nor encoding.")
    for role, value in data_by_role.items():
        if not is_path(value) or not require_existing_path(value).is_dir():
            raise UserError(f"data is a directory of images, so {role} must be one too.")
    return read_image_directories({role: require_existing_path(value) for role, value in data_by_role.items()}, options)
