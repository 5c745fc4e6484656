"""The file format of a saved pipeline: one header line, then a pickle.

The header is `MAGIC format=N name==version ... RELEASE SHA256`. Format 1 has no `format=`, and formats 1 and 2 have no
versions. Earlier releases need the release and the checksum last, and a line of at most `MAX_HEADER_BYTES`.
"""

import hashlib
import io
import pickle
import re
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning

from second_opinion import paths
from second_opinion.errors import UserError
from second_opinion.own.pipeline_versions import SavedEnvironment, find_embedded_versions, pickle_with_versions

MAGIC = b"second-opinion pipeline"
FORMAT = 3
MAX_HEADER_BYTES = 1_000  # including the newline
# A pickle names the module of each class. These are the modules of formats 1 and 2 that have another name here.
_MOVED_MODULES = {
    "second_opinion.datasets.cells": "second_opinion.readers.cells",
    "second_opinion.datasets.dates": "second_opinion.readers.dates",
    "second_opinion.datasets.rendering": "second_opinion.readers.pixel_scaling",
    "second_opinion.models.rivals": "second_opinion.models.comparators",
    "second_opinion.own.columns": "second_opinion.readers.columns",
    "second_opinion.own.numbers": "second_opinion.readers.numbers",
    "second_opinion.own.schema": "second_opinion.readers.schema",
}


class _MigratingUnpickler(pickle.Unpickler):
    """Resolves classes through `_MOVED_MODULES`."""

    def find_class(self, module_name: str, global_name: str) -> Any:
        """Import a class or function that the pickle names."""
        return super().find_class(_MOVED_MODULES.get(module_name, module_name), global_name)


def verify_destination(path: Path) -> None:
    """Raise `UserError` if git tracks `path`, if it cannot be created, or if it exists and is no intact pipeline."""
    paths.verify_untracked_directory(path.parent)
    if path.is_dir() or not next(parent for parent in path.absolute().parents if parent.exists()).is_dir():
        raise UserError(f"save must be the path of a file, in a directory that exists or can be made; got save={path}.")
    if path.is_symlink() or (path.exists() and _read_intact_file(path) is None):
        raise UserError(f"{path} exists and is not an unmodified saved pipeline, so it is not overwritten.")


def write_pipeline_file(path: Path, value: Any) -> None:
    """Pickle `value` to `path` atomically. The header lists as many library versions as fit."""
    verify_destination(path)
    content, versions = pickle_with_versions(value)
    header = MAGIC + f" format={FORMAT}".encode()
    suffix = f" {metadata.version('second-opinion')} {hashlib.sha256(content).hexdigest()}\n".encode()
    for name, version in versions.items():
        requirement = f" {name}=={version}".encode()
        if len(header + requirement + suffix) <= MAX_HEADER_BYTES:
            header += requirement
    if not path.parent.exists():
        paths.make_untracked_directory(path.parent)
    paths.write_files_atomically({path: header + suffix + content})


def read_pipeline_file(path: Path) -> tuple[Any, int, SavedEnvironment]:
    """Return the unpickled value, the file's format number, and the environment that saved it."""
    if (parts := _read_intact_file(path)) is None:
        raise UserError(f"{path} is damaged, or is not a saved pipeline.")
    header, content = parts[0].decode(errors="replace"), parts[1]
    format_number = int(match[1]) if (match := re.search(r" format=(\d+) ", header)) else 1
    release = header.split()[-2]
    if format_number > FORMAT:
        raise UserError(f"{path} was saved by a newer release, {release}. Upgrade to load it.")
    has_versions = format_number >= 3
    versions = dict(re.findall(r" ([\w.-]+)==([\w.+!-]+)", header)) if has_versions else find_embedded_versions(content)
    environment = SavedEnvironment(path, release, versions, has_versions)
    try:
        # `SavedEnvironment` reports a version mismatch once, and scikit-learn would for each estimator.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            return _MigratingUnpickler(io.BytesIO(content)).load(), format_number, environment
    except Exception as error:  # an incompatible class can raise any type
        raise environment.make_error("load", error) from None


def _read_intact_file(path: Path) -> tuple[bytes, bytes] | None:
    """Return the header and the pickle, or None if the file has another format or fails its checksum."""
    with path.open("rb") as file:
        if not (header := file.readline(MAX_HEADER_BYTES).rstrip(b"\n")).startswith(MAGIC):
            return None
        content = file.read()
    return (header, content) if header.endswith(hashlib.sha256(content).hexdigest().encode()) else None
