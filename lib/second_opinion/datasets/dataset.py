"""The return type of every loader."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.storage.keys import hash_arrays


@dataclass
class Dataset:
    """Labelled samples, with their table rows or images.

    Parameters
    ----------
    index : DataFrame
        One row for each sample: a unique `sample` name, its `label`, and its `group`, which is the patient id or "".
        covid-ct also has `official_split`.
    copy : {"publisher's files", "reduced copies", "generated"}
        The provenance of the data.
    table : DataFrame, optional
        The feature columns, in the order of `index`. Exactly one of `table`, `files` and `pixels` is given.
    files : list of Path, optional
        The image files.
    pixels : ndarray of uint8, of shape (n, height, width), optional
        Greyscale images in memory.
    """

    index: pd.DataFrame
    copy: str
    table: pd.DataFrame | None = None
    files: list[Path] | None = None
    pixels: np.ndarray | None = None

    @property
    def fingerprint(self) -> str:
        """A hash of the current content, independent of its path."""
        tables = [table for table in (self.index, self.table) if table is not None]
        arrays = [pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy() for table in tables]
        files = "".join(_hash_file(file, *get_file_signature(file)) for file in self.files or ())
        return hash_arrays(*arrays, [list(table) for table in tables], self.pixels, files.encode())


def get_file_signature(file: Path | str) -> tuple[int, int, int]:
    """Return a file's size, modification time and status change time."""
    status = os.stat(file)  # noqa: PTH116
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=200_000)
def _hash_file(file: Path, *signature: int) -> str:
    """Hash a file. `signature` invalidates the cached hash when the file changes."""
    return hashlib.sha256(file.read_bytes()).hexdigest()
