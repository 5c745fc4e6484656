"""Read a user's images, with their patients and their split, from class directories or from arrays."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.copies import SIDE
from second_opinion.errors import UserError
from second_opinion.own.data import THUMBNAIL_SIZE, OwnData
from second_opinion.own.ingestion import patient_ids, train_test_split
from second_opinion.own.ingestion.class_directories import find_images_by_class
from second_opinion.own.ingestion.patient_detection import detect_patients
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.ingestion.sample_index import assign_split, create_from_labels
from second_opinion.own.role_inference import NONE
from second_opinion.readers.cells import check_size_limits
from second_opinion.readers.image_files import check_image_count
from second_opinion.readers.image_statistics import convert_to_grey, convert_to_uint8, survey_images
from second_opinion.readers.labels import is_diagnosis_pair
from second_opinion.readers.pixels import resize_image

_ARCHIVE_KEY_WORDS = {"images": {"images", "x"}, "labels": {"labels", "y"}}


def read_image_directories(directories: dict[str, Path], options: ReadOptions) -> OwnData:
    """Read directories of class directories, by role: "", and optionally "test" and "external"."""
    path, parts, notes = directories[""], [], []
    for role, directory in directories.items():
        part, part_notes = find_images_by_class(directory, allow_single_class=role == "external")
        names = [Path(role, file.relative_to(directory)).as_posix() for file in part["file"]]
        parts.append(part.assign(role=role, name=names))
        notes += part_notes
    images = pd.concat(parts, ignore_index=True)
    if options.positive is None:
        _reject_class_directory(path, list(images["label"].unique()))
    patient_directories = images["patient"] if (images["patient"] != "").all() else None
    if options.group not in (None, NONE) and patient_directories is None:
        raise UserError(f"{path} has no patient directories, so group must be {NONE!r}; got group={options.group!r}.")
    labels = images["label"].rename("its directories").set_axis(images.index + 1)
    data = create_from_labels(path, labels, images["role"].to_numpy(str), options, from_cells=False)
    data.notes, data.image_names = notes, images["name"].tolist()
    folds = train_test_split.convert_subset_names(images["subset"].where(images["role"] == "", ""))
    if folds is not None and not data.split_source and options.split != NONE:
        assign_split(data, folds, "its train and test directories")
    add_images(data, images["file"].tolist(), options, patient_directories=patient_directories)
    return data


def _reject_class_directory(path: Path, class_names: list[str]) -> None:
    """Reject the directory of a single class, since its patient directories would be reported as class names."""
    if len(class_names) < patient_ids.MIN_PATIENTS_PER_CLASS:
        return
    path = path.resolve()
    siblings = [sibling.name for sibling in path.parent.glob("[!.]*/") if sibling != path]
    has_few_siblings = len(siblings) < patient_ids.MIN_PATIENTS_PER_CLASS
    if has_few_siblings and any(is_diagnosis_pair(path.name, name) for name in siblings):
        raise UserError(
            f"{path} is named like a class, so its {len(class_names)} directories may be patients. Give its parent "
            "as data. If they are classes, name one with the parameter positive."
        )


def add_images(
    data: OwnData,
    files: list[Path],
    options: ReadOptions,
    display_names: list[str] | None = None,
    patient_directories: pd.Series | None = None,
) -> None:
    """Read every image into `data`, and assign patients. `display_names` replace the paths in error messages."""
    survey = survey_images(files, THUMBNAIL_SIZE, SIDE, display_names)
    data.files, data.thumbnails, data.grey_images = files, survey.thumbnails, survey.grey_images
    data.schema = replace(data.schema, rendering=survey.rendering)
    assign_image_patients(data, files, options, survey.patient_ids, patient_directories)


def assign_image_patients(
    data: OwnData,
    files: list[Path],
    options: ReadOptions,
    dicom_ids: list[str],
    patient_directories: pd.Series | None = None,
) -> None:
    """Assign patients, unless `data` has them: by directory, DICOM id or file name, or else by similarity.

    The `files` need not exist.
    """
    if data.patient_source or options.group == NONE:
        return
    if grouping := patient_ids.group_images(files, data.index["label"], dicom_ids, patient_directories):
        ids, description = grouping
        data.assign_patients(pd.Series(ids), description, is_inferred=patient_directories is None)
        return
    features = pd.DataFrame(
        {name: ranks for name, ranks in data.metadata_ranks.items() if ranks.max() < len(ranks) / 2}
    )
    if data.thumbnails is not None:
        pixels = pd.DataFrame([resize_image(image, 6).reshape(36, -1).mean(axis=1) for image in data.thumbnails])
        features = pd.concat([pixels.add_prefix("pixel "), features], axis=1)
    candidates = pd.DataFrame({"": patient_ids.get_file_stems(files)})
    if data.cells is not None:
        candidates = candidates.join(data.cells[list(data.metadata_ranks)].reset_index(drop=True))
    if detected := detect_patients(
        candidates, [""], features.reindex(candidates.index), data.metadata_ranks, data.index["label"]
    ):
        description = f"the column {detected.column}" if detected.column else "a part of the file names"
        data.assign_patients(detected.ids, description, is_inferred=True)
        data.metadata_ranks.pop(detected.column, None)


def load_archive(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Load an `.npz` file in MedMNIST's or Keras's layout. Returns the images, and their `label` and any `split`."""
    try:
        with np.load(path) as archive:
            check_size_limits(path, bytes=sum(member.file_size for member in archive.zip.infolist()))
            keys: dict[tuple[str, str], str] = {}
            for key in archive.files:
                words = set(re.findall("[a-z]+", key.lower()))
                subset = train_test_split.SUBSET_BY_WORD.get(
                    min(train_test_split.find_subset_words(key), default=""), ""
                )
                keys |= {(subset, content): key for content, names in _ARCHIVE_KEY_WORDS.items() if words & names}
            subsets = [subset for subset in ("", *train_test_split.SUBSETS) if (subset, "images") in keys]
            labels = [archive[keys[subset, "labels"]] for subset in subsets]
            check_image_count(sum(map(len, labels)), path)
            images = np.concatenate([archive[keys[subset, "images"]] for subset in subsets])
            columns = {"label": np.concatenate(labels), "split": np.repeat(subsets, list(map(len, labels)))}
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise UserError(
            f"{path} must hold the arrays images and labels, or train_images, train_labels, test_images and so on."
        ) from None
    return images, columns if len(subsets) > 1 else {"label": columns["label"]}


