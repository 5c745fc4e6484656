"""Generated tables and image directories in the formats that users supply, each with at most one injected fault."""

import numpy as np
import pandas as pd
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage

from second_opinion import audit_data, own
from second_opinion.own.baselines import make_baselines


def make_patient_table(seed=0, n=240, fault=None):
    """Generate four rows per patient. Age and marker predict the label, and no feature identifies a patient."""
    rng, patient_indices = np.random.default_rng(seed), np.arange(n) // 4
    is_positive = (rng.random(n // 4 + 1) < 0.4)[patient_indices]
    table = pd.DataFrame(
        {
            "record_id": [f"SECRET-{i}" for i in rng.permutation(n)],
            "patient": [f"HIDDEN-{i}" for i in patient_indices],
            "age": rng.normal(50 + 8 * is_positive, 12).round().astype(int),
            "marker": rng.normal(1.2 * is_positive).round(3),
            "weight": np.where(rng.random(n) < 0.1, np.nan, rng.normal(1200, 300, n).round(1)),
            "city": rng.choice(["León", "Mérida", "Tepic"], n),
            "seen": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(90, size=n), "D"),
            "label": np.where(is_positive, "Positive", "Negative"),
        }
    )
    if fault == "leaking_column":
        table["ward"] = np.where(is_positive ^ (rng.random(n) < 0.02), "isolation", "general")
    if fault == "group_leakage":
        table[["height", "pulse", "sugar"]] = rng.normal(size=(n // 4 + 1, 3))[patient_indices] + rng.normal(
            0, 0.01, (n, 3)
        )
        table["marker"] = rng.normal(size=n)
    if fault == "duplicates":
        table = pd.concat([table, table.head(8)])
    table = table.sample(frac=1, random_state=seed, ignore_index=True)
    return table.sort_values("label") if fault == "row_order" else table


def write_scans(directory, seed=0, n=96, fault=None):
    """Write noise images, with a central Gaussian lesion if positive, in a directory of four for each patient."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[-1:1:48j, -1:1:48j]
    for i in range(n):
        is_positive = i // 4 % 2
        if i % 4 == 0:
            anatomy = np.kron(rng.normal(0, 25, (8, 8)), np.ones((6, 6))) * (np.maximum(abs(x), abs(y)) < 0.7)
        lesion = 50 * is_positive * np.exp(-12 * (x**2 + y**2))
        pixels = rng.normal(110, 20, (48, 48)) + (anatomy if fault == "group_leakage" else lesion)
        if fault == "border" and is_positive:
            pixels[:3, :20] = 255
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        path = directory / ("non-COVID", "COVID")[is_positive] / f"HIDDEN-{i // 4}" / f"SECRET-{i}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        (image.convert("RGB") if fault == "metadata" and is_positive else image).save(path)
        if fault == "duplicates" and i == 4:
            image.resize((96, 96), Image.NEAREST).save(directory / "non-COVID/HIDDEN-0/copy.jpg", quality=90)
    return directory


def write_dicom(path, pixels, photometric_interpretation="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID, dataset.SOPClassUID = ExplicitVRLittleEndian, SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric_interpretation, 8 * pixels.itemsize)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def train_and_reload_baseline(data, path):
    """Train logistic regression, save it, and load it again."""
    study = own.OwnStudy(data)
    estimator = make_baselines(study.cohort)["logistic_regression"]
    study.save(study.run("held-out", estimator, study.cohort, study.protocol, keep_training=False), path)
    return own.Saved.load(path)


def list_finding_kinds(path, seed=0, **options):
    return [finding["kind"] for finding in audit_data(path, seed=seed, **options).findings]
