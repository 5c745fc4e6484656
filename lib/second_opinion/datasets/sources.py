"""How a dataset is declared, and the registry of the declared datasets."""

import re
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import numpy as np

from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.readers.class_names import COVID, NON_COVID

_GENERATED_PREFIX = "generated-"


@dataclass(frozen=True)
class RemoteFile:
    """One file of a dataset's download.

    Parameters
    ----------
    url : str
        The address to download from.
    name : str
        The file's path in the dataset's directory.
    sha256, md5 : str, optional
        The expected hash, in hexadecimal.
    unpack_to : str, optional
        For a zip archive, the subdirectory to extract it into; "." is the dataset's directory.
    mirrors : tuple of str, default=()
        Addresses to try in order if `url` fails or serves a file with another hash.
    """

    url: str
    name: str
    sha256: str | None = None
    unpack_to: str | None = None
    md5: str | None = None
    mirrors: tuple[str, ...] = ()


@dataclass(frozen=True)
class DatasetSpec:
    """The declaration of a dataset. `register_dataset` makes it available by name.

    Parameters
    ----------
    name : str
        The name that a `Cohort` refers to, and the name of its subdirectory in the data directory.
    title, credit, licence : str
        The full title, the authors with a reference to cite, and the terms of use.
    modality : str
        "table", or an imaging modality such as "ct" or "x-ray". Only images of one modality are compared for copies.
    classes : tuple of str
        Every label that `loader` returns.
    positive : str
        The class that sensitivity, precision and AUC are reported for.
    loader : callable
        Takes the dataset's directory and returns a `Dataset`. See `make_table_dataset` and `load_image_dataset`.
    disease : str, optional
        The condition's name in sentences. By default, `positive`.
    short_title : str, optional
        The title in sentences and legends, without an article. By default, `title`.
    columns : tuple of str, default=()
        The feature columns that `loader` returns. Required for a table.
    requires_files : bool, default=True
        False if `loader` reads nothing from the directory, which then need not exist.
    origin : str, optional
        Where to obtain the files, in words.
    files : tuple of RemoteFile, default=()
        What to download if the directory is missing.
    min_samples : int, default=1
        A download with fewer samples is rejected.
    member_hashes : dict of str to str, optional
        The SHA-256 of files inside the downloaded archives, by file name.
    generator : callable, optional
        Takes a `numpy.random.Generator` and returns the `Dataset` of the demo profile. By default a table gets
        normally distributed `columns` whose means differ by class, and an imaging modality gets chest phantoms.
    """

    name: str
    _: KW_ONLY
    title: str
    credit: str
    licence: str
    modality: str
    classes: tuple[str, ...]
    positive: str
    loader: Callable[[Path], Dataset]
    disease: str = ""
    short_title: str = ""
    columns: tuple[str, ...] = ()
    requires_files: bool = True
    origin: str = "its publisher"
    files: tuple[RemoteFile, ...] = ()
    min_samples: int = 1
    member_hashes: dict[str, str] = field(default_factory=dict)
    generator: Callable[[np.random.Generator], Dataset] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", self.name) or self.name.startswith(_GENERATED_PREFIX):
            raise ValueError(
                f"name must consist of a-z, 0-9, '-' and '_', and not start with {_GENERATED_PREFIX!r}; "
                f"got name={self.name!r}"
            )
        if len(set(self.classes)) < 2 or not all(isinstance(label, str) for label in self.classes):
            raise ValueError(f"classes must be at least 2 distinct strings; got classes={self.classes!r}")
        if self.positive not in self.classes:
            raise ValueError(f"positive must be one of classes={self.classes!r}; got positive={self.positive!r}")
        if self.is_table != bool(self.columns):
            raise ValueError(
                "columns must be given if and only if modality='table'; "
                f"got modality={self.modality!r} and {len(self.columns)} columns"
            )
        object.__setattr__(self, "disease", self.disease or self.positive)
        object.__setattr__(self, "short_title", self.short_title or self.title)

    @property
    def is_table(self) -> bool:
        """Whether the samples are rows, and not images."""
        return self.modality == "table"

    @property
    def negative(self) -> str:
        """The label of all the other classes together."""
        if self.positive == COVID:
            return NON_COVID
        other_classes = [label for label in self.classes if label != self.positive]
        return other_classes[0] if len(other_classes) == 1 else f"not {self.positive}"


def validate_dataset(data: Dataset, spec: DatasetSpec, parameter: str) -> None:
    """Raise UserError if `data` contradicts `spec`. `parameter` names the function of `spec` that returned it."""
    subject = f"The {parameter} of {spec.name}"
    if not isinstance(data, Dataset):
        raise UserError(f"{subject} must return a Dataset; got {type(data).__name__}")
    if missing_columns := sorted({"sample", "label", "group"} - set(data.index)):
        raise UserError(f"{subject} must return an index with sample, label and group; it lacks {missing_columns}")
    if undeclared_count := int((~data.index["label"].isin(spec.classes)).sum()):
        raise UserError(f"{subject} must return labels in classes={spec.classes}; got {undeclared_count:,} others")
    if differing_columns := set(spec.columns) ^ set(() if data.table is None else data.table):
        raise UserError(
            f"{subject} must return the declared columns and no others; "
            f"they differ in {sorted(map(str, differing_columns))}"
        )


SOURCES: dict[str, DatasetSpec] = {}


def register_dataset(spec: DatasetSpec) -> DatasetSpec:
    """Make a dataset available by name. Call it at the top level of the module that defines the loader.

    Parameters
    ----------
    spec : DatasetSpec
        It replaces an earlier declaration only if their loaders are from the same module, as after a reload.

    Returns
    -------
    DatasetSpec
        `spec` itself.

    Raises
    ------
    ValueError
        If another module has registered the name.
    """
    module = SOURCES.get(spec.name, spec).loader.__module__
    if module != spec.loader.__module__:
        raise ValueError(f"name must be unique; got name={spec.name!r}, which has a loader in {module}")
    SOURCES[spec.name] = spec
    return spec


def get_dataset_spec(name: str) -> DatasetSpec:
    """Return a dataset's declaration. `name` may have the prefix "generated-"."""
    if spec := SOURCES.get(name.removeprefix(_GENERATED_PREFIX)):
        return spec
    raise UserError(
        f"There is no dataset called {name!r}. The datasets are {', '.join(SOURCES)}. "
        "To use one that a paper declares, import the paper's module first."
    )


def get_loader(name: str) -> Callable[[Path], Dataset] | None:
    """Return a dataset's loader, or None if the name is not registered."""
    return SOURCES[name].loader if name in SOURCES else None


def get_positive_class(name: str, classes: Collection[str]) -> str | None:
    """Return a dataset's positive class, or None if the name is not registered or `classes` lacks that class."""
    spec = SOURCES.get(name.removeprefix(_GENERATED_PREFIX))
    return spec.positive if spec and spec.positive in classes else None


def get_title(name: str) -> str:
    """Return a dataset's short title, or `name` if it is not registered.

    Examples
    --------
    >>> get_title("covid-ct"), get_title("generated-covid-ct"), get_title("my-clinic")
    ('COVID-CT', 'generated COVID-CT', 'my-clinic')
    """
    if spec := SOURCES.get(name.removeprefix(_GENERATED_PREFIX)):
        return spec.short_title if name == spec.name else f"generated {spec.short_title}"
    return name
