"""A user's data after reading."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.checks.case import IMAGES, LIST, TABLE
from second_opinion.datasets import Dataset
from second_opinion.datasets.download import hash_file
from second_opinion.own.classes import Classes
from second_opinion.own.ingestion.table_sources import TableSource
from second_opinion.readers.cells import format_count
from second_opinion.readers.columns import ROLE_KINDS, Column
from second_opinion.readers.schema import Schema

THUMBNAIL_SIZE = 64  # the side, in pixels, of the images that the checks and the baselines receive
TEST_FOLD_COLUMN, EXTERNAL_COLUMN = "given", "external"  # columns of the index


@dataclass(kw_only=True, repr=False)
class OwnData(Dataset):
    """A user's data. In its `index`, samples, patients and classes are numbers or codes, never the user's values.

    The index has the boolean column `external`, which marks an external test set. If the study has its own split,
    the column `given` holds the fold in which each sample is tested, or -1 for a sample that is only trained on.
    """

    path: Path
    classes: Classes
    schema: Schema = field(default_factory=Schema)
    # The source of the patient ids, as a phrase for the report; "" if there are none.
    patient_source: str = ""
    patients_were_discovered: bool = False  # whether they were inferred, and not given by a column or by directories
    split_source: str = ""  # the source of the study's own split, as a phrase for the report; "" if there is none
    # The value ranks of each identifier or metadata column.
    metadata_ranks: dict[str, np.ndarray] = field(default_factory=dict)
    # The features that the parameter `keep` forces to be inputs.
    forced_features: list[str] = field(default_factory=list)
    cells: pd.DataFrame | None = None  # a table's text, for the user's model and for matching predictions
    sources: list[TableSource] = field(default_factory=list)  # the tables that `cells` concatenates
    label_column: str | None = None
    image_names: list[str] | None = None  # each image's path relative to the data
    original_images: np.ndarray | None = None  # an in-memory array before conversion to uint8, for the user's model
    thumbnails: np.ndarray | None = None
    grey_images: np.ndarray | None = None  # larger grey images, for duplicate detection
    notes: list[str] = field(default_factory=list)  # sentences on what was excluded or assumed
    roles: list[str] = field(default_factory=list)  # sentences on how the predictions or the model were interpreted

    def __repr__(self) -> str:
        return f"OwnData({self.path.name!r}, {format_count(len(self.index), 'sample')})"

    @property
    def kind(self) -> str:
        """One of "table", "images", or "list" for data with neither features nor images."""
        if self.table is not None:
            return TABLE
        return LIST if self.thumbnails is None else IMAGES

    @property
    def columns(self) -> list[Column]:
        """The columns that have no other role, and so are candidate inputs."""
        return [column for column in self.schema.columns if column.kind not in ROLE_KINDS]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the samples as they were read."""
        hasher = hashlib.sha256(pd.util.hash_pandas_object(self.index, index=False).to_numpy())
        if self.table is not None:
            hasher.update(repr(list(self.table)).encode())
            hasher.update(pd.util.hash_pandas_object(self.table, index=False).to_numpy())
        if self.pixels is not None:
            hasher.update(self.pixels.tobytes())
        hasher.update("".join([repr(self.schema.rendering), *map(hash_file, self.files or ())]).encode())
        return hasher.hexdigest()[:20]

    def assign_patients(self, ids: pd.Series, description: str, is_inferred: bool = False) -> None:
        """Set each sample's patient. An external sample never shares a patient with an internal one."""
        keys = 2 * pd.factorize(ids)[0] + self.index[EXTERNAL_COLUMN].to_numpy()
        self.index["group"] = pd.Series(pd.factorize(keys)[0]).astype(str)
        self.patient_source, self.patients_were_discovered = description, is_inferred
