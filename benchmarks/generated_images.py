"""Generated images for the benchmarks."""

from pathlib import Path

import numpy as np
from PIL import Image


def make_image(seed: int, side: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    smooth = Image.fromarray(rng.integers(200, size=(12, 12), dtype=np.uint8)).resize((side, side), Image.BICUBIC)
    return np.minimum(np.asarray(smooth), 240) + rng.integers(16, size=(side, side), dtype=np.uint8)


def write_images(directory: str, count: int, side: int) -> list[Path]:
    image_paths = [Path(directory, f"{side}-{i}.png") for i in range(count)]
    for i, file in enumerate(image_paths):
        if not file.exists():
            Image.fromarray(make_image(i, side)).save(file, compress_level=1)
    return image_paths
