"""List image files, and decode them to square arrays in parallel."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from second_opinion.errors import UserError
from second_opinion.readers.decoding import InvalidImageError, decode_image
from second_opinion.readers.pixel_scaling import Rendering
from second_opinion.readers.pixels import resize_image
from second_opinion.runtime import progress
from second_opinion.runtime.parallel import map_in_threads

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")

T = TypeVar("T")


def is_auxiliary_file(path: Path, root: Path) -> bool:
    """Return whether a path below `root` is a hidden file, macOS archive metadata or a segmentation mask."""
    parts = path.parts[len(root.parts) :]
    return any(part.startswith(".") or part.lower() in ("masks", "__macosx") for part in parts)


def make_natural_sort_key(file: Path) -> tuple[list[str | int], Path]:
    """Make a key that sorts (2) before (10)."""
    tokens = re.split(r"([0-9]+)", file.as_posix().removesuffix(file.suffix))
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], file


def list_image_files(directory: Path) -> list[Path]:
    """List the image files below a directory, in natural order."""
    files = (
        file
        for file in directory.rglob("*")
        if file.suffix.lower() in IMAGE_SUFFIXES and not is_auxiliary_file(file, directory)
    )
    return sorted(files, key=make_natural_sort_key)


def read_image(path: Path, size: int, rendering: Rendering | None = None) -> np.ndarray:
    """Read one image as uint8, of shape (size, size), or (size, size, 3) with a colour `rendering`."""
    return resize_image(decode_image(path, rendering), size)


def read_images(paths: Sequence[Path], size: int, rendering: Rendering | None = None) -> np.ndarray:
    """Read many images as `read_image` does, into one array."""
    channels = (3,) if rendering and rendering.colour else ()
    images = np.empty((len(paths), size, size, *channels), np.uint8)
    for index, image in enumerate(map_images(lambda path: read_image(path, size, rendering), paths)):
        images[index] = image
    return images


def map_images(
    function: Callable[[Path], T], paths: Sequence[Path], display_names: Sequence[str] | None = None
) -> Iterator[T]:
    """Yield the result of `function` for each valid file, in order, and then raise one error for all invalid ones.

    The calls run in threads. `display_names` replace the paths in the error message.
    """

    def call_or_return_error(path: Path) -> T | InvalidImageError:
        try:
            return function(path)
        except InvalidImageError as error:
            return error

    errors = []
    with progress.make_progress_bar("reading images", len(paths)) as bar:
        for index, result in enumerate(map_in_threads(call_or_return_error, paths)):
            if isinstance(result, InvalidImageError):
                errors.append(f"{(display_names or paths)[index]} {result.cause}.")
            else:
                yield result
            bar.update()
    if len(errors) > 1:
        errors.insert(0, f"{len(errors):,} images cannot be used:")
    if errors:
        raise UserError("\n".join(errors))
