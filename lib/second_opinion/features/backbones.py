"""Features from a frozen ImageNet network."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from second_opinion.features.base import ImageStep
from second_opinion.features.frozen_network import FrozenNetwork

STAGE_CHANNELS = {
    "mobilenetv2": (16, 24, 32, 64, 96, 160, 320, 1280),
    "efficientnet_b4": (24, 32, 56, 112, 160, 272, 448, 1792),
    "resnet50": (256, 512, 1024, 2048),
}


class Backbone(ImageStep):
    """The mean and deviation of every channel, after each stage of a frozen network.

    Parameters
    ----------
    name : str, default="mobilenetv2"
        "mobilenetv2", "efficientnet_b4" or "resnet50".
    first_stage, last_stage
        The stages to keep, counted from 0; None means through to the last layer. Changing them
        costs nothing, since all stages are computed once and cached.
    pretrained : bool, default=True
        If False the weights are random and nothing is downloaded. That is for the demo and tests.
    """

    takes_colour = True

    def __init__(
        self,
        name: str = "mobilenetv2",
        first_stage: int = 0,
        last_stage: int | None = None,
        pretrained: bool = True,
    ) -> None:
        self.name = name
        self.first_stage = first_stage
        self.last_stage = last_stage
        self.pretrained = pretrained

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the features of each image.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)

        Returns
        -------
        ndarray of shape (n, n_features)
        """
        if self.name not in STAGE_CHANNELS:
            raise ValueError(f"name must be one of {', '.join(STAGE_CHANNELS)}; got name={self.name!r}.")
        offsets = 2 * np.cumsum([0, *STAGE_CHANNELS[self.name]])
        max_stage = len(offsets) - 2
        last_stage = max_stage if self.last_stage is None else self.last_stage
        if not 0 <= self.first_stage <= last_stage <= max_stage:
            raise ValueError(
                f"{self.name} needs 0 <= first_stage <= last_stage <= {max_stage}; "
                f"got first_stage={self.first_stage} and last_stage={last_stage}."
            )
        features = _BackboneStages(self.name, self.pretrained).transform(X)
        return np.ascontiguousarray(features[:, offsets[self.first_stage] : offsets[last_stage + 1]])


class _BackboneStages(FrozenNetwork):
    def __init__(self, name: str, pretrained: bool) -> None:
        self.name = name
        self.pretrained = pretrained

    def build_model(self, image_shape: tuple[int, ...]) -> Any:
        from second_opinion.features.architectures import apply_backbone, convert_to_rgb
        from second_opinion.runtime.backend import keras

        ops, images = keras.ops, keras.Input(image_shape)
        stages = apply_backbone(self.name, convert_to_rgb(images), self.pretrained, fold_batch_norm=True)
        pooled = [pool(maps, axis=(1, 2)) for maps in stages for pool in (ops.mean, ops.std)]
        return keras.Model(images, ops.concatenate(pooled, axis=1))
