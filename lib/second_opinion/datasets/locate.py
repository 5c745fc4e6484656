"""Load a dataset by name from the data directory, and download it if it is missing."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from second_opinion import paths
from second_opinion.datasets.dataset import Dataset, get_file_signature
from second_opinion.datasets.download import download_dataset, has_files
from second_opinion.datasets.sources import SOURCES, DatasetSpec, get_dataset_spec, validate_dataset
from second_opinion.errors import UserError
from second_opinion.runtime import progress


def is_local(name: str, data_dir: Path | None = None) -> bool:
    """Return whether `load` can read a dataset without a download."""
    directory = (data_dir or paths.get_data_directory()) / name
    return has_files(directory) or (name in SOURCES and not SOURCES[name].requires_files)


def load(name: str, data_dir: Path | str | None = None) -> Dataset:
    """Read a dataset from its subdirectory of `data_dir`, and download it first if that is missing.

    Parameters
    ----------
    name : str
        The name of a registered dataset.
    data_dir : Path or str, optional
        Has one subdirectory for each dataset. By default, `paths.get_data_directory()`.

    Returns
    -------
    Dataset
        Image files are listed, and not yet decoded.

    Raises
    ------
    UserError
        If the dataset is missing and cannot be downloaded, or contradicts its declaration.
    """
    spec = get_dataset_spec(name)
    directory = Path(data_dir or paths.get_data_directory()).resolve() / name
    if spec.requires_files and not has_files(directory):
        _download_or_explain(spec, directory)
    files = (f"{parent}/{file}" for parent, _, names in os.walk(directory, followlinks=True) for file in names)
    return _run_loader(name, spec.loader, directory, hash(tuple((file, get_file_signature(file)) for file in files)))


def _download_or_explain(spec: DatasetSpec, directory: Path) -> None:
    """Download a dataset, or raise a UserError that lists the other ways to obtain it."""
    advice = (
        f"- Get it from {spec.origin}, and unpack it into {directory}.\n"
        f"- If you have it elsewhere, give its parent directory as --data-dir, or as {paths.DATA_VARIABLE} "
        "when you start JupyterLab.\n"
        "- To try everything on generated data, use --profile demo. In a notebook, set "
        'profile = "demo" in the first code cell, and run all the cells again.'
    )
    if not spec.files:
        raise UserError(f"The dataset {spec.name} is needed, and it declares no files to download.\n{advice}")
    progress.log_progress(f"downloading {spec.name} from {spec.origin}")
    try:
        download_dataset(spec, directory)
    except (UserError, OSError) as error:
        raise UserError(f"The dataset {spec.name} is needed, and its download failed: {error}\n{advice}") from error


@lru_cache(maxsize=8)
def _run_loader(name: str, loader: Callable[[Path], Dataset], directory: Path, files_signature: int) -> Dataset:
    """Load and validate a dataset. `files_signature` invalidates the cached result when a file changes."""
    data = loader(directory)
    validate_dataset(data, SOURCES[name], "loader")
    return data
