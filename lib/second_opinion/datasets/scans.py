"""The loaders of the five built-in image datasets. Each reads the publisher's files or the reduced copies."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from second_opinion.datasets.dataset import Dataset
from second_opinion.datasets.loaders import find_path, list_class_directories, load_image_dataset, make_image_dataset
from second_opinion.errors import UserError
from second_opinion.readers.cells import reject_cells
from second_opinion.readers.class_names import COVID, NON_COVID, NORMAL, OTHER_INFECTION, VIRAL_PNEUMONIA
from second_opinion.readers.images import list_image_files
from second_opinion.readers.tables import read_table


def load_sarscov2_ct(directory: Path) -> Dataset:
    """List Soares et al.'s slices, which have no patient ids."""
    return load_image_dataset(directory, {"COVID": COVID, "non-COVID": NON_COVID})


def load_multiclass_ct(directory: Path) -> Dataset:
    """List Soares and Angelov's slices. Patient numbers restart in each class, so a patient id includes the class."""
    labels = {"Covid": COVID, "Healthy": NORMAL, "Others": OTHER_INFECTION}
    return load_image_dataset(directory, labels, patient_directories=True)


def load_radiography(directory: Path) -> Dataset:
    """List three of the Radiography Database's four classes. It has no patient ids."""
    return load_image_dataset(directory, {"COVID": COVID, "Normal": NORMAL, "Viral Pneumonia": VIRAL_PNEUMONIA})


def load_covid_ct(directory: Path) -> Dataset:
    """List Zhao et al.'s slices, with the patients of the two MetaInfo files and the official split."""
    rows = list_class_directories(directory, {"CT_COVID": COVID, "CT_NonCOVID": NON_COVID})
    patients = {}
    for label, name, column in (
        (COVID, "COVID-CT-MetaInfo.xlsx", "File name"),
        (NON_COVID, "NonCOVID-CT-MetaInfo.csv", "image name"),
    ):
        for image, patient in read_table(find_path(directory, name), [column, "patient id"]).to_numpy():
            if patient:
                patients[label, _get_stem(image)] = f"{label}/{patient.casefold()}"
    splits = {
        (label, _get_stem(line.strip())): split
        for label, tag in ((COVID, "COVID"), (NON_COVID, "NonCOVID"))
        for split in ("train", "val", "test")
        for line in find_path(directory, f"{split}CT_{tag}.txt").read_text("utf-8-sig", "replace").splitlines()
    }
    keys = [(label, _get_stem(file.name)) for label, file in zip(rows["label"], rows["file"], strict=True)]
    for key, file in zip(keys, rows["file"], strict=True):
        if key not in patients or key not in splits:
            missing_entry = "patient in the MetaInfo files" if key not in patients else "entry in Data-split"
            raise UserError(f"{file} has no {missing_entry}.")
    return make_image_dataset(
        rows.assign(group=[patients[key] for key in keys], official_split=[splits[key] for key in keys])
    )


def load_cohen_cxr(directory: Path) -> Dataset:
    """List Cohen et al.'s frontal radiographs that have a finding."""
    path = find_path(directory, "metadata.csv")
    rows = read_table(path, ["filename", "patientid", "finding", "view", "modality"])
    rows = rows.assign(**{name: rows[name].str.normalize("NFKC") for name in rows.columns[1:]})
    rows = rows[
        (rows["modality"].str.casefold() == "x-ray")
        & rows["view"].str.upper().str.startswith(("AP", "PA"))
        & ~rows["finding"].str.casefold().isin(["", "todo", "unknown"])
    ]
    if rows.empty:
        raise UserError(f"{path} lists no frontal X-ray with a finding.")
    reject_cells(path, rows["filename"][rows["patientid"] == ""], "and no patientid")
    files = _resolve_image_files(path, rows["filename"], list_image_files(find_path(directory, "images")))
    index = pd.DataFrame(
        {
            "file": files,
            "label": [COVID if "covid-19" in finding.casefold() else NON_COVID for finding in rows["finding"]],
            "group": rows["patientid"].str.casefold().str.replace(r"[.,]0+$", "", regex=True).to_numpy(),
        }
    )
    stems = Counter(file.stem for file in set(files))
    index["sample"] = [f"images/{file.stem if stems[file.stem] == 1 else file.name}" for file in files]
    return make_image_dataset(index.drop_duplicates("sample").sort_values("sample", ignore_index=True))


def _resolve_image_files(path: Path, names: pd.Series, files: list[Path]) -> list[Path]:
    """Return the file of each name. Different radiographs can share a stem, so a stem matches only a reduced copy."""
    by_name = {file.name.casefold(): file for file in files}
    stem_counts = Counter(map(_get_stem, set(names.str.casefold())))
    matches = []
    for name in names.str.casefold():
        reduced = by_name.get(f"{_get_stem(name)}.webp") if stem_counts[_get_stem(name)] == 1 else None
        matches.append(by_name.get(name, reduced))
    reject_cells(path, names[[file is None for file in matches]], "which is not in images/")
    return [file for file in matches if file]


def _get_stem(name: str) -> str:
    """Casefold a file name and remove its image suffix. Some listed names have none, and most contain other dots."""
    return re.sub(r"\.(png|jpe?g|webp)$", "", name.casefold())
