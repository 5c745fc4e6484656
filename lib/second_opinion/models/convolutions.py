"""Keras's 1-D convolution with "same" padding, as a matrix product, which suits short sequences."""

from typing import Any

from second_opinion.runtime.backend import keras

ops = keras.ops


class WindowConv1D(keras.layers.Conv1D):
    """Each window of the sequence becomes one row of a matrix. XLA's own convolution is slow on a CPU."""

    def call(self, inputs: Any) -> Any:
        """Multiply each window of the padded sequence by the kernel."""
        (width,), length = self.kernel_size, inputs.shape[1]
        padded = ops.pad(inputs, ((0, 0), ((width - 1) // 2, width // 2), (0, 0)))
        windows = ops.concatenate([padded[:, i : i + length] for i in range(width)], axis=-1)
        rows = ops.matmul(ops.reshape(windows, (-1, windows.shape[2])), ops.reshape(self.kernel, (-1, self.filters)))
        return self.activation(ops.reshape(rows, (-1, length, self.filters)) + self.bias)
