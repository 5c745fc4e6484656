"""Find the image files below a directory, and count the files that are skipped."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from second_opinion.errors import UserError
from second_opinion.readers import dicom
from second_opinion.readers.cells import format_count
from second_opinion.readers.images import IMAGE_SUFFIXES, make_natural_sort_key

MAX_IMAGE_COUNT = 100_000
SUPPORTED_SUFFIXES = (*IMAGE_SUFFIXES, ".tif", ".tiff", ".bmp", *dicom.DICOM_SUFFIXES)
UNSUPPORTED_FORMATS = {
    "NIfTI": (".nii", ".nii.gz"),
    "NRRD": (".nrrd", ".nhdr"),
    "MetaImage": (".mha", ".mhd"),
    "Analyze": (".hdr", ".img"),
    "whole-slide": (".svs", ".ndpi", ".mrxs"),
    "NumPy": (".npy", ".npz"),
    "HEIF": (".heic", ".heif", ".avif"),
    "GIF": (".gif",),
}
_MASK_DIRECTORY = re.compile(r"([a-z]+[ _-])?masks|mask|segmentations?|ground[ _-]?truths?|annotations", re.IGNORECASE)
_MASK_FILE = re.compile(r"(?<![a-z])(masks?|seg|segmentation|gt)(?![a-z])", re.IGNORECASE)


def check_image_count(image_count: int, path: Path) -> None:
    """Raise `UserError` if `image_count` exceeds the limit."""
    if image_count > MAX_IMAGE_COUNT:
        raise UserError(f"{path} is past the limit of {MAX_IMAGE_COUNT:,} images.")


def is_dicom_file(path: Path) -> bool:
    """Return whether a path, which may be arbitrary text, names an existing DICOM file."""
    return os.path.isfile(path) and dicom.is_dicom(path)  # noqa: PTH113, since `Path.is_file` raises on a long name


def find_images(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the images below a directory in natural order, and notes on skipped files. DICOM needs no suffix."""
    paths: list[Path] = []
    skipped: Counter[str] = Counter()
    for files in _walk_directories(directory):
        images = []
        for file in files:
            if file.suffix.lower() in SUPPORTED_SUFFIXES or (file.name != "DICOMDIR" and is_dicom_file(file)):
                images.append(file)
            else:
                name = file.name.lower()
                formats = (key for key, suffixes in UNSUPPORTED_FORMATS.items() if name.endswith(suffixes))
                skipped[f"{next(formats, 'other')} file"] += 1
        samples = _drop_masks(images, directory)
        skipped["segmentation mask"] += len(images) - len(samples)
        paths += samples
        check_image_count(len(paths), directory)
    documents = {path for path in paths if is_dicom_file(path) and dicom.is_document(path)}
    skipped["DICOM document"] = len(documents)
    if len(paths) == len(documents):
        if unsupported := [name for name in UNSUPPORTED_FORMATS if skipped[f"{name} file"]]:
            raise UserError(
                f"{directory} holds {' and '.join(unsupported)} files, which are not supported. "
                "Save each image or slice as PNG, TIFF or DICOM, in a directory for each patient."
            )
        raise UserError(f"{directory} holds no images. For a table, give the path of the file itself.")
    counts = [format_count(count, file_type) for file_type, count in sorted(skipped.items()) if count]
    notes = [f"Left out, as they are not images that can be samples: {', '.join(counts)}."] if counts else []
    return sorted(set(paths) - documents, key=make_natural_sort_key), notes


def _walk_directories(root: Path) -> Iterator[list[Path]]:
    """Yield the files of each directory, without hidden files, hidden directories and symlink cycles."""

    def raise_user_error(error: OSError) -> None:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.")

    def should_descend(path: Path) -> bool:
        if path.name.startswith(".") or path.name.lower() == "__macosx":
            return False
        return not (path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve()))

    for directory, subdirectories, file_names in os.walk(root, onerror=raise_user_error, followlinks=True):
        parent = Path(directory)
        subdirectories[:] = [name for name in subdirectories if should_descend(parent / name)]
        yield [parent / name for name in file_names if not name.startswith(".")]


def _drop_masks(images: list[Path], root: Path) -> list[Path]:
    """Drop the segmentation masks of one directory. If every file name matches, the word has another meaning."""
    if images and any(map(_MASK_DIRECTORY.fullmatch, images[0].parts[len(root.parts) : -1])):
        return []
    return [path for path in images if not _MASK_FILE.search(path.stem)] or images
