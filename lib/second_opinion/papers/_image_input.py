"""Conversion of a user's image arrays to the 8-bit greyscale squares that the methods take."""

from typing import Any

import numpy as np

from second_opinion.readers.image_statistics import OUTLIER_QUANTILE
from second_opinion.readers.pixel_scaling import RawImage, Rendering
from second_opinion.readers.pixels import resize_image

_MIN_SIDE = 5  # the rows of a single colour image would otherwise pass for images of width 3 or 4
_MAX_CLIPPED_FRACTION = 0.2
_MIN_RANGE_FRACTION = 1 / 8
_SAMPLED_PIXEL_COUNT = 1_000  # from each image


def check_images(X: Any, method_name: str) -> list[np.ndarray]:
    """Return the images in X, each of shape (height, width) or (height, width, 3). Raise ValueError for other input."""
    images = [np.asarray(image) for image in (X if isinstance(X, list | tuple) else np.atleast_1d(X))]
    images = [image[..., 0] if image.shape[2:] == (1,) else image for image in images]
    if not images:
        raise ValueError("X must hold at least 1 image; got 0.")
    for index, image in enumerate(images):
        if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or min(image.shape[:2]) < _MIN_SIDE:
            raise ValueError(
                f"{method_name} takes images, so X must have shape (n, height, width) or (n, height, width, 3), "
                f"with sides of at least {_MIN_SIDE}; got X[{index}] of shape {image.shape}."
            )
        if image.dtype.kind not in "buif" or not np.isfinite(image).all():
            raise ValueError(f"X must hold finite numbers; X[{index}], of dtype {image.dtype}, has other values.")
    return images


def infer_pixel_range(images: list[np.ndarray]) -> tuple[float, float]:
    """Return the values to map to black and white: a conventional range that holds every pixel, or the extremes.

    If that would compress all pixels, or all but a few outliers, to a few levels, their own range is returned.
    """
    if all(image.dtype == np.uint8 for image in images):
        return 0, 255
    minimum, maximum = min(float(image.min()) for image in images), max(float(image.max()) for image in images)
    full_range = (minimum, maximum) if minimum < 0 or maximum > 255 else (0, 1 if maximum <= 1 else 255)
    pixels = np.concatenate([image.ravel()[:: image.size // _SAMPLED_PIXEL_COUNT | 1] for image in images])
    inner_range = np.quantile(pixels.astype(float), [OUTLIER_QUANTILE, 1 - OUTLIER_QUANTILE])
    for low, high in ((minimum, maximum), inner_range):
        if 0 < high - low < _MIN_RANGE_FRACTION * (full_range[1] - full_range[0]):
            return float(low), float(high)
    # Padding and saturated pixels can be many, but have one value. A margin keeps them distinct from the others.
    others = pixels[(pixels > minimum) & (pixels < maximum)].astype(float)
    if others.size and 0 < (span := np.ptp(others)) < _MIN_RANGE_FRACTION / 2 * (full_range[1] - full_range[0]):
        return max(minimum, float(others.min() - span / 2)), min(maximum, float(others.max() + span / 2))
    return full_range


def measure_min_span(images: list[np.ndarray]) -> float:
    """Return the smallest difference between an image's maximum and its minimum."""
    return min(float(image.max()) - float(image.min()) for image in images)


def check_pixel_scale(
    images: list[np.ndarray], pixel_range: tuple[float, float], training_dtype: np.dtype, min_training_span: float
) -> None:
    """Raise ValueError if `pixel_range` would clip much of the images, or compress them to a few levels."""
    low, high = pixel_range
    margin = (high - low) / 20
    minimum, maximum = min(float(image.min()) for image in images), max(float(image.max()) for image in images)
    clipped_count = sum(
        np.count_nonzero(((image < low - margin) & (image > minimum)) | ((image > high + margin) & (image < maximum)))
        for image in images
    )
    is_clipped = clipped_count > _MAX_CLIPPED_FRACTION * sum(image.size for image in images)
    is_clipped |= minimum > high + margin or maximum < low - margin
    # A dark image on the training scale is narrow too, so narrowness counts only beside another sign of rescaling.
    may_be_rescaled = images[0].dtype != training_dtype or maximum - minimum < min_training_span / 2
    may_be_rescaled |= images[0].dtype.kind == "f" and maximum <= 1 < high
    if is_clipped or (may_be_rescaled and 0 < maximum - minimum < _MIN_RANGE_FRACTION * (high - low)):
        raise ValueError(
            f"X must have the pixel scale of the training images, which was {low:g} to {high:g} in {training_dtype}."
        )


def convert_images(images: list[np.ndarray], pixel_range: tuple[float, float], size: int) -> np.ndarray:
    """Return a uint8 array of shape (n, size, size). Values outside `pixel_range` are clipped."""
    low, high = pixel_range  # the offset is subtracted here, since `render` rounds to float32 first
    raw_images = (RawImage(image.astype(float) - low if low else image, (0, high - low)) for image in images)
    return np.stack([resize_image(image.render(Rendering()), size) for image in raw_images])
