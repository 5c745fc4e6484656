"""Detection of augmented copies of an image, from the pixels alone.

`keypoints` and `thumbnails` compute descriptors, `neighbours` proposes candidate pairs from an approximate index,
`overlay` scores two aligned images, `comparison` scores a pair, and `finder` runs the search.
"""

from second_opinion.audit.copies.finder import SIDE, find_copies

__all__ = ["SIDE", "find_copies"]
