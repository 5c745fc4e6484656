"""A generated table with injected faults, for trying the audit without data."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion import paths
from second_opinion.datasets import TEN_COLUMNS
from second_opinion.datasets.generated import generate_people
from second_opinion.errors import UserError
from second_opinion.own.data import OwnData
from second_opinion.own.reading import read


def write(path: Path | str, n: int = 400) -> Path:
    """Write a CSV file of generated patients. It is sorted by label, and its column `antiviral` leaks the label.

    Parameters
    ----------
    path : Path or str
        An existing file with other content is not overwritten.
    n : int, default=400
        The number of rows.

    Returns
    -------
    Path
    """
    people = generate_people(np.random.default_rng(0), n)
    assert people.table is not None
    labels = people.index["label"]
    outcomes = {"antiviral": np.where(labels == labels.min(), "yes", "no"), "result": labels}
    table = pd.concat([people.index["sample"].rename("id"), people.table[list(TEN_COLUMNS)]], axis=1)
    content = table.assign(**outcomes).sort_values("result", kind="stable").to_csv(index=False).encode()
    if Path(path).exists() and Path(path).read_bytes() != content:
        raise UserError(f"{path} exists and is not this example, so it is not overwritten.")
    paths.write_files_atomically({Path(path): content})
    return Path(path)


def read_example(profile: str) -> OwnData:
    """Read the example in place of missing `data`, which only the demo profile allows."""
    if profile != "demo":
        raise UserError(
            f"The parameter data is required with profile={profile!r}. Give a directory of images or a table, or "
            "choose the profile demo to see an example."
        )
    with tempfile.TemporaryDirectory() as directory:
        data = read(write(Path(directory, "people.csv")))
    data.copy = "generated"
    return data
