"""The capsule network of edlfm_si (section 3.2.2)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class CapsNet(Network):
    """Convolution, primary capsules, and one capsule per class. `transform` gives the class capsules.

    Parameters
    ----------
    filters, kernel : int
        Of the first convolution. Both convolutions have stride 2.
    capsule_maps : int, default=4
        Maps of 8-dimensional primary capsules.
    dimensions : int, default=16
        The length of a class capsule's vector.
    routings : int, default=3
        Rounds of dynamic routing.
    reconstruction : float, default=0.0005
        The weight, beside the margin loss, of the decoder's summed squared error.
    """

    filters: int = 32
    kernel: int = 5
    capsule_maps: int = 4
    dimensions: int = 16
    routings: int = 3
    reconstruction: float = 0.0005

    takes_images: ClassVar[bool] = True

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.models.layers import Routing, compute_norm, squash
        from second_opinion.runtime.backend import keras

        layers, ops = keras.layers, keras.ops
        image = ops.expand_dims(inputs / 255, -1)
        x = layers.Conv2D(self.filters, self.kernel, 2, activation="relu", name="Convolution")(2 * image - 1)
        x = layers.Conv2D(8 * self.capsule_maps, 5, 2, name="Capsule_convolution")(x)
        x = squash(layers.Reshape((-1, 8), name="Primary_capsules")(x))
        capsules = Routing(n_classes, self.dimensions, self.routings, name="Class_capsules")(x)

        # The decoder reconstructs the image from each class's capsule; the loss counts only the true class's.
        pixels = layers.Reshape((1, -1))(image)
        x = layers.Dense(64, activation="relu", name="Decoder")(capsules)
        reconstructions = layers.Dense(pixels.shape[-1], activation="sigmoid", name="Reconstruction")(x)
        errors = self.reconstruction * ops.sum(ops.square(reconstructions - pixels), axis=-1)
        lengths = layers.Flatten(name="Lengths")(compute_norm(capsules))
        return ops.concatenate([lengths, errors], axis=1), layers.Flatten()(capsules)

    def loss(self) -> Any:
        """Return the margin and reconstruction loss."""
        from second_opinion.models.layers import compute_capsule_loss

        return compute_capsule_loss
