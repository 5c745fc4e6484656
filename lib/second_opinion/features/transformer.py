"""DINOv2's vision transformer in Keras, laid out as the checkpoint `facebook/dinov2-small` expects."""

from typing import Any

import cv2
import numpy as np

from second_opinion.features.architectures import IMAGENET_MEAN, IMAGENET_STD, convert_to_rgb
from second_opinion.runtime.backend import keras

layers, ops = keras.layers, keras.ops


class _TransformerBuilder:
    """Creates layers and loads them from a checkpoint. Without one, it is narrow and has random weights."""

    def __init__(self, tensors: dict[str, np.ndarray] | None, patch: int = 14, heads: int = 6) -> None:
        self.tensors, self.patch, self.heads = tensors, patch, heads
        self.width = 384 if tensors else 24

    def _apply_layer(self, layer: Any, x: Any, name: str, gain: str | None = None) -> Any:
        """Apply a layer. `gain` names a scale for each output, which is folded into its weights."""
        x = layer(x)
        if self.tensors:
            weight, bias = (self.tensors[f"{name}.{part}"] for part in ("weight", "bias"))
            weight = weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T
            scale = self.tensors[f"{gain}.lambda1"] if gain else 1
            layer.set_weights([weight * scale, bias * scale])
        return x

    def apply_norm(self, x: Any, name: str) -> Any:
        return self._apply_layer(layers.LayerNormalization(epsilon=1e-6), x, name)

    def embed_patches(self, rgb: Any) -> Any:
        """Return the class token and one token for each patch, with their positions added."""
        projection = layers.Conv2D(self.width, self.patch, self.patch)
        grid = self._apply_layer(projection, rgb, "embeddings.patch_embeddings.projection")
        rows, columns = grid.shape[1:3]
        offsets = np.zeros((1 + rows * columns, self.width), np.float32)
        if self.tensors:
            positions = self.tensors["embeddings.position_embeddings"][0]
            side = round(len(positions) ** 0.5)
            planes = np.ascontiguousarray(positions[1:].T).reshape(-1, side, side)
            resized = np.array([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in planes])
            offsets[0] = positions[0] + self.tensors["embeddings.cls_token"][0, 0]
            offsets[1:] = resized.reshape(self.width, -1).T
        return ops.pad(layers.Reshape((-1, self.width))(grid), ((0, 0), (1, 0), (0, 0))) + offsets

    def apply_block(self, x: Any, prefix: str) -> Any:
        """Apply self-attention and then an MLP, each added to its input."""
        normed, head_size = self.apply_norm(x, f"{prefix}.norm1"), self.width // self.heads

        def project_heads(part: str) -> Any:
            projected = self._apply_layer(layers.Dense(self.width), normed, f"{prefix}.attention.attention.{part}")
            return ops.transpose(layers.Reshape((-1, self.heads, head_size))(projected), (0, 2, 1, 3))

        query, key, value = map(project_heads, ("query", "key", "value"))
        attention = ops.softmax(ops.matmul(query * head_size**-0.5, ops.transpose(key, (0, 1, 3, 2))))
        attended = layers.Reshape((-1, self.width))(ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3)))
        x = x + self._apply_layer(
            layers.Dense(self.width), attended, f"{prefix}.attention.output.dense", f"{prefix}.layer_scale1"
        )
        hidden = self._apply_layer(
            layers.Dense(4 * self.width), self.apply_norm(x, f"{prefix}.norm2"), f"{prefix}.mlp.fc1"
        )
        hidden = ops.gelu(hidden, approximate=False)
        return x + self._apply_layer(layers.Dense(self.width), hidden, f"{prefix}.mlp.fc2", f"{prefix}.layer_scale2")


def build_pooling_model(tensors: dict[str, np.ndarray] | None, shape: tuple[int, ...], blocks: tuple[int, ...]) -> Any:
    """Build the model that describes an image after some of the transformer's blocks."""
    images, builder, pooled = keras.Input(shape), _TransformerBuilder(tensors), []
    x = builder.embed_patches((convert_to_rgb(images) - IMAGENET_MEAN) / IMAGENET_STD)
    for block_number in range(1, blocks[-1] + 1):
        if tensors or block_number in blocks:  # the random model needs no depth
            x = builder.apply_block(x, f"encoder.layer.{block_number - 1}")
        if block_number in blocks:
            normed = builder.apply_norm(x, "layernorm")
            pooled += [normed[:, 0], ops.mean(normed[:, 1:], axis=1), ops.std(normed[:, 1:], axis=1)]
    return keras.Model(images, ops.concatenate(pooled, axis=1))
