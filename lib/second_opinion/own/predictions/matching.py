"""Match the rows of a predictions table to the samples of the data."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from second_opinion.own.class_order import find_class_indices
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, OwnData
from second_opinion.readers.cell_text import normalize_values
from second_opinion.readers.column_kinds import split_name
from second_opinion.readers.headers import normalize_header

_POSITION_NAMES = ("unnamed 1", "unnamed 0", "index", "row")  # as pandas and tidymodels number the rows


def match_by_identifier(cells: pd.DataFrame, data: OwnData) -> Iterator[tuple[np.ndarray, str]]:
    """Yield each row's sample index by every column of ids or files that matches all rows, with a description."""
    for name, text in cells.items():
        if not text.is_unique:
            continue
        paths = text.str.replace("\\", "/")
        variants = (paths, _strip_directories(paths))
        for queries, keys, rows in product(variants, _list_keys(str(name), data), _list_subsets(data)[::-1]):
            lookup = pd.Index(keys.iloc[rows])
            if queries.is_unique and lookup.is_unique and ((positions := lookup.get_indexer(queries)) >= 0).all():
                yield rows[positions], f"the column {name}"


def match_by_position(cells: pd.DataFrame, data: OwnData) -> Iterator[tuple[np.ndarray, str]]:
    """Yield each row's sample index by its order, or by a column of row numbers. Only the labels can confirm these."""
    subsets = _list_subsets(data)
    yield from ((rows, "their order") for rows in subsets if len(rows) == len(cells))
    for name, text in cells.items():
        if split_name(str(name)) in _POSITION_NAMES and text.is_unique and text.str.fullmatch(r"\d{1,9}").all():
            for rows in (text.to_numpy(int), text.to_numpy(int) - 1):
                if rows.min() >= 0 and rows.max() < len(subsets[-1]):
                    yield rows, f"the row numbers in the column {name}"


def match_labels(text: pd.Series, labels: np.ndarray, class_names: list[str]) -> list[str] | None:
    """Return the name of each class in `text` if it equals `labels` by name or up to a recoding, or else None."""
    indices = find_class_indices(text, class_names)
    if (indices >= 0).all():
        return class_names if np.array_equal(indices, labels) else None
    codes, names = pd.factorize(normalize_values(text))
    if len(names) != len(class_names) or not np.array_equal(codes, pd.factorize(labels)[0]):
        return None
    return [text.iloc[np.argmax(labels == index)] for index in range(len(class_names))]


def _list_subsets(data: OwnData) -> list[np.ndarray]:
    """List the test samples, if there is a split, and then all internal samples."""
    internal = np.flatnonzero(~data.index[EXTERNAL_COLUMN])
    return [np.flatnonzero(data.index[TEST_FOLD_COLUMN] >= 0), internal] if data.split_source else [internal]


def _strip_directories(paths: pd.Series) -> pd.Series:
    return paths.str.replace(".*/", "", regex=True)


def _list_keys(name: str, data: OwnData) -> Iterator[pd.Series]:
    """Yield each series of sample keys that the column `name` may refer to."""
    if data.cells is not None and split_name(name) not in _POSITION_NAMES[:2]:
        yield from (
            text for column, text in data.cells.items() if normalize_header(str(column)) == normalize_header(name)
        )
    if data.image_names is not None:
        paths = pd.Series(data.image_names, dtype=str).str.replace("\\", "/")
        yield from (paths, paths.str.replace(r"^[^/]*/", "", regex=True), _strip_directories(paths))
    if normalize_header(name) == "sample":
        yield data.index["sample"]
