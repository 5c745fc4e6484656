"""Synthetic datasets for the demo profile and the tests. They exercise the code, and carry no clinical meaning."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from second_opinion.datasets.dataset import Dataset
from second_opinion.datasets.mexico import ALL_COLUMNS, CODED_COLUMNS
from second_opinion.datasets.sources import DatasetSpec, get_dataset_spec, validate_dataset
from second_opinion.readers.class_names import COVID, NON_COVID

SIDE = 64
PER_CLASS = 120
SLICES_PER_PATIENT = 4
# The number and the radius of the opacities in the lungs.
_POSITIVE_OPACITIES, _NO_OPACITIES, _OTHER_OPACITIES = (7, 0.11), (0, 1.0), (1, 0.3)


@cache
def generate_dataset(name: str) -> Dataset:
    """Generate a small dataset with the classes and columns of a registered one. It is seeded by `name`."""
    spec, rng = get_dataset_spec(name), np.random.default_rng(zlib.crc32(name.encode()))
    if spec.generator:
        data = replace(spec.generator(rng), copy="generated")
        validate_dataset(data, spec, "generator")
        return data
    if spec.is_table:
        return _generate_table(rng, spec)
    classes = (spec.positive, *(label for label in spec.classes if label != spec.positive))
    return generate_phantoms(rng, classes, PER_CLASS)


def _make_index(labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"sample": [f"generated-{i}" for i in range(len(labels))], "label": labels, "group": ""})


def _generate_table(rng: np.random.Generator, spec: DatasetSpec) -> Dataset:
    """Draw normal columns of unit variance. The means of consecutive classes are 3 apart, in Euclidean distance."""
    class_codes = rng.permutation(np.repeat(np.arange(len(spec.classes)), PER_CLASS))
    means = 3 * class_codes[:, None] / np.sqrt(len(spec.columns))
    table = pd.DataFrame(means + rng.normal(size=(len(means), len(spec.columns))), columns=list(spec.columns))
    return Dataset(_make_index(np.take(spec.classes, class_codes)), "generated", table=table)


def generate_people(rng: np.random.Generator, row_count: int = 1_000) -> Dataset:
    """Generate a table with Mexico's columns. Half the rows are positive, by age, pneumonia and obesity."""
    table = pd.DataFrame(rng.random((row_count, len(ALL_COLUMNS))) < 0.3, columns=ALL_COLUMNS).astype(float)
    for column, upper_bound in {"age": 90, "admission_day": 150, "days_with_symptoms": 12}.items():
        table[column] = rng.integers(upper_bound, size=row_count).astype(float)
    table[list(CODED_COLUMNS)] = rng.integers(1, 9, size=(row_count, len(CODED_COLUMNS))).astype(float)
    table.loc[rng.random(row_count) < 0.02, "tobacco"] = np.nan
    risk = table["age"] / 20 + 3 * table["pneumonia"] + 2 * table["obesity"] + rng.logistic(size=row_count)
    return Dataset(_make_index(np.where(risk > risk.median(), COVID, NON_COVID)), "generated", table=table)


def generate_covid_ct(rng: np.random.Generator) -> Dataset:
    """Generate phantoms with an `official_split` that keeps each patient in one split."""
    data = generate_phantoms(rng, (COVID, NON_COVID), PER_CLASS)
    patient_numbers = data.index.index // SLICES_PER_PATIENT
    data.index["official_split"] = np.take(["train", "train", "val", "test"], patient_numbers, mode="wrap")
    return data


def generate_phantoms(rng: np.random.Generator, classes: tuple[str, ...], per_class: int) -> Dataset:
    """Generate greyscale chest phantoms of `SIDE` × `SIDE` pixels, `SLICES_PER_PATIENT` for each patient.

    The first class has several small opacities, the second has none, and any further class has one large opacity.
    """
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    rows, images = [], []
    for class_index, label in enumerate(classes):
        opacity_count, radius = (_POSITIVE_OPACITIES, _NO_OPACITIES, _OTHER_OPACITIES)[min(class_index, 2)]
        for i in range(per_class):
            if i % SLICES_PER_PATIENT == 0:
                width, height, tissue_intensity = rng.uniform([0.7, 0.6, 140], [0.85, 0.8, 180])
            body = (x / width) ** 2 + (y / height) ** 2 < 1
            lungs = ((np.abs(x) - width / 2) / (0.36 * width)) ** 2 + (y / (0.7 * height)) ** 2 < 1
            opacity = np.zeros_like(x)
            for centre in rng.choice(np.flatnonzero(lungs), opacity_count):
                opacity += 110 * np.exp(-((x - x.flat[centre]) ** 2 + (y - y.flat[centre]) ** 2) / radius**2)
            image = np.where(lungs, 35 + opacity, np.where(body, tissue_intensity, 15)) + rng.normal(0, 8, x.shape)
            images.append(image.clip(0, 255).astype(np.uint8))
            rows.append((f"generated-{label}-{i}", label, f"generated-{label}/{i // SLICES_PER_PATIENT}"))
    index = pd.DataFrame(rows, columns=["sample", "label", "group"])
    return Dataset(index, "generated", pixels=np.stack(images))
