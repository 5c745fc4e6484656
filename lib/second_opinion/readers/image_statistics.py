"""Measure a dataset's images, to choose one conversion to uint8 for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from second_opinion.errors import UserError
from second_opinion.readers.decoding import decode_image, read_image_header, read_raw_image
from second_opinion.readers.images import map_images
from second_opinion.readers.pixel_scaling import Rendering
from second_opinion.readers.pixels import resize_image

MAX_GREY_CHANNEL_DIFFERENCE = 3  # the levels by which compression may separate the channels of a grey image
OUTLIER_QUANTILE = 0.001  # the fraction of pixels, at each extreme, that may be dead, hot or burnt-in


@dataclass
class ImageSurvey:
    """A dataset's rendering, and its images under that rendering as uint8 arrays."""

    rendering: Rendering
    thumbnails: np.ndarray
    grey_images: np.ndarray  # larger than the thumbnails
    patient_ids: list[str]  # each file's DICOM PatientID, or ""


@dataclass
class _ImageStatistics:
    thumbnail: np.ndarray
    grey_image: np.ndarray
    patient_id: str
    scale: str | None
    quantiles: list[float]  # the minimum, the two outlier quantiles and the maximum


def survey_images(
    paths: Sequence[Path], thumbnail_size: int, grey_size: int, display_names: Sequence[str] | None = None
) -> ImageSurvey:
    """Detect whether any image has colour, and the value range of those with more than 8 bits.

    `display_names` replace the paths in error messages.
    """
    sizes = thumbnail_size, grey_size
    statistics = list(map_images(lambda path: _measure_image(path, *sizes), paths, display_names))
    ranges = {
        scale: _choose_range(np.array([image.quantiles for image in statistics if image.scale == scale]))
        for scale in sorted({image.scale for image in statistics if image.scale})
    }
    rendering = Rendering(any(image.thumbnail.ndim == 3 for image in statistics), ranges)
    stale_indices = [
        index
        for index, image in enumerate(statistics)
        if image.scale or (rendering.colour and image.thumbnail.ndim == 2)
    ]
    rendered = map_images(
        lambda path: _make_previews(decode_image(path, rendering), *sizes), [paths[index] for index in stale_indices]
    )
    for index, previews in zip(stale_indices, rendered, strict=True):
        statistics[index].thumbnail, statistics[index].grey_image = previews
    return ImageSurvey(
        rendering,
        np.stack([image.thumbnail for image in statistics]),
        np.stack([image.grey_image for image in statistics]),
        [image.patient_id for image in statistics],
    )


def convert_to_uint8(images: np.ndarray) -> np.ndarray:
    """Scale in-memory images from their common range to uint8, and drop a channel axis of length 1."""
    if images.ndim not in (3, 4) or images.shape[3:] not in ((), (1,), (3,)) or not np.isfinite(images).all():
        raise UserError(
            "Images must be finite numbers in an array of shape (n, height, width), or with 1 or 3 channels last; "
            f"got shape {images.shape}."
        )
    images = images[..., 0] if images.shape[3:] == (1,) else images
    if images.dtype == np.uint8:
        return images
    low, span = images.min(), float(images.max()) - float(images.min())
    return np.stack([np.rint((image.astype(float) - low) * 255 / (span or 1)).astype(np.uint8) for image in images])


def convert_to_grey(image: np.ndarray) -> np.ndarray:
    """Convert an RGB image to one channel. A grey image is returned unchanged."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def _make_previews(image: np.ndarray, thumbnail_size: int, grey_size: int) -> tuple[np.ndarray, np.ndarray]:
    return resize_image(image, thumbnail_size), convert_to_grey(resize_image(image, grey_size))


def _measure_image(path: Path, thumbnail_size: int, grey_size: int) -> _ImageStatistics:
    patient_id, image = read_image_header(path).patient_id, read_raw_image(path)
    quantiles = []
    if image.scale:
        values = image.unpadded_values.ravel()
        inner = np.quantile(values[:: len(values) // 50_000 | 1], [OUTLIER_QUANTILE, 1 - OUTLIER_QUANTILE])
        quantiles = [values.min(), *inner, values.max()]
    rendered = image.render(Rendering(image.values.ndim == 3, {}))
    thumbnail, grey_image = _make_previews(rendered, thumbnail_size, grey_size)
    if thumbnail.ndim == 3 and np.ptp(thumbnail, axis=2).max() <= MAX_GREY_CHANNEL_DIFFERENCE:
        thumbnail = resize_image(image.render(Rendering(False, {})), thumbnail_size)
    return _ImageStatistics(thumbnail, grey_image, patient_id, image.scale, quantiles)


def _choose_range(quantiles: np.ndarray) -> tuple[float, float]:
    """Return the images' full range, or their inner range if outliers would occupy most of the grey levels."""
    (minimum, low), (high, maximum) = quantiles[:, :2].min(axis=0), quantiles[:, 2:].max(axis=0)
    if 0 < 4 * (high - low) < maximum - minimum:
        return float(low), float(high)
    return float(minimum), float(maximum)
