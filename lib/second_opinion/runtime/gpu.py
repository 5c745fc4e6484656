"""GPU detection for the `paper` profile."""

import os
from functools import cache

_NO_GPU_NOTICE = (
    "The paper profile fine-tunes its backbones in every trial, and {reason}. "
    "On two CPU cores, expect weeks or months for a paper with a backbone, and up to a day for any other. "
    "Use a machine with an NVIDIA GPU, and this package's extra, [gpu]. The standard profile takes about two hours."
)


@cache
def use_gpu() -> str:
    """Select Keras's JAX back end if JAX has an accelerator. Call it before importing Keras.

    An existing `KERAS_BACKEND` is kept. Returns "" on success, and otherwise a notice of what is missing.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # notebooks share the GPU
    try:
        import jax

        platforms = {device.platform for device in jax.devices()}
    except ImportError:
        return _NO_GPU_NOTICE.format(reason="JAX is not installed")
    except RuntimeError as error:  # an installed plugin failed to initialize
        return _NO_GPU_NOTICE.format(reason=f"JAX cannot use its devices ({error})")
    if platforms == {"cpu"}:
        return _NO_GPU_NOTICE.format(reason="JAX finds no GPU")
    if (backend := os.environ.setdefault("KERAS_BACKEND", "jax")) != "jax":
        return f"JAX finds a GPU, but KERAS_BACKEND={backend}. Unset it to use the GPU through JAX."
    return ""
