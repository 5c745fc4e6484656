"""The properties of each image's source file: its size, colour mode, format and hash."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from second_opinion.datasets.cohort import Samples, View
from second_opinion.datasets.dataset import Dataset
from second_opinion.datasets.download import hash_file
from second_opinion.errors import UserError
from second_opinion.readers.decoding import read_image_header
from second_opinion.readers.tables import read_table
from second_opinion.storage.keys import hash_json

COLUMNS = ["width", "height", "mode", "format", "sha256"]


def describe_original_files(data: Dataset) -> pd.DataFrame:
    """Return the `COLUMNS` of each image's source file before any resizing, in the dataset's order.

    For reduced copies they are read from `originals.csv`. An image in memory is described as a greyscale PNG, with its
    sample name as the hash.
    """
    if data.files is None:
        assert data.pixels is not None
        rows = [
            (*image.shape[::-1], "L", "PNG", name)
            for image, name in zip(data.pixels, data.index["sample"], strict=True)
        ]
        return pd.DataFrame(rows, columns=COLUMNS)
    if data.copy != "reduced copies":
        return pd.DataFrame(map(_describe_file, data.files), columns=COLUMNS)
    root = next((directory for directory in data.files[0].parents if (directory / "originals.csv").exists()), None)
    if root is None:
        raise UserError(f"{data.files[0]} is a reduced copy, and there is no originals.csv in a parent directory.")
    originals = read_table(root / "originals.csv", ["file", *COLUMNS]).drop_duplicates("file").set_index("file")
    properties = originals.reindex([file.relative_to(root).as_posix() for file in data.files])
    sizes = properties[["width", "height"]].apply(pd.to_numeric, errors="coerce")
    if (lacks_size := sizes.isna().any(axis=1)).any():
        raise UserError(f"{root / 'originals.csv'} gives no width and height for {lacks_size.idxmax()}.")
    return properties.assign(**sizes.astype(int)).reset_index(drop=True)


@dataclass(frozen=True)
class OriginalFilesView(View):
    """A cohort whose index also has the columns of `describe_original_files`."""

    def load_samples(self, data: Dataset) -> Samples:
        """Load the samples, and join the properties of their source files to the index."""
        samples = self.cohort.load_samples(data)
        return Samples(
            samples.X,
            samples.index.join(describe_original_files(data).iloc[self.select_rows(data)].reset_index(drop=True)),
        )

    def hash_extra_inputs(self, data: Dataset) -> str:
        """Hash the properties of the source files, so that a change in them outdates the records."""
        return hash_json(describe_original_files(data).to_numpy(str).tolist())


def _describe_file(path: Path) -> tuple[int, int, str, str, str]:
    properties = read_image_header(path)
    return properties.width, properties.height, properties.mode, properties.format, hash_file(path)
