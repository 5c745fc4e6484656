"""Features from DINOv2, a self-supervised vision transformer (Oquab et al., arXiv:2304.07193)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from second_opinion.features.base import ImageStep
from second_opinion.features.frozen_network import FrozenNetwork
from second_opinion.features.weights import load_checkpoint

BLOCKS = (3, 6, 9, 12)


class DINOv2(ImageStep):
    """The class token, and the mean and deviation of the patch tokens, after blocks of a frozen DINOv2-small.

    Parameters
    ----------
    blocks : tuple of int, default=(3, 6, 9, 12)
        Some of those four. Changing them costs nothing, since all four are computed once and cached.
    pretrained : bool, default=True
        If False the network is narrow and random, and nothing is downloaded. That is for the demo and tests.
    """

    takes_colour = True

    def __init__(self, blocks: tuple[int, ...] = BLOCKS, pretrained: bool = True) -> None:
        self.blocks = blocks
        self.pretrained = pretrained

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the features of each image.

        Parameters
        ----------
        X : array-like of shape (n, height, width) or (n, height, width, 3)
            Pixels past the last multiple of 14 are not seen.

        Returns
        -------
        ndarray of shape (n, n_features)
            There are 1,152 features for each block.
        """
        if not self.blocks or not set(self.blocks) <= set(BLOCKS):
            raise ValueError(f"blocks must be a subset of {BLOCKS}; got blocks={self.blocks}.")
        by_block = np.split(_DINOv2Blocks(self.pretrained).transform(X), len(BLOCKS), axis=1)
        return np.hstack([by_block[BLOCKS.index(block)] for block in self.blocks])


class _DINOv2Blocks(FrozenNetwork):
    def __init__(self, pretrained: bool) -> None:
        self.pretrained = pretrained

    def build_model(self, image_shape: tuple[int, ...]) -> Any:
        from second_opinion.features.transformer import build_pooling_model

        return build_pooling_model(load_checkpoint("dinov2") if self.pretrained else None, image_shape, BLOCKS)
