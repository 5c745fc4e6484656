"""Decode one image file to what a viewer displays. The format is detected from the content."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from second_opinion.errors import UserError
from second_opinion.readers import dicom
from second_opinion.readers.pixel_scaling import RawImage, Rendering

MAX_PIXEL_COUNT = 80_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0  # a TIFF tag, and one of its values

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `MAX_PIXEL_COUNT` is lower


class InvalidImageError(UserError):
    """A file cannot be decoded. `cause` completes a sentence about the file, and quotes none of its content."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}."


@dataclass(frozen=True)
class ImageHeader:
    """An image file's metadata."""

    width: int
    height: int
    mode: str
    format: str
    patient_id: str = ""  # DICOM's PatientID


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Replace a decoder's exception by `InvalidImageError`."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _make_size_error(path) from None
    except dicom.UnreadableImageError as error:
        raise InvalidImageError(path, f"cannot be read as an image: {error}") from None
    except Exception as error:  # decoders raise many types, whose messages may quote patient data
        cause = getattr(error, "strerror", None) or "it is damaged, or of an unknown format"
        raise InvalidImageError(path, f"cannot be read as an image: {cause}") from None


def _make_size_error(path: Path) -> InvalidImageError:
    return InvalidImageError(path, f"is past the limit of {MAX_PIXEL_COUNT:,} pixels")


def read_image_header(path: Path) -> ImageHeader:
    """Read only a file's header, and reject an image with more than `MAX_PIXEL_COUNT` pixels."""
    with _translate_errors(path):
        if dicom.is_dicom(path):
            dataset = dicom.read_tags(path)
            if "Rows" not in dataset:
                raise dicom.UnreadableImageError("it holds no DICOM pixel data")
            if int(dataset.get("NumberOfFrames") or 1) > 1:
                raise dicom.UnreadableImageError("it holds several frames. Save each slice as a file")
            mode = f"{dataset.PhotometricInterpretation} {dataset.get('BitsStored', dataset.BitsAllocated)}"
            header = ImageHeader(dataset.Columns, dataset.Rows, mode, "DICOM", str(dataset.get("PatientID") or ""))
        else:
            with Image.open(path, formats=_FORMATS) as image:
                header = ImageHeader(*image.size, image.mode, str(image.format))
    if header.width * header.height > MAX_PIXEL_COUNT:
        raise _make_size_error(path)
    return header


def read_raw_image(path: Path, basic: bool = False, colour: bool = True) -> RawImage:
    """Read a file's stored values, with EXIF rotation applied and transparency composited.

    `basic` is as in `Rendering`. With `colour=False`, most files are read faster.
    """
    with _translate_errors(path):
        if dicom.is_dicom(path):
            read_image_header(path)
            return dicom.read_raw_image(path, basic)
        # Given a path, Pillow maps a TIFF into memory, and scrambles one that is stored rotated.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise _make_size_error(path)
            if not basic and image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile):
                return _read_16_bit_colour(path, image)
            return _convert_pillow_image(image, basic, colour)


def decode_image(path: Path, rendering: Rendering | None = None) -> np.ndarray:
    """Decode a file to uint8. By default the result is grey, and spans the range that the file specifies."""
    rendering = rendering or Rendering()
    return read_raw_image(path, rendering.basic, rendering.colour).render(rendering)


def _convert_pillow_image(image: Any, basic: bool = False, colour: bool = True) -> RawImage:
    inverted = image.format == "TIFF" and image.tag_v2.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which `convert` would clip
        values = np.nan_to_num(np.asarray(image, np.float32))
        scale, maximum = ("float", 1) if image.mode == "F" else ("integer", 65535)
        low, high = float(values.min()), float(values.max())
        return RawImage(values, (0, maximum) if low >= 0 and high <= maximum else (low, high), scale, inverted)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        background = "black" if basic else _choose_background(image)
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
    return RawImage(np.asarray(image.convert("RGB" if colour and image.mode not in ("1", "L") else "L")))


def _choose_background(image: Image.Image) -> str:
    """Return black, as around a scan, unless the visible pixels are dark."""
    opacity, grey = np.asarray(image.getchannel("A")), np.asarray(image.convert("L"))
    visible = grey[opacity > 0]
    if not visible.size:
        return "black"
    is_dark_drawing = opacity.mean() < 128 and visible.mean() < 128
    return "white" if is_dark_drawing or visible.max() < 32 else "black"


def _read_16_bit_colour(path: Path, image: Any) -> RawImage:
    """Decode with OpenCV, since Pillow keeps only the upper 8 bits of each channel."""
    image.load()  # detects corruption silently, whereas OpenCV prints to stderr
    values: Any = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values.dtype == np.uint8:  # 16 bits per pixel, not per channel
        return _convert_pillow_image(image)
    if values.shape[2] == 4 and np.ptp(values[..., 3]):
        if not np.ptp(values[..., :3]):  # the content is in the alpha channel
            return _convert_pillow_image(image)
        values = values[..., :3] * (values[..., 3:] / np.float32(values[..., 3].max()))
    return RawImage(values[..., 2::-1].astype(np.float32), (0, 65535), "integer")
