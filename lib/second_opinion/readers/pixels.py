"""Image resizing, which readers and pipeline steps share."""

import cv2
import numpy as np


def resize_image(image: np.ndarray, size: int) -> np.ndarray:
    """Resize one image to `size` × `size`, by area averaging when shrinking and bilinearly otherwise."""
    method = cv2.INTER_AREA if min(image.shape[:2]) >= size else cv2.INTER_LINEAR
    return cv2.resize(image, (size, size), interpolation=method)
