"""The search for copies: exact matches first, then rounds of proposing and comparing candidate pairs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from second_opinion.audit.copies.comparison import PairComparator
from second_opinion.audit.copies.keypoints import detect_keypoints, reduce_descriptors
from second_opinion.audit.copies.neighbours import propose_pairs
from second_opinion.audit.copies.thumbnails import Thumbnails
from second_opinion.runtime import progress

SIDE = 128  # of the images that `find_copies` takes, in pixels

Pair = tuple[int, int]


def _find_first_occurrences(images: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Return, for each image, the position of the first image with the same pixels."""
    first_occurrences: dict[bytes, int] = {}
    digests = (hashlib.sha256(image.tobytes()).digest() for image in images)
    return np.array([first_occurrences.setdefault(digest, i) for i, digest in enumerate(digests)], int)


def _find_components(pairs: Iterable[Pair], count: int) -> np.ndarray:
    i, j = np.array(list(pairs), int).reshape(-1, 2).T
    return sparse.csgraph.connected_components(sparse.coo_array((np.ones(len(i)), (i, j)), (count, count)))[1]


@contextmanager
def _open_thread_pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """Open a thread pool, with the libraries' own threading disabled: on small images it only adds overhead."""
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), ThreadPoolExecutor(jobs) as pool:
            yield pool
    finally:
        cv2.setNumThreads(thread_count)


def _map_in_threads(
    pool: ThreadPoolExecutor, label: str, function: Callable[[Any], Any], items: Sequence, batch_size: int
) -> list:
    """Map a function over batches of items in threads, in order, with a progress bar."""
    results: list = []
    batches = (items[start : start + batch_size] for start in range(0, len(items), batch_size))
    with progress.make_progress_bar(label, len(items)) as bar:
        for batch_results in pool.map(lambda batch: [function(item) for item in batch], batches):
            results += batch_results
            bar.update(len(batch_results))
    return results


def _score_candidate_pairs(
    comparator: PairComparator, pool: ThreadPoolExecutor, max_candidates: int, tree_count: int
) -> dict[Pair, float]:
    """Return the similarity of each compared pair.

    An image with many copies votes only for the few nearest. So each component that has grown votes again, for
    images outside itself, until no component grows.
    """
    descriptor_sets = reduce_descriptors(comparator.keypoints), comparator.thumbnails.project_vectors()
    map_function = partial(_map_in_threads, pool, "indexing images", batch_size=1)
    scores: dict[Pair, float] = {}
    voters = groups = np.arange(len(comparator.images))
    while len(np.unique(groups[voters])) > 1:
        proposed = [
            propose_pairs(
                [descriptors[i] for i in voters], groups[voters], max_candidates, tree_count, map_function=map_function
            )
            for descriptors in descriptor_sets
        ]
        pairs = sorted({(i, j) for i, j in voters[np.concatenate(proposed)].tolist() if (i, j) not in scores})
        scores.update(
            zip(pairs, _map_in_threads(pool, "comparing images", comparator, pairs, batch_size=32), strict=True)
        )
        merged = [i for i, j in pairs if scores[i, j] >= comparator.min_similarity and groups[i] != groups[j]]
        groups = _find_components(
            (pair for pair, score in scores.items() if score >= comparator.min_similarity), len(groups)
        )
        voters = np.flatnonzero(np.isin(groups, groups[merged]))
    return scores


def _select_distinctive_pairs(
    scores: dict[Pair, float], count: int, min_similarity: float, margin: float
) -> dict[Pair, float]:
    """Return the pairs that reach `min_similarity` with a margin over both images' near misses.

    The similarities of thin slices, or of drawings of one figure, form a continuum whose top passes by chance.
    """
    passed = {pair: score for pair, score in scores.items() if score >= min_similarity}
    groups, near_misses = _find_components(passed, count), np.zeros(count)
    for (i, j), score in scores.items():
        if groups[i] != groups[j]:
            near_misses[i], near_misses[j] = max(near_misses[i], score), max(near_misses[j], score)
    return {
        (i, j): score
        for (i, j), score in passed.items()
        if margin * (1 - score) <= 1 - max(near_misses[i], near_misses[j])
    }


