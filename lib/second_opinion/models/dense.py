"""A multilayer perceptron: the top layer of qsgoa_dl, and a comparator elsewhere."""

from dataclasses import dataclass
from typing import Any

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class MLP(Network):
    """`depth` ReLU layers of `hidden` units. `transform` gives the last of them.

    Parameters
    ----------
    hidden : int, default=128
        Units in each layer.
    depth : int, default=1
        The number of hidden layers.
    dropout : float, default=0.2
        The share of each layer's outputs that is dropped in training.
    """

    hidden: int = 128
    depth: int = 1
    dropout: float = 0.2

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.runtime.backend import keras

        layers, x = keras.layers, inputs
        for i in range(1, self.depth + 1):
            features = layers.Dense(self.hidden, activation="relu", name=f"Hidden_layer_{i}")(x)
            x = layers.Dropout(self.dropout)(features)
        return layers.Dense(n_classes, activation="softmax", name="Softmax")(x), features
