"""Where a study's datasets come from: the data directory, a generator, or a user's own data in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from second_opinion import paths
from second_opinion.datasets import get_loader, locate
from second_opinion.datasets.dataset import Dataset
from second_opinion.datasets.generated import generate_dataset


@dataclass(frozen=True)
class SampleSource:
    """Resolves the dataset name of a cohort.

    Attributes
    ----------
    load_dataset : callable
        Returns the dataset of a name, after downloading it if necessary.
    is_local : callable
        Whether the dataset of a name loads without a download.
    get_loader : callable
        The function whose source is part of a reading's key, or None if the dataset's fingerprint suffices.
    is_generated : bool
        Whether reports must label the data as generated.
    is_private : bool
        Whether steps suppress warnings, which can quote a patient's value.
    """

    load_dataset: Callable[[str], Dataset]
    is_local: Callable[[str], bool] = lambda name: True
    get_loader: Callable[[str], Callable[..., Any] | None] = lambda name: None
    is_generated: bool = False
    is_private: bool = False


def make_profile_source(profile: str) -> SampleSource:
    """Return the generated datasets for the demo profile, and the public datasets for the others."""
    if profile == "demo":
        return SampleSource(generate_dataset, is_generated=True)
    data_dir = paths.get_data_directory()  # read once, so a study never changes directory
    return SampleSource(
        partial(locate.load, data_dir=data_dir), partial(locate.is_local, data_dir=data_dir), get_loader
    )


def make_private_source(dataset: Dataset) -> SampleSource:
    """Return a source that resolves every name to a user's `dataset`."""
    return SampleSource(lambda name: dataset, is_generated=dataset.copy == "generated", is_private=True)
