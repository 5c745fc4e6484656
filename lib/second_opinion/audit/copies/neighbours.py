"""Candidate pairs of images, from a forest of random projection trees.

The vectors are small integers, so their products are exact in float32, and the result does not depend on the order
of summation.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np


def _split_into_leaves(vectors: np.ndarray, rng: np.random.Generator, leaf_size: int) -> Iterator[np.ndarray]:
    """Yield the leaves of one tree. Each node splits its rows along the direction between two random ones."""
    nodes = [np.arange(len(vectors))]
    while nodes:
        rows = nodes.pop()
        if len(rows) <= leaf_size:
            yield rows
            continue
        first, second = vectors[rows[rng.integers(len(rows), size=2)]].astype(np.float32)
        chunks = (rows[start : start + 4096] for start in range(0, len(rows), 4096))  # to bound the memory
        projections = np.concatenate(
            [vectors.take(chunk, axis=0).astype(np.float32) @ (first - second) for chunk in chunks]
        )
        # Whole leaves go to the first half, so that leaves are of one size however many rows there are.
        half = leaf_size * round(len(rows) / leaf_size / 2)
        order = np.argpartition(projections, half)
        nodes += [rows[order[:half]], rows[order[half:]]]


def _search_tree(vectors: np.ndarray, groups: np.ndarray, leaf_size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest row of another group in its leaf, and the squared distance, infinite if none."""
    nearest, distance = np.zeros(len(vectors), np.int32), np.zeros(len(vectors), np.float32)
    for rows in _split_into_leaves(vectors, np.random.default_rng(seed), leaf_size):
        leaf_vectors, group = vectors.take(rows, axis=0).astype(np.float32), groups[rows]
        squares = np.einsum("nd,nd->n", leaf_vectors, leaf_vectors)
        distances = leaf_vectors @ (-2 * leaf_vectors.T)
        distances += squares
        distances[group[:, None] == group] = np.inf
        best = distances.argmin(axis=1)
        nearest[rows], distance[rows] = rows[best], distances[np.arange(len(rows)), best] + squares
    return nearest, distance


def propose_pairs(
    vectors: Sequence[np.ndarray],
    groups: np.ndarray,
    max_candidates: int,
    tree_count: int,
    leaf_size: int = 256,
    map_function: Callable[..., Iterable] = map,
) -> np.ndarray:
    """Return up to `max_candidates` pairs of image positions for each group, the lower position first.

    `vectors` has an int8 array for each image. Each vector votes for the image of its nearest neighbour in another
    group. `map_function` is `map` or a threaded equivalent.
    """
    image_indices = np.repeat(np.arange(len(vectors)), [len(image_vectors) for image_vectors in vectors])
    if not len(image_indices):
        return np.empty((0, 2), int)
    nearest, distance = np.zeros(len(image_indices), np.int32), np.full(len(image_indices), np.inf, np.float32)
    search = partial(_search_tree, np.concatenate(vectors), groups[image_indices].astype(np.int32), leaf_size)
    for rows, distances in map_function(search, range(tree_count)):
        nearest, distance = np.where(distances < distance, rows, nearest), np.minimum(distances, distance)
    pair_codes = (image_indices * len(vectors) + image_indices[nearest])[np.isfinite(distance)]
    pairs, votes = np.unique(pair_codes, return_counts=True)
    voter, candidate = np.divmod(pairs, len(vectors))
    order = np.lexsort((-votes, groups[voter]))
    group = groups[voter[order]]
    winners = order[np.arange(len(order)) - np.searchsorted(group, group) < max_candidates]
    return np.unique(np.sort(np.c_[voter[winners], candidate[winners]], axis=1), axis=0)
