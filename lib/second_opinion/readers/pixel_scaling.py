"""Convert an image's stored values to uint8, in the same way for every image of a dataset."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

LUMA_WEIGHTS = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Rendering:
    """How a dataset's images are converted to uint8. Saved pipelines pickle it.

    `basic` selects the decoding that pipelines of format 1 were trained with: a black background, 8 bits of a colour
    PNG or TIFF, and only DICOM's rescale and its linear window or lookup table.
    """

    colour: bool = False  # if False, images are converted to grey
    # For each `RawImage.scale`, the values that map to black and white. With None, each file uses its own range.
    ranges: dict[str, tuple[float, float]] | None = None
    basic: bool = False


@dataclass
class RawImage:
    """An image's stored values, of shape (height, width) or (height, width, 3)."""

    values: np.ndarray
    display_range: tuple[float, float] = (0, 255)  # the values for black and white, according to the file alone
    # If the file does not fix that range, the type of its values: "integer", "float", "DICOM" or "DICOM colour".
    scale: str | None = None
    inverted: bool = False  # whether low values are white
    padding: np.ndarray | None = None  # a mask of the pixels outside the scanned area

    @property
    def unpadded_values(self) -> np.ndarray:
        """The values that are not padding."""
        if self.padding is None or self.padding.all():
            return self.values
        return np.asarray(self.values[~self.padding])

    def render(self, rendering: Rendering) -> np.ndarray:
        """Convert to uint8, with three channels if `rendering.colour` and no channel axis otherwise."""
        values, (low, high) = self.values, self.display_range
        if self.scale and rendering.ranges is not None:
            low, high = rendering.ranges.get(self.scale) or (self.unpadded_values.min(), self.unpadded_values.max())
        if values.ndim == 3 and not rendering.colour:
            values = (
                np.asarray(Image.fromarray(values).convert("L")) if values.dtype == np.uint8 else values @ LUMA_WEIGHTS
            )
        if values.dtype != np.uint8 or (low, high) != (0, 255) or self.inverted:
            fraction = ((values.astype(np.float32) - float(low)) / (float(high) - float(low) or 1)).clip(0, 1)
            values = np.asarray((255 * (1 - fraction if self.inverted else fraction)).round(), np.uint8)
        if self.padding is not None:
            values = np.where(self.padding, np.uint8(0), values)
        if values.ndim == 2 and rendering.colour:
            return np.dstack([values] * 3)
        return values
