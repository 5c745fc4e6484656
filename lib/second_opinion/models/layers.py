"""Layers and losses that Keras lacks, in `keras.ops` alone."""

from typing import Any

from second_opinion.runtime.backend import keras

ops = keras.ops


def compute_norm(vectors: Any) -> Any:
    """Return the Euclidean norm along the last axis, keeping that axis."""
    return ops.sqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-9)


def squash(vectors: Any) -> Any:
    """Keep each vector's direction, and bring its length below 1 (edlfm_si, eq. 3)."""
    norm = compute_norm(vectors)
    return vectors * norm / (1 + ops.square(norm))


class Routing(keras.layers.Layer):
    """Class capsules, fed from the capsules below by dynamic routing (edlfm_si, eq. 1-3)."""

    def __init__(self, capsules: int, dimensions: int, iterations: int, **options: Any) -> None:
        super().__init__(**options)
        self.capsules, self.dimensions, self.iterations = capsules, dimensions, iterations

    def build(self, shape: tuple[int, ...]) -> None:
        """Create the pose matrices."""
        initializer = keras.initializers.RandomNormal(stddev=0.1)
        self.poses = self.add_weight(shape=(*shape[1:], self.capsules, self.dimensions), initializer=initializer)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the output shape."""
        return shape[0], self.capsules, self.dimensions

    def call(self, lower_capsules: Any) -> Any:
        """Map capsules of shape (n, n_below, dimensions_below) to (n, capsules, dimensions)."""
        votes = ops.einsum("bid,idjk->bjik", lower_capsules, self.poses)
        detached_votes = ops.stop_gradient(votes)  # gradients flow through the last iteration only
        agreement = ops.zeros_like(detached_votes[..., 0])
        for _ in range(self.iterations - 1):
            upper_capsules = squash(ops.einsum("bji,bjik->bjk", ops.softmax(agreement, axis=1), detached_votes))
            agreement += ops.einsum("bjik,bjk->bji", detached_votes, upper_capsules)
        return squash(ops.einsum("bji,bjik->bjk", ops.softmax(agreement, axis=1), votes))


def compute_capsule_loss(targets: Any, outputs: Any) -> Any:
    """Return margin loss plus reconstruction error. `outputs` holds each class's length, then each one's error."""
    lengths, errors = ops.split(outputs, 2, axis=1)
    present, absent = ops.square(ops.relu(0.9 - lengths)), ops.square(ops.relu(lengths - 0.1))
    return ops.sum(targets * (present + errors) + 0.5 * (1 - targets) * absent, axis=1)


class SigmoidNormalization(keras.layers.Layer):
    """shmdnn, eq. 13-14: a sigmoid, then a z-score over each image's feature maps."""

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the input shape."""
        return shape

    def call(self, maps: Any) -> Any:
        """Normalize each image's feature maps to mean 0 and variance 1."""
        squashed = ops.sigmoid(maps)
        centred = squashed - ops.mean(squashed, axis=(1, 2, 3), keepdims=True)
        return centred * ops.rsqrt(ops.mean(ops.square(centred), axis=(1, 2, 3), keepdims=True) + 1e-6)


class ColumnEmbedding(keras.layers.Layer):
    """Turn each column's value into a vector of its own, so that later layers can tell columns apart."""

    def __init__(self, dimensions: int, **options: Any) -> None:
        super().__init__(**options)
        self.dimensions = dimensions

    def build(self, shape: tuple[int, ...]) -> None:
        """Create a slope and an offset vector for each column."""
        initializer = keras.initializers.RandomNormal(stddev=1.0)
        self.slopes = self.add_weight(shape=(shape[1], self.dimensions), initializer=initializer)
        self.offsets = self.add_weight(shape=(shape[1], self.dimensions), initializer="zeros")

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the output shape."""
        return *shape, self.dimensions

    def call(self, rows: Any) -> Any:
        """Map rows of shape (n, n_columns) to (n, n_columns, dimensions)."""
        return ops.expand_dims(rows, -1) * self.slopes + self.offsets


class InputStandardization(keras.layers.Layer):
    """Subtract the mean training image, and divide by the standard deviation. `adapt` sets both."""

    def build(self, shape: tuple[int, ...]) -> None:
        """Create the non-trainable mean and standard deviation."""
        self.mean = self.add_weight(shape=shape[1:], initializer="zeros", trainable=False)
        self.std = self.add_weight(shape=(), initializer="ones", trainable=False)

    def adapt(self, images: Any) -> None:
        """Set the mean and standard deviation from the training `images`."""
        self.mean.assign(images.mean(axis=0))
        self.std.assign(max(images.var(axis=0).mean() ** 0.5, 1.0))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the input shape."""
        return shape

    def call(self, images: Any) -> Any:
        """Standardize images with levels from 0 to 255."""
        return (images - self.mean) / self.std
