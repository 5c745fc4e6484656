"""Filters, augmentation, texture, pretrained backbones and selection, as scikit-learn steps.

Images travel as arrays of shape (n, height, width), with grey levels from 0 to 255.
"""

from second_opinion.features.augment import Augment
from second_opinion.features.backbones import Backbone
from second_opinion.features.dinov2 import DINOv2
from second_opinion.features.filters import AdaptiveGaussian, EqualizeHistogram, Flatten, MedianFilter, Resize
from second_opinion.features.selection import ACOSelector, EntropySelector
from second_opinion.features.texture import GLCM, Gabor, Moments

__all__ = [
    "GLCM",
    "ACOSelector",
    "AdaptiveGaussian",
    "Augment",
    "Backbone",
    "DINOv2",
    "EntropySelector",
    "EqualizeHistogram",
    "Flatten",
    "Gabor",
    "MedianFilter",
    "Moments",
    "Resize",
]
