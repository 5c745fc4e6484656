"""MobileNetV2, EfficientNet-B4 and ResNet-50 in Keras, laid out as timm's checkpoints expect.

Unlike `keras.applications`, these pad symmetrically and use a batch-norm epsilon of 1e-5.
"""

from typing import Any

import numpy as np

from second_opinion.features.weights import load_checkpoint
from second_opinion.runtime.backend import keras

layers, ops = keras.layers, keras.ops

BACKBONE_NAMES = ("mobilenetv2", "efficientnet_b4", "resnet50")
BATCH_NORM_EPSILON = 1e-5
IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406], "f4"), np.array([0.229, 0.224, 0.225], "f4")

# Per stage: expansion, kernel, stride, channels, blocks.
MOBILENET_V2 = (
    (1, 3, 1, 16, 1), (6, 3, 2, 24, 2), (6, 3, 2, 32, 3), (6, 3, 2, 64, 4),
    (6, 3, 1, 96, 3), (6, 3, 2, 160, 3), (6, 3, 1, 320, 1),
)  # fmt: skip
EFFICIENTNET_B4 = (
    (1, 3, 1, 24, 2), (6, 3, 2, 32, 4), (6, 5, 2, 56, 4), (6, 3, 2, 112, 6),
    (6, 5, 1, 160, 6), (6, 5, 2, 272, 8), (6, 3, 1, 448, 2),
)  # fmt: skip


class BackboneBuilder:
    """Creates layers and loads their weights from a checkpoint, if there is one.

    With `fold_batch_norm`, each batch norm is merged into the convolution before it: the same function,
    faster, but no longer fit for training.
    """

    def __init__(self, tensors: dict[str, np.ndarray] | None, fold_batch_norm: bool) -> None:
        self.tensors, self.fold_batch_norm = tensors, fold_batch_norm

    def apply_conv(
        self, x: Any, name: str, norm: str | None, channels: int | None, kernel: int = 1, stride: int = 1
    ) -> Any:
        """Apply a convolution, and then its batch norm."""
        if stride > 1 and kernel > 1:
            x = layers.ZeroPadding2D(kernel // 2)(x)
        separate_norm = norm is not None and not self.fold_batch_norm
        options = {
            "strides": stride,
            "padding": "valid" if stride > 1 else "same",
            "use_bias": not separate_norm,
        }
        stddev = np.sqrt(1.5 / (kernel**2 * (x.shape[-1] if channels else 1)))
        initializer = keras.initializers.RandomNormal(stddev=stddev) if self.tensors is None else "zeros"
        if channels is None:
            layer = layers.DepthwiseConv2D(kernel, depthwise_initializer=initializer, **options)
        else:
            layer = layers.Conv2D(channels, kernel, kernel_initializer=initializer, **options)
        x = layer(x)
        if separate_norm:
            batch_norm = layers.BatchNormalization(epsilon=BATCH_NORM_EPSILON, momentum=0.9)
            x = batch_norm(x)
        if self.tensors is None:
            return x

        axes = (2, 3, 1, 0) if channels else (2, 3, 0, 1)
        weight = self.tensors[f"{name}.weight"]
        if norm is None:
            layer.set_weights([weight.transpose(axes), self.tensors[f"{name}.bias"]])
            return x
        norm_weights = [self.tensors[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
        if separate_norm:
            layer.set_weights([weight.transpose(axes)])
            batch_norm.set_weights(norm_weights)
        else:
            gamma, beta, mean, variance = norm_weights
            gain = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
            layer.set_weights([(weight * gain[:, None, None, None]).transpose(axes), beta - mean * gain])
        return x

    def apply_inverted_residuals(self, x: Any, stem: int, stages: tuple, head: int, squeeze_excite: bool) -> list[Any]:
        """Apply the blocks that MobileNetV2 and EfficientNet share."""
        activate = ops.silu if squeeze_excite else ops.relu6
        x = activate(self.apply_conv(x, "conv_stem", "bn1", stem, 3, 2))
        outputs = []
        for s, (expansion, kernel, first_stride, channels, blocks) in enumerate(stages):
            for b in range(blocks):
                prefix, shortcut, stride = f"blocks.{s}.{b}", x, 1 if b else first_stride
                norms = (f"{prefix}.bn{i}" for i in (1, 2, 3))
                if expansion > 1:
                    x = activate(self.apply_conv(x, f"{prefix}.conv_pw", next(norms), shortcut.shape[-1] * expansion))
                x = activate(self.apply_conv(x, f"{prefix}.conv_dw", next(norms), None, kernel, stride))
                if squeeze_excite:
                    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
                    gate = activate(self.apply_conv(gate, f"{prefix}.se.conv_reduce", None, shortcut.shape[-1] // 4))
                    x = x * ops.sigmoid(self.apply_conv(gate, f"{prefix}.se.conv_expand", None, x.shape[-1]))
                x = self.apply_conv(
                    x, f"{prefix}.conv_pwl" if expansion > 1 else f"{prefix}.conv_pw", next(norms), channels
                )
                if stride == 1 and shortcut.shape[-1] == channels:
                    x = x + shortcut
            outputs.append(x)
        return [*outputs, activate(self.apply_conv(x, "conv_head", "bn2", head))]

    def apply_mobilenetv2(self, x: Any) -> list[Any]:
        """Apply MobileNetV2 to `x`, and return the maps after each stage."""
        return self.apply_inverted_residuals(x, 32, MOBILENET_V2, 1280, squeeze_excite=False)

    def apply_efficientnet_b4(self, x: Any) -> list[Any]:
        """Apply EfficientNet-B4 to `x`, and return the maps after each stage."""
        return self.apply_inverted_residuals(x, 48, EFFICIENTNET_B4, 1792, squeeze_excite=True)

    def apply_resnet50(self, x: Any) -> list[Any]:
        """Apply ResNet-50 to `x`, and return the maps after each stage."""
        x = ops.relu(self.apply_conv(x, "conv1", "bn1", 64, 7, 2))
        x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
        outputs = []
        for s, blocks in enumerate((3, 4, 6, 3)):
            for b in range(blocks):
                prefix, shortcut, width, stride = f"layer{s + 1}.{b}", x, 64 * 2**s, 2 if s and not b else 1
                x = ops.relu(self.apply_conv(x, f"{prefix}.conv1", f"{prefix}.bn1", width))
                x = ops.relu(self.apply_conv(x, f"{prefix}.conv2", f"{prefix}.bn2", width, 3, stride))
                x = self.apply_conv(x, f"{prefix}.conv3", f"{prefix}.bn3", 4 * width)
                if not b:
                    shortcut = self.apply_conv(
                        shortcut, f"{prefix}.downsample.0", f"{prefix}.downsample.1", 4 * width, 1, stride
                    )
                x = ops.relu(x + shortcut)
            outputs.append(x)
        return outputs


def apply_backbone(name: str, rgb: Any, pretrained: bool, fold_batch_norm: bool) -> list[Any]:
    """Apply the backbone `name` to images, and return the feature maps after each stage."""
    if name not in BACKBONE_NAMES:
        raise ValueError(f"name must be one of {', '.join(BACKBONE_NAMES)}; got name={name!r}.")
    builder = BackboneBuilder(load_checkpoint(name) if pretrained else None, fold_batch_norm)
    return list(getattr(builder, f"apply_{name}")((rgb - IMAGENET_MEAN) / IMAGENET_STD))


def convert_to_rgb(images: Any) -> Any:
    """Convert greyscale images to three channels."""
    channels = images if len(images.shape) == 4 else ops.expand_dims(images, -1)
    return channels * np.full(3, 1 / 255, np.float32)
