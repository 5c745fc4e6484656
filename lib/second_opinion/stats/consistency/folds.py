"""Search for the folds of a stratified cross-validation whose mean scores are the printed ones."""

import logging
import warnings

import numpy as np

from second_opinion.stats.consistency import two_class
from second_opinion.stats.consistency.matrices import SearchResult, as_matrices, find_example, matches_figures
from second_opinion.stats.consistency.rows import Row

_MLSCORECHECK_NAMES = {
    two_class.ACCURACY: "acc",
    two_class.SENSITIVITY: "sens",
    two_class.SPECIFICITY: "spec",
    two_class.BALANCED: "bacc",
}
_MAX_FOLD_COUNT, _SOLVER_TIMEOUT_SECONDS = 100, 1


def search_folds(row: Row) -> SearchResult:
    """Search the stratified folds of a dataset.

    A short search comes first, since it covers every score and mlscorecheck takes seconds to import. mlscorecheck
    then settles the scores that are linear in the counts.
    """
    if not row.folds or row.matrix or not row.sizes or row.folds > min(*row.sizes, _MAX_FOLD_COUNT):
        return SearchResult()
    sizes = compute_stratified_sizes(row.sizes, row.folds)
    if matrices := find_example(row.figures, sizes):
        return SearchResult(matrices, per_fold=True)
    return SearchResult() if row.is_multiclass else _solve_linear_scores(row, sizes)


def compute_stratified_sizes(sizes: tuple[int, ...], folds: int) -> np.ndarray:
    """Return class sizes of shape (n_folds, n_classes), as scikit-learn's `StratifiedKFold` does."""
    limits = np.cumsum([0, *sizes])
    return np.diff((limits - np.arange(folds)[:, None] + folds - 1) // folds, axis=1)


def _solve_linear_scores(row: Row, sizes: np.ndarray) -> SearchResult:
    ranges = {
        _MLSCORECHECK_NAMES[key]: limits
        for key, limits in two_class.merge_ranges(row.figures).items()
        if key in _MLSCORECHECK_NAMES
    }
    if set(ranges) in (set(), {"sens"}, {"spec"}):  # mlscorecheck needs a score of each class
        return SearchResult()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of its calls to PuLP
        from mlscorecheck.check.binary import check_1_dataset_known_folds_mos

        logging.getLogger("mlscorecheck").setLevel(logging.WARNING)  # it narrates every step by default
        result = check_1_dataset_known_folds_mos(
            dataset={"p": row.sizes[0], "n": row.sizes[1]},
            folding={"folds": [{"p": p, "n": n} for p, n in sizes.tolist()]},
            scores={name: (low + high) / 2 for name, (low, high) in ranges.items()},
            eps=max(1e-7, *((high - low) / 2 for low, high in ranges.values())),  # it fails on one for each score
            numerical_tolerance=1e-9,
            timeout=_SOLVER_TIMEOUT_SECONDS,
            verbosity=0,
        )
    if result["inconsistency"]:
        return SearchResult(remark=f"They are not the means of {row.folds} stratified folds, run once.")
    if result["lp_status"] != "feasible":
        return SearchResult()
    solved_folds = [fold["fold"] for fold in result["lp_configuration"]["evaluations"][0]["folds"]["folds"]]
    counts = [[[f["tp"] or 0, f["p"] - (f["tp"] or 0)], [f["n"] - (f["tn"] or 0), f["tn"] or 0]] for f in solved_folds]
    matrices = as_matrices(np.round(counts))
    if matches_figures(matrices, row.figures):
        return SearchResult(matrices, per_fold=True)
    return SearchResult(
        remark="Its accuracy and class rates fit stratified folds; the other scores could not be settled."
    )