def find_copies(
    images: Sequence[np.ndarray] | np.ndarray,
    jobs: int = 1,
    *,
    min_similarity: float = 0.9,
    margin: float = 2.5,
    min_overlap: float = 0.3,
    min_matches: int = 6,
    candidate_similarity: float = 0.6,
    template_fraction: float = 0.25,
    template_tolerance: float = 2.0,
    template_ratio: float = 4.0,
    max_keypoints: int = 120,
    max_candidates: int = 3,
    tree_count: int = 8,
) -> pd.DataFrame:
    """Find the images that are copies of each other.

    A copy may be mirrored, rotated, sheared, translated, zoomed, cropped, rescaled, recompressed and brightened, in any
    combination. Adjacent slices of a scan, and two radiographs of one person, are not copies.

    Parameters
    ----------
    images : sequence of ndarray of uint8, each of shape (SIDE, SIDE)
        Greyscale images, resized to a square.
    jobs : int
        The number of threads. It does not affect the result.
    min_similarity : float
        The minimum `overlay.measure_agreement` of aligned copies; 1 is a perfect match.
    margin : float
        The minimum ratio of `1 - similarity` between an image's best non-copy and its copy.
    min_overlap : float
        The minimum fraction of each image's content that its copy shows.
    min_matches : int
        The minimum number of inlier keypoints of an alignment.
    candidate_similarity : float
        The similarity from which whole images are aligned without keypoints, an alignment is refined, and a
        template is tested for.
    template_fraction : float
        An image that is similar to this fraction of the dataset is taken to be drawn on a template.
    template_tolerance, template_ratio : float
        Copies on a template differ by at most `template_tolerance` grey levels, or else `template_ratio` times less
        than the template's other images do.
    max_keypoints : int
        The maximum number of keypoints for each image.
    max_candidates : int
        The maximum number of candidate pairs that each image proposes.
    tree_count : int
        The number of trees in the index. More trees give a higher recall.

    Returns
    -------
    DataFrame
        Sorted positions `i` < `j`, their `similarity`, and whether their pixels are equal (`exact`).
        The pairs connect all copies of one image, but not every pair of copies is listed.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).integers(256, size=(2, SIDE, SIDE), dtype=np.uint8)
    >>> find_copies([first, second, np.rot90(first)])[["i", "j", "exact"]].to_numpy().tolist()
    [[0, 2, False]]
    """
    if any(image.shape != (SIDE, SIDE) or image.dtype != np.uint8 for image in images):
        raise ValueError(f"images must each have dtype uint8 and shape ({SIDE}, {SIDE})")
    first_occurrences = _find_first_occurrences(images)
    rows = [(i, j, 1.0, True) for j, i in enumerate(first_occurrences) if i != j]
    positions = np.unique(first_occurrences)
    if len(positions) > 1:
        distinct_images = [np.ascontiguousarray(images[i]) for i in positions]
        thresholds = min_similarity, min_overlap, min_matches, candidate_similarity
        template_thresholds = template_fraction, template_tolerance, template_ratio
        detect = partial(detect_keypoints, max_keypoints=max_keypoints)
        with _open_thread_pool(jobs) as pool:
            keypoints = _map_in_threads(pool, "finding keypoints", detect, distinct_images, batch_size=32)
            thumbnails = Thumbnails(distinct_images)
            comparator = PairComparator(distinct_images, keypoints, thumbnails, *thresholds, *template_thresholds)
            scores = _score_candidate_pairs(comparator, pool, max_candidates, tree_count)
        copies = _select_distinctive_pairs(scores, len(distinct_images), min_similarity, margin)
        rows += [(positions[i], positions[j], score, False) for (i, j), score in copies.items()]
    columns = {"i": int, "j": int, "similarity": float, "exact": bool}
    return pd.DataFrame(sorted(rows), columns=list(columns)).astype(columns)
