"""The four networks that shmdnn compares itself with. Our copy only names them, so the sizes are ours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM

from second_opinion.models.sigmoid_net import SmallImageNetwork


@dataclass(eq=False, repr=False, kw_only=True)
class DNN(SmallImageNetwork):
    """Fully connected ReLU layers on the pixels.

    Parameters
    ----------
    hidden : tuple of int, default=(256, 128)
        Units in each layer.
    """

    hidden: tuple[int, ...] = (256, 128)

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        x = keras.layers.Flatten()(self.standardize_inputs(inputs))
        for units in self.hidden:
            x = keras.layers.Dense(units, activation="relu")(x)
        return keras.layers.Dense(n_classes, activation="softmax")(x), x


@dataclass(eq=False, repr=False, kw_only=True)
class DBN(SmallImageNetwork):
    """A deep belief network: sigmoid layers, each first trained as a restricted Boltzmann machine.

    Parameters
    ----------
    hidden : tuple of int, default=(128, 64)
        Units in each layer.
    rbm_epochs : int, default=5
        Epochs of each layer's training as a restricted Boltzmann machine.
    """

    hidden: tuple[int, ...] = (128, 64)
    rbm_epochs: int = 5

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        x = keras.layers.Flatten()(keras.ops.sigmoid(2 * self.standardize_inputs(inputs)))
        for i, units in enumerate(self.hidden):
            x = keras.layers.Dense(units, activation="sigmoid", name=f"RBM_{i}")(x)
        return keras.layers.Dense(n_classes, activation="softmax")(x), x

    def pretrain(self, model: Any, X: np.ndarray) -> None:
        """Set the weights that depend on the training samples `X`, before training starts."""
        super().pretrain(model, X)
        mean, std = model.get_layer("Centring").get_weights()
        visible = expit(2 * (X - mean) / std).reshape(len(X), -1)
        for i, units in enumerate(self.hidden):
            rbm = BernoulliRBM(units, batch_size=32, n_iter=self.rbm_epochs, random_state=self.random_state or 0)
            visible = rbm.fit_transform(visible)
            model.get_layer(f"RBM_{i}").set_weights([rbm.components_.T, rbm.intercept_hidden_])


@dataclass(eq=False, repr=False, kw_only=True)
class RNN(SmallImageNetwork):
    """A plain recurrent layer that reads the image a row at a time.

    Parameters
    ----------
    units : int, default=64
        The size of the state.
    """

    units: int = 64

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        state = keras.layers.SimpleRNN(self.units, unroll=True)(self.standardize_inputs(inputs))
        return keras.layers.Dense(n_classes, activation="softmax")(state), state


@dataclass(eq=False, repr=False, kw_only=True)
class HybridDNN(SmallImageNetwork):
    """A convolution, whose pooled maps an LSTM reads a row at a time.

    Parameters
    ----------
    filters : int, default=16
        Of the convolution.
    units : int, default=48
        The size of the LSTM's state.
    """

    filters: int = 16
    units: int = 48

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        layers = keras.layers
        x = keras.ops.expand_dims(self.standardize_inputs(inputs), -1)
        x = layers.MaxPooling2D(2)(layers.Conv2D(self.filters, 3, padding="same", activation="relu")(x))
        state = layers.LSTM(self.units, unroll=True)(layers.Reshape((x.shape[1], -1))(x))
        return layers.Dense(n_classes, activation="softmax")(state), state
