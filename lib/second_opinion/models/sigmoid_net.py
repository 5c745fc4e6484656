"""The sigmoid-normalised network of shmdnn (Table 2)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class SmallImageNetwork(Network):
    """Base of shmdnn's network and its comparators: small images, SGD with momentum, and the usual defaults.

    Parameters
    ----------
    learning_rate : float, default=0.01
        As for `Network`.
    weight_decay : float, default=0.0001
        As for `Network`.
    """

    learning_rate: float = 0.01
    weight_decay: float = 1e-4

    takes_images: ClassVar[bool] = True
    solver: ClassVar[str] = "sgd"
    allows_padded_batches: ClassVar[bool] = True

    def standardize_inputs(self, inputs: Any) -> Any:
        """Subtract the mean training image, as MATLAB does, which the paper used."""
        from second_opinion.models.layers import InputStandardization

        return InputStandardization(name="Centring")(inputs)

    def pretrain(self, model: Any, X: np.ndarray) -> None:
        """Set the weights that depend on the training samples `X`, before training starts."""
        model.get_layer("Centring").adapt(X)


@dataclass(eq=False, repr=False, kw_only=True)
class SigmoidNet(SmallImageNetwork):
    """Three 5 × 5 convolutions, each followed by a sigmoid and a z-score, with pooling between.

    Parameters
    ----------
    filters : tuple of int, default=(32, 32, 32)
        Per convolution. Our copy of the paper does not give them.
    dropout : float, default=0.4
        The share of the last feature maps that is dropped in training.
    sigmoid : bool, default=True
        If False, a plain ReLU replaces the paper's layer.
    pad_all : bool, default=True
        Whether to pad every convolution, which leaves 4 × 4 maps of a 16 × 16 image. If False only the third is
        padded, which gives the paper's 1 × 1 maps. Its kernel then omits the weights that would only meet padding.
    """

    filters: tuple[int, int, int] = (32, 32, 32)
    dropout: float = 0.4
    sigmoid: bool = True
    pad_all: bool = True

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.models.layers import SigmoidNormalization
        from second_opinion.runtime.backend import keras

        layers = keras.layers
        x = keras.ops.expand_dims(self.standardize_inputs(inputs), -1)
        for number, filters in enumerate(self.filters, start=1):
            is_last = number == len(self.filters)
            padding = "same" if is_last or self.pad_all else "valid"
            kernel_size = [min(5, 2 * side - 1) for side in x.shape[1:3]] if is_last and not self.pad_all else 5
            x = layers.Conv2D(
                filters, kernel_size, padding=padding, kernel_initializer="lecun_normal", name=f"Convolution_{number}"
            )(x)
            x = SigmoidNormalization(name=f"Sigmoid_and_z-score_{number}")(x) if self.sigmoid else layers.ReLU()(x)
            if not is_last:
                x = layers.MaxPooling2D(2, name=f"Max_pooling_{number}")(x)
        features = layers.Flatten()(x)
        x = layers.Dropout(self.dropout)(features)
        x = layers.Dense(n_classes, kernel_initializer="zeros", name="Fully_connected")(x)
        return layers.Softmax(name="Softmax")(x), features
