"""Group samples by patient ids from a column, directory names, DICOM tags or file names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from second_opinion.readers.cell_text import normalize_values, replace_patterns
from second_opinion.readers.cells import factorize_column

MIN_PATIENTS_PER_CLASS = 5  # for inferred patient ids to be accepted
_PATIENT_NUMBER_PATTERN = (
    r"(?:^|[^a-z])(?:person|patient|paciente|subject|subj|sub|participant|pat|pt)[ _-]?(?:id)?[ _-]?(\d+)"
)
_NUMBERED_PREFIX_PATTERN = r"^(\D*\d+)[ _-]+\S"


def normalize_ids(text: pd.Series) -> pd.Series:
    """Normalize the letter case and leading zeros of patient ids. A missing id becomes ""."""
    uniques, codes = factorize_column(text)
    return replace_patterns(normalize_values(uniques), (r"^(\D*)0+(\d+)$", r"\1\2")).take(codes).set_axis(text.index)


def get_file_stems(files: Sequence[Path]) -> pd.Series:
    """Return the file names in lower case, without their suffixes."""
    return pd.Series([file.stem.encode(errors="replace").decode() for file in files], dtype=str).str.lower()


def group_images(
    files: Sequence[Path], labels: pd.Series, dicom_ids: Sequence[str], patient_directories: pd.Series | None = None
) -> tuple[np.ndarray, str] | None:
    """Return each image's patient number and a description of the sources, or None if no source has patient ids.

    Two images belong to one patient if they share an id in any source.
    """
    stems, ids_by_source = get_file_stems(files), {}

    def extract_ids(pattern: str) -> pd.Series:
        return normalize_ids(stems.str.extract(pattern)[0].fillna(""))

    if patient_directories is not None:
        ids_by_source["their directories (directories of one name count as one patient)"] = normalize_ids(
            patient_directories
        )
    for description, ids in (
        ("the patient ids in the DICOM files", normalize_ids(pd.Series(dicom_ids, dtype=str))),
        ("the patients' numbers in the file names", extract_ids(_PATIENT_NUMBER_PATTERN)),
    ):
        present = ids[ids != ""]
        if 1 < present.nunique() < len(present):  # a single id for all files comes from anonymization
            ids_by_source[description] = ids
    if patient_directories is None and not any((ids != "").all() for ids in ids_by_source.values()):
        prefixes = extract_ids(_NUMBERED_PREFIX_PATTERN)
        if _are_patient_prefixes(prefixes, labels):
            ids_by_source["the start of the file names, up to the first number"] = prefixes
    if not ids_by_source:
        return None
    return _merge_groupings(list(ids_by_source.values())), " and ".join(ids_by_source)


def _are_patient_prefixes(prefixes: pd.Series, labels: pd.Series) -> bool:
    """Return whether most files share a prefix with others, and no prefix is as frequent as a year or a class is."""
    sizes = prefixes[prefixes != ""].value_counts()
    if sizes[sizes > 1].sum() < len(prefixes) / 2 or sizes.max() > len(prefixes) / MIN_PATIENTS_PER_CLASS:
        return False
    ids = prefixes.where(prefixes != "", prefixes.index.astype(str) + " alone")
    return bool(ids.groupby(labels.to_numpy()).nunique().min() >= MIN_PATIENTS_PER_CLASS)


def _merge_groupings(groupings: list[pd.Series]) -> np.ndarray:
    """Return the connected components of the graph that links each row to the first row with the same id."""
    rows = np.arange(len(groupings[0]))
    first_rows = [
        np.where(ids == "", rows, pd.Series(rows).groupby(ids.to_numpy()).transform("first")) for ids in groupings
    ]
    edges = np.tile(rows, len(first_rows)), np.concatenate(first_rows)
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), (len(rows),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])
