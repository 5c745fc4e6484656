"""A generated sample, and NumPy layers with random weights, for illustrating a method before any training.

They show each stage's operation and output shape without data, pretrained weights or TensorFlow. The methods
themselves use the layers in `models`.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax

from second_opinion.datasets import COVID
from second_opinion.datasets.generated import generate_phantoms


def generate_chest_image(seed: int = 0) -> np.ndarray:
    """Generate a synthetic chest image with lung opacities, as a uint8 array of shape (64, 64)."""
    pixels = generate_phantoms(np.random.default_rng(seed), (COVID,), 1).pixels
    assert pixels is not None
    return np.asarray(pixels[0])


def squash(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector on the last axis to a length below 1, and keep its direction."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors * length / (1 + length**2))


def max_pool(maps: np.ndarray) -> np.ndarray:
    """Apply 2 × 2 max pooling to an array of shape (height, width, channels)."""
    return np.asarray(sliding_window_view(maps, (2, 2), axis=(0, 1))[::2, ::2].max(axis=(-2, -1)))


class RandomLayers:
    """Layers for one sample, without bias. Each call samples new weights, and appends them to `weights`.

    Examples
    --------
    >>> RandomLayers().convolve(generate_chest_image()[..., None] / 255, filters=8, width=5, stride=2).shape
    (32, 32, 8)
    """

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self.weights: list[np.ndarray] = []

    def _sample_weights(self, fan_in: int, *shape: int) -> np.ndarray:
        self.weights.append(self._rng.normal(size=shape) / np.sqrt(fan_in))
        return self.weights[-1]

    def apply_dense(self, x: np.ndarray, units: int) -> np.ndarray:
        """Apply a linear layer to the last axis, to give shape (..., units)."""
        return np.asarray(x @ self._sample_weights(x.shape[-1], x.shape[-1], units))

    def embed_columns(self, row: np.ndarray, dimensions: int) -> np.ndarray:
        """Multiply each column's value by its embedding vector, to give shape (n_columns, dimensions)."""
        return np.asarray(row[:, None] * self._sample_weights(1, len(row), dimensions))

    def convolve(self, x: np.ndarray, filters: int, width: int, stride: int = 1, padded: bool = True) -> np.ndarray:
        """Convolve a sequence (steps, channels) or an image (height, width, channels). `padded` adds zero padding."""
        axis_count = x.ndim - 1
        if padded:
            x = np.pad(x, [((width - 1) // 2, width // 2)] * axis_count + [(0, 0)])
        windows = sliding_window_view(x, (width,) * axis_count, axis=tuple(range(axis_count)))
        windows = np.moveaxis(windows[(slice(None, None, stride),) * axis_count], axis_count, -1)
        return self.apply_dense(windows.reshape(*windows.shape[:axis_count], -1), filters)

    def apply_gru(self, sequence: np.ndarray, units: int) -> np.ndarray:
        """Apply a gated recurrent unit to a sequence, and return every state, of shape (steps, units)."""
        inputs, recurrent = self.apply_dense(sequence, 3 * units), self._sample_weights(units, units, 3 * units)
        states = [np.zeros(units)]
        for step in inputs:
            input_terms, state_terms = np.split(step, 3), np.split(states[-1] @ recurrent, 3)
            update, reset = expit(input_terms[0] + state_terms[0]), expit(input_terms[1] + state_terms[1])
            states.append(update * states[-1] + (1 - update) * np.tanh(input_terms[2] + reset * state_terms[2]))
        return np.array(states[1:])

    def apply_lstm_step(self, x: np.ndarray, units: int) -> np.ndarray:
        """Return an LSTM's state after its first step. The cell state starts at 0, so the forget gate has no effect."""
        input_gate, _, candidate, output_gate = np.split(self.apply_dense(x, 4 * units), 4)
        return np.asarray(expit(output_gate) * np.tanh(expit(input_gate) * np.tanh(candidate)))

    def route_capsules(self, capsules: np.ndarray, classes: int, dimensions: int, rounds: int) -> np.ndarray:
        """Apply dynamic routing to capsules of shape (n_capsules, length), to give shape (classes, dimensions)."""
        votes = np.einsum("id,idjk->jik", capsules, self._sample_weights(100, *capsules.shape, classes, dimensions))
        agreement = np.zeros(votes.shape[:2])
        for _ in range(rounds):
            class_capsules = squash(np.einsum("ji,jik->jk", softmax(agreement, axis=0), votes))
            agreement += np.einsum("jik,jk->ji", votes, class_capsules)
        return class_capsules
