"""Fine-tuning on a GPU: `FineTuned` under JAX, against timm's model in a plain PyTorch loop.

Run it with `python benchmarks/fine_tuning.py`, where both `jax[cuda]` and `timm` are installed. Each side trains in
float32 with TensorFloat-32 products, from 8-bit images in host memory, with Adam and decoupled weight decay. The
weights are random, which does not affect the time. `first_fit` includes compilation, and `next_fit` is another trial.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

BATCH_SIZE, EPOCHS = 16, 2
# Our name, timm's name, the image size and the number of images.
CASES = {"mobilenetv2": ("mobilenetv2_100", 224, 2048), "efficientnet_b4": ("efficientnet_b4", 512, 512)}


def make_our_fit(name: str, images: np.ndarray, labels: np.ndarray) -> Callable[[float], object]:
    from second_opinion.models import FineTuned
    from second_opinion.runtime.gpu import use_gpu

    if notice := use_gpu():
        raise SystemExit(notice)
    options = {"name": name, "pretrained": False, "epochs": EPOCHS, "batch_size": BATCH_SIZE}
    return lambda learning_rate: FineTuned(**options, learning_rate=learning_rate).fit(images, labels)


def make_timm_fit(name: str, images: np.ndarray, labels: np.ndarray) -> Callable[[float], object]:
    import timm
    import torch

    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    inputs, targets = torch.from_numpy(images), torch.from_numpy(labels)

    def fit(learning_rate: float) -> None:
        model = timm.create_model(CASES[name][0], num_classes=2, drop_rate=0.2)
        model = model.cuda().to(memory_format=torch.channels_last).train()
        optimizer = torch.optim.AdamW(model.parameters(), learning_rate, fused=True)
        for _ in range(EPOCHS):
            for indices in torch.randperm(len(inputs)).split(BATCH_SIZE):
                batch = inputs[indices].pin_memory().cuda(non_blocking=True)[:, None].expand(-1, 3, -1, -1) / 255
                outputs = model(batch.contiguous(memory_format=torch.channels_last))
                loss = torch.nn.functional.cross_entropy(outputs, targets[indices].cuda(non_blocking=True))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        torch.cuda.synchronize()

    return fit


def measure_fits(side: str, name: str) -> dict[str, object]:
    _, size, image_count = CASES[name]
    images = np.random.default_rng(0).integers(256, size=(image_count, size, size), dtype=np.uint8)
    fit = {"ours": make_our_fit, "timm": make_timm_fit}[side](name, images, np.arange(image_count) % 2)
    result: dict[str, object] = {"side": side, "model": name}
    for fit_name, learning_rate in {"first_fit": 1e-4, "next_fit": 3e-4}.items():
        start_time = time.perf_counter()
        fit(learning_rate)
        result[fit_name] = round(time.perf_counter() - start_time, 1)
    return result


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(measure_fits(*sys.argv[1:])))
    else:  # a process each, since both libraries claim the GPU's memory
        for model_name in CASES:
            for side_name in ("ours", "timm"):
                subprocess.run([sys.executable, __file__, side_name, model_name], check=True)
