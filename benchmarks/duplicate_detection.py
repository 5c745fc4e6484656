"""Detection of augmented copies, planted among 1,000 adult radiographs of the COVID-19 Radiography Database.

Each case plants 40 copies per transformation, each from a different radiograph. Both detectors read the same files,
and the time includes reading them. The dataset must be in `SECOND_OPINION_DATA`. It contains some radiographs twice,
cropped or rotated, so "other pairs" are not necessarily false positives.
"""

import io
import itertools
import json
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

CASES = {
    "augmented": ("JPEG", "brightness", "mirror", "quarter turn", "tilt", "zoom", "shift", "all at once"),
    "cropped": ("crop", "shear", "rescale"),
}
IMAGE_COUNT, COPIES_PER_KIND = 1_000, 40


def get_peers(case: str) -> dict[str, str]:
    return {"cleanvision": "peers"}


def alter_image(image: Image.Image, kind: str, rng: np.random.Generator) -> Image.Image:
    size, sign = np.array(image.size), rng.choice([-1, 1])
    match kind:
        case "JPEG":
            image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(30, 80)))
            return Image.open(file)
        case "brightness":
            return ImageEnhance.Brightness(image).enhance(1 + sign * rng.uniform(0.1, 0.3))
        case "mirror":
            return ImageOps.mirror(image)
        case "quarter turn":
            return image.rotate(90 * int(rng.integers(1, 4)), expand=True)
        case "tilt":
            return image.rotate(sign * rng.uniform(5, 20), Image.Resampling.BILINEAR)
        case "zoom":
            margin = size * (1 - 1 / rng.uniform(1.05, 1.3)) / 2
            return image.resize(image.size, Image.Resampling.BILINEAR, (*margin, *(size - margin)))
        case "shift":
            return image.rotate(0, translate=tuple(size * rng.uniform(0.03, 0.12, 2) * rng.choice([-1, 1], 2)))
        case "crop":
            crop_size = size * rng.uniform(0.6, 0.9, 2)
            corner = (size - crop_size) * rng.random(2)
            return image.crop((*corner, *(corner + crop_size)))
        case "shear":
            slope = sign * rng.uniform(0.05, 0.25)
            return image.transform(
                image.size, Image.Transform.AFFINE, (1, slope, -slope * size[1] / 2, 0, 1, 0), Image.Resampling.BILINEAR
            )
        case "rescale":
            return image.resize(tuple((size * rng.uniform(0.25, 0.75)).astype(int)), Image.Resampling.BILINEAR)
        case "all at once":
            for step in ("mirror", "tilt", "zoom", "shift", "brightness", "JPEG"):
                image = alter_image(image, step, rng)
            return image
    raise ValueError(kind)


def write_dataset(case: str, directory: Path, seed: int = 0) -> None:
    """Write the originals and then their copies, named by index, and `truth.json`: each copy's source and kind."""
    from second_opinion import paths

    image_paths = sorted((paths.get_data_directory() / "radiography").rglob("images/*"))
    adult_paths, rng = (
        [file for file in image_paths if file.parts[-3] in ("COVID", "Normal")],
        np.random.default_rng(seed),
    )
    if len(adult_paths) < IMAGE_COUNT:
        raise FileNotFoundError("the COVID-19 Radiography Database is not in the data directory")
    images = [Image.open(adult_paths[i]).convert("L") for i in rng.permutation(len(adult_paths))[:IMAGE_COUNT]]
    truth = [(source, IMAGE_COUNT + source, kind) for source, kind in enumerate(CASES[case] * COPIES_PER_KIND)]
    images += [alter_image(images[source], kind, rng) for source, _, kind in truth]
    directory.mkdir()
    for i, image in enumerate(images):
        image.save(directory / f"{i:04}.png", compress_level=1)
    (directory / "truth.json").write_text(json.dumps(truth))


def score_pairs(pairs: Iterable[Iterable[int]], directory: Path, start_time: float) -> dict[str, Any]:
    seconds, detected_pairs = time.process_time() - start_time, {tuple(sorted(pair)) for pair in pairs}
    truth = {(source, copy): kind for source, copy, kind in json.loads((directory / "truth.json").read_text())}
    hits = Counter(kind for pair, kind in truth.items() if pair in detected_pairs)
    return {
        "copies found": round(hits.total() / len(truth), 3),
        "by kind": {kind: hits[kind] / COPIES_PER_KIND for kind in truth.values()},
        "other pairs": len(detected_pairs - set(truth)),
        "CPU seconds": round(seconds, 1),
    }


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    from second_opinion.audit.copies import SIDE, find_copies
    from second_opinion.readers.pixels import resize_image

    if not (directory := Path(scratch_directory, case)).exists():
        write_dataset(case, directory)
    start_time = time.process_time()
    pairs = find_copies([resize_image(np.asarray(Image.open(file)), SIDE) for file in sorted(directory.glob("*.png"))])
    return score_pairs(pairs[["i", "j"]].to_numpy().tolist(), directory, start_time)


def measure_cleanvision(case: str, scratch_directory: str) -> dict[str, Any]:
    from cleanvision import Imagelab

    directory, start_time = Path(scratch_directory, case), time.process_time()
    lab, issues = Imagelab(str(directory), verbose=False), ("exact_duplicates", "near_duplicates")
    lab.find_issues({issue: {} for issue in issues}, n_jobs=1, verbose=False)
    duplicate_sets = [[int(Path(file).stem) for file in files] for issue in issues for files in lab.info[issue]["sets"]]
    return score_pairs(
        [pair for indices in duplicate_sets for pair in itertools.combinations(indices, 2)], directory, start_time
    )
