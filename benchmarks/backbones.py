"""Pooled features of 224 px PNG files.

`first seconds` runs from the imports to the features of a few files, and includes our one-time conversion
for LiteRT. `seconds` is for the files after those. `error` is the distance from our last-layer means.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import generated_images

CASES = {
    "mobilenetv2": ("mobilenetv2_100.ra_in1k", "MobileNetV2", 512),
    "efficientnet_b4": ("efficientnet_b4.ra2_in1k", "EfficientNetB4", 128),
    "resnet50": ("resnet50.a1_in1k", "ResNet50", 64),
}
WARMUP_COUNT, BATCH_SIZE = 16, 8


def get_peers(case: str) -> dict[str, str]:
    return {"timm": "peers"} | ({} if case == "resnet50" else {"keras": "ours"})


def time_workload(
    case: str, scratch_directory: str, make_extractor: Callable[[], Callable]
) -> tuple[dict[str, Any], np.ndarray]:
    files = generated_images.write_images(scratch_directory, WARMUP_COUNT + CASES[case][2], 224)
    start_time = time.perf_counter()
    extract_features = make_extractor()
    extract_features(files[:WARMUP_COUNT])
    warmup_end_time = time.perf_counter()
    features = extract_features(files[WARMUP_COUNT:])
    times = {
        "first seconds": round(warmup_end_time - start_time, 2),
        "seconds": round(time.perf_counter() - warmup_end_time, 2),
    }
    return {"files": len(features)} | times, features


def read_rgb_images(files: list[Path]) -> np.ndarray:
    with ThreadPoolExecutor(2) as pool:
        return np.stack(list(pool.map(lambda file: np.asarray(Image.open(file).convert("RGB")), files)))


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    def make_extractor() -> Callable:
        from second_opinion.features.backbones import STAGE_CHANNELS, Backbone
        from second_opinion.readers.images import read_images

        last_stage = len(STAGE_CHANNELS[case]) - 1
        return lambda files: Backbone(case, first_stage=last_stage).transform(read_images(files, 224))

    timings, features = time_workload(case, scratch_directory, make_extractor)
    np.save(Path(scratch_directory, "ours.npy"), np.split(features, 2, axis=1)[0])
    return timings


def measure_timm(case: str, scratch_directory: str) -> dict[str, Any]:
    def make_extractor() -> Callable:
        import timm
        import torch

        model = timm.create_model(CASES[case][0], True, num_classes=0).eval().to(memory_format=torch.channels_last)
        mean, deviation = (torch.tensor(model.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))

        @torch.inference_mode()
        def extract_features(files: list[Path]) -> np.ndarray:
            batches = torch.from_numpy(read_rgb_images(files)).permute(0, 3, 1, 2).split(BATCH_SIZE)
            return torch.cat([model((batch / 255 - mean) / deviation) for batch in batches]).numpy()

        return extract_features

    timings, features = time_workload(case, scratch_directory, make_extractor)
    error = np.linalg.norm(features - np.load(Path(scratch_directory, "ours.npy"))) / np.linalg.norm(features)
    assert error < 1e-3, f"our features are {error:.2g} from timm's"
    return timings | {"error": float(f"{error:.1g}")}


def measure_keras(case: str, scratch_directory: str) -> dict[str, Any]:
    def make_extractor() -> Callable:
        import keras

        model = getattr(keras.applications, CASES[case][1])(
            include_top=False, weights=None, input_shape=(224, 224, 3), pooling="avg"
        )
        return lambda files: model.predict(read_rgb_images(files), batch_size=WARMUP_COUNT, verbose=0)

    return time_workload(case, scratch_directory, make_extractor)[0]