def read_image_array(
    data_by_role: dict[str, Any], columns: dict[str, Any], options: ReadOptions, path: Path = Path("the data")
) -> OwnData:
    """Read in-memory images: an array for the role "", and `(X, y)` for "test" and "external".

    `columns` holds the `label` of each image in the first array, and optionally its `group` and `split`.
    """
    parts: dict[str, Any] = data_by_role | {"": (data_by_role[""], columns.get("label"))}
    image_shape = np.shape(data_by_role[""])[1:]
    for role, part in parts.items():
        if not isinstance(part, tuple) or np.shape(part[0])[1:] != image_shape:
            raise UserError(f"{role} must be (X, y), with images of the same shape as those of data, {image_shape}.")
        if any(np.shape(values) != (len(part[0]),) for values in ([part[1]] if role else [part[1], *columns.values()])):
            raise UserError("With an array of images, label must have one value for each, as must any group or split.")
    if len(parts) > 1 and columns.keys() - {"label"}:
        raise UserError("With arrays of images, give either group and split, or test and external, and not both.")
    original_images = np.concatenate([X for X, _ in parts.values()])
    images = convert_to_uint8(original_images)
    text = {name: pd.Series(np.asarray(values), name=name).astype(str).fillna("") for name, values in columns.items()}
    labels = pd.Series(np.concatenate([y for _, y in parts.values()]), name="label").astype(str)
    roles = np.repeat(list(parts), [len(y) for _, y in parts.values()])
    data = create_from_labels(path, labels, roles, options, from_cells=True)
    data.pixels, data.original_images = images, original_images
    data.thumbnails = np.stack([resize_image(image, THUMBNAIL_SIZE) for image in images])
    data.grey_images = np.stack([resize_image(convert_to_grey(image), SIDE) for image in images])
    if "group" in text:
        data.assign_patients(patient_ids.normalize_ids(text["group"]), "the groups that were given")
    if "split" in text:
        assign_split(data, train_test_split.read_split_column(text["split"], path), "the split that was given")
    return data
