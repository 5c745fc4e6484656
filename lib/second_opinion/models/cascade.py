"""The cascade-forward network of edlfm_si (section 3.4)."""

from dataclasses import dataclass
from typing import Any

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class CascadeForward(Network):
    """One hidden layer, plus a direct link from the input to the output (eq. 11).

    Parameters
    ----------
    hidden : int, default=128
        Units in the hidden layer.
    dropout : float, default=0.2
        The share of the inputs that is dropped in training.
    """

    hidden: int = 128
    dropout: float = 0.2

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        layers = keras.layers
        x = layers.Dropout(self.dropout)(inputs)
        hidden = layers.Dense(self.hidden, activation="relu", name="Hidden_layer")(x)
        indirect = layers.Dense(n_classes, name="Indirect_link")(hidden)
        direct = layers.Dense(n_classes, use_bias=False, kernel_initializer="zeros", name="Direct_link")(x)
        return layers.Softmax(name="Softmax")(direct + indirect), hidden
