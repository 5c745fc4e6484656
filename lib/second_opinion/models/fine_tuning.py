"""A backbone trained end to end, for the `paper` profile."""

from dataclasses import dataclass
from typing import Any, ClassVar

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class FineTuned(Network):
    """An ImageNet network with a new output layer, all of it trained. `transform` gives its pooled features.

    Parameters
    ----------
    name, pretrained
        As for `features.Backbone`.
    dropout : float, default=0.2
        The share of the pooled features that is dropped in training.
    epochs : int, default=12
        As for `Network`.
    batch_size : int, default=16
        As for `Network`.
    learning_rate : float, default=0.0003
        As for `Network`.
    """

    name: str = "mobilenetv2"
    pretrained: bool = True
    dropout: float = 0.2
    epochs: int = 12
    batch_size: int = 16
    learning_rate: float = 3e-4

    takes_images: ClassVar[bool] = True
    takes_colour: ClassVar[bool] = True

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.features.architectures import apply_backbone, convert_to_rgb
        from second_opinion.runtime.backend import keras

        maps = apply_backbone(self.name, convert_to_rgb(inputs), self.pretrained, fold_batch_norm=False)[-1]
        features = keras.layers.GlobalAveragePooling2D()(maps)
        x = keras.layers.Dropout(self.dropout)(features)
        return keras.layers.Dense(n_classes, activation="softmax")(x), features
