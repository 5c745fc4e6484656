"""Dataset declarations, loaders and cohorts, and synthetic data for the demo profile."""

from second_opinion.datasets.builtin import BUILTIN_DATASETS
from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.datasets.dataset import Dataset
from second_opinion.datasets.loaders import load_image_dataset, make_table_dataset
from second_opinion.datasets.locate import load
from second_opinion.datasets.mexico import ALL_COLUMNS, CODED_COLUMNS, TEN_COLUMNS
from second_opinion.datasets.overlap import CohenWithoutOverlap
from second_opinion.datasets.sources import (
    SOURCES,
    DatasetSpec,
    RemoteFile,
    get_dataset_spec,
    get_loader,
    get_positive_class,
    register_dataset,
)
from second_opinion.readers.class_names import COVID, NON_COVID, NORMAL, OTHER_INFECTION, VIRAL_PNEUMONIA

__all__ = [
    "ALL_COLUMNS",
    "BUILTIN_DATASETS",
    "CODED_COLUMNS",
    "COVID",
    "NON_COVID",
    "NORMAL",
    "OTHER_INFECTION",
    "SOURCES",
    "TEN_COLUMNS",
    "VIRAL_PNEUMONIA",
    "CohenWithoutOverlap",
    "Cohort",
    "Dataset",
    "DatasetSpec",
    "RemoteFile",
    "Samples",
    "View",
    "get_dataset_spec",
    "get_loader",
    "get_positive_class",
    "load",
    "load_image_dataset",
    "make_table_dataset",
    "register_dataset",
]
