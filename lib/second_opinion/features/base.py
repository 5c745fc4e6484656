"""The base of steps that treat each image alone and learn nothing."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import cv2
import numpy as np
import xxhash
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from second_opinion.runtime.parallel import map_in_threads
from second_opinion.storage import cache
from second_opinion.storage.keys import make_key


def validate_images(X: ArrayLike, colour: bool = False) -> np.ndarray:
    """Validate `X` as a stack of images with integer levels from 0 to 255."""
    images = np.asarray(X)
    if images.ndim < 3 or images.shape[3:] not in ((), (3,)) or not images.size:
        raise ValueError(f"Expected images of shape (n, height, width) or (n, height, width, 3), got {images.shape}.")
    if images.dtype != np.uint8:
        in_range = images.min() >= 0 and images.max() <= 255
        if not in_range or not np.array_equal(images, images.round()):
            raise ValueError("Images must have integer levels from 0 to 255.")
    images = np.ascontiguousarray(images, np.uint8)
    if images.ndim == 4 and not colour:
        return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])
    return images


class ImageStep(TransformerMixin, BaseEstimator):
    """Base class of stateless per-image transformers. A subclass implements `apply`."""

    cache_on_disk: ClassVar[bool] = False  # for feature vectors
    cache_in_memory: ClassVar[bool] = False  # for filtered images
    takes_colour: ClassVar[bool] = False

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Transform one uint8 image."""
        raise NotImplementedError

    def apply_to_images(self, images: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the result for each of `images`, in order."""
        return map_in_threads(self.apply, images) if self.cache_on_disk else map(self.apply, images)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check the images. Nothing is learned from them.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)
        y : ignored

        Returns
        -------
        self
        """
        validate_images(X, colour=True)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Apply the step to each image.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)

        Returns
        -------
        ndarray
            An image or a vector for each.
        """
        images = validate_images(X, self.takes_colour)
        if not (self.cache_on_disk or self.cache_in_memory):
            return np.stack(list(self.apply_to_images(list(images))))
        # A step learns nothing from other images, so sharing its output across splits cannot leak.
        step_key = make_key(step=self, shape=images.shape[1:])
        digests = [xxhash.xxh3_128_digest(image) for image in images]
        image_by_digest = dict(zip(digests, images, strict=True))
        if not self.cache_on_disk:
            return np.stack([self._apply_cached(step_key, digest, image_by_digest[digest]) for digest in digests])

        def compute_vectors(missing_digests: list[bytes]) -> Iterator[bytes]:
            vectors = self.apply_to_images([image_by_digest[digest] for digest in missing_digests])
            return (np.asarray(vector, np.float32).tobytes() for vector in vectors)

        vectors = cache.load_or_compute(type(self).__name__.strip("_"), step_key, digests, compute_vectors)
        return np.stack([np.frombuffer(vector, np.float32) for vector in vectors])

    def _apply_cached(self, step_key: str | None, digest: bytes, image: np.ndarray) -> np.ndarray:
        cache_key = "image", step_key, digest
        return cache.get_or_compute(cache_key, lambda: self.apply(image), lambda result: result.nbytes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
