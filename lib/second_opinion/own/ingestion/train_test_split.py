"""Read a study's own split: the subset (train, validation or test) or the test fold of each sample."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.errors import UserError
from second_opinion.own.role_inference import NONE, Evidence, RoleCandidate, resolve_role
from second_opinion.readers.cell_text import normalize_value, normalize_values
from second_opinion.readers.cells import factorize_column, reject_cells
from second_opinion.readers.column_kinds import split_name
from second_opinion.readers.headers import normalize_header
from second_opinion.stats.percentages import format_percentage

TRAINING_FOLD = -1  # the fold of a sample that is never tested; test folds count from 0
MAX_FOLD_COUNT = 20
SUBSETS = ("train", "validation", "test")
SUBSET_BY_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "tune", "tuning"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "eval", "evaluation"), "test"),
}
MEMORIZED_ACCURACY, MIN_MEMORIZED_LEAD, MEMORIZED_P_VALUE = 0.98, 0.05, 1e-4
_NO_SPLIT = RoleCandidate(NONE, "All rows are pooled", {"split": NONE})
_TRUE_TOKENS, _FALSE_TOKENS = {"1", "true", "yes", "y"}, {"0", "false", "no", "n"}
# Words that may name a subset without identifying it: an internal cohort may be the training set or a test set.
_SUBSET_HINTS = {
    *SUBSET_BY_WORD,
    *("internal", "external", "discovery", "replication", "fit", "seen", "unseen", "out", "oob"),
}
_SUBSET_WORD = "(test|train|training|val|valid|validation|hold ?out)"
_FOLD_NAME = re.compile(r"(cv|k|test|val|validation)? ?fold( id| number)?")
_FLAG_NAME = re.compile(rf"(is|in) {_SUBSET_WORD}( set)?|{_SUBSET_WORD} set")
_GENERIC_SPLIT_NAME = re.compile(rf"{_SUBSET_WORD}|(.* )?(split|partition|subset|set)")


def find_subset_words(name: str) -> set[str]:
    """Return the words of a file, sheet or array name that are keys of `SUBSET_BY_WORD`."""
    return SUBSET_BY_WORD.keys() & re.findall("[a-z]+", name.lower())


def convert_subset_names(subsets: pd.Series) -> np.ndarray | None:
    """Return the fold 0 for test samples and `TRAINING_FOLD` for the others, or None if either group is empty.

    A model is tuned on its validation set, so that counts as training, unless there is no test set.
    """
    is_tested = subsets == ("test" if (subsets == "test").any() else "validation")
    return np.where(is_tested, 0, TRAINING_FOLD) if is_tested.any() and not is_tested.all() else None


def _parse_subsets(uniques: pd.Series) -> pd.Series:
    """Map each value to one of `SUBSETS`, to "" if it is missing, or to NaN."""
    words = normalize_values(uniques).str.replace(
        r"[ _-]?(set|data|split|cohort|group)$|^internal|^x[ _-]|[ _-]", "", regex=True
    )
    return words.map(SUBSET_BY_WORD | {"development": "train", "derivation": "train", "heldout": "test", "": ""})


def _mentions_subset(uniques: pd.Series) -> bool:
    """Return whether a value names a subset, or the values differ in the subset hints among their words."""
    mentions = {frozenset(_SUBSET_HINTS.intersection(split_name(value).split())) for value in uniques}
    return len(mentions) > 1 or bool(_parse_subsets(uniques).isin(SUBSETS).any())


def apply_test_value(cells: pd.DataFrame, split: str, path: Path) -> tuple[pd.DataFrame, str]:
    """Parse a `split` of the form COLUMN=VALUE. Returns `cells` with train and test in that column, and its name."""
    column, has_value, value = split.rpartition("=")
    by_key = {normalize_header(str(name)): str(name) for name in cells}
    if not has_value or normalize_header(split) in by_key or normalize_header(column) not in by_key:
        return cells, split
    name = by_key[normalize_header(column)]
    values = normalize_values(cells[name])
    is_tested = values == normalize_value(value.strip())
    if is_tested.all() or not is_tested.any():
        raise UserError(f"{path}: split must give a value that some rows of {name} have, and not all; got {split!r}.")
    return cells.assign(**{name: values.mask(values != "", "train").mask(is_tested, "test")}), name


def list_fold_columns(cells: pd.DataFrame) -> list[str]:
    """List the columns whose name, or whose values, as in Fold01, indicate cross-validation folds."""
    return [
        str(name)
        for name, text in cells.items()
        if (_FOLD_NAME.fullmatch(split_name(str(name))) or re.fullmatch(r"fold[ _-]?\d+", text.iloc[0].lower()))
        and 2 <= text.nunique() <= MAX_FOLD_COUNT
    ]


def is_resample_column(text: pd.Series) -> bool:
    """Return whether a column's values number resamples, as those of tidymodels' `id` do."""
    return bool(re.fullmatch(r"(fold|repeat|resample|bootstrap)[ _-]?\d+(\.rep\d+)?", text.iloc[0].lower()))


def _propose_subset_column(text: pd.Series, holds_predictions: bool) -> RoleCandidate[str] | None:
    """Return a candidate if a column's name or its first rows indicate training and test subsets."""
    name, words, head = str(text.name), split_name(str(text.name)), text.head(1_000)
    is_flag = bool(_FLAG_NAME.fullmatch(words))
    is_generic = holds_predictions and bool(_GENERIC_SPLIT_NAME.fullmatch(words))
    if head.nunique() > MAX_FOLD_COUNT or not (is_flag or is_generic or _mentions_subset(factorize_column(head)[0])):
        return None
    uniques = factorize_column(text)[0]
    subsets = set(_parse_subsets(uniques).dropna()) - {""}
    if holds_predictions and subsets == {"train"} and len(uniques) == 1:
        raise UserError(f"By the column {name}, every prediction is for a training row. Give those of the test set.")
    candidate = RoleCandidate(name, f"The column {name} holds the split", {"split": name})
    if len(subsets) > 1 and len(uniques) <= MAX_FOLD_COUNT:
        return replace(candidate, evidence=Evidence.CONFIRMED)
    if len(uniques) > 1 and is_flag:
        return replace(candidate, is_proposed=True)
    return _make_test_value_candidate(name) if len(uniques) > 1 and holds_predictions else None


def _make_test_value_candidate(name: str) -> RoleCandidate[str]:
    description = f"The column {name} holds the split, and its value VALUE marks the test rows"
    return RoleCandidate(name, description, {"split": f"{name}=VALUE"})


def _propose_fold_column(text: pd.Series, holds_predictions: bool) -> list[RoleCandidate[str]]:
    """List the candidates for a fold column. -1 marks training rows in `test_fold`, and may mark a holdout set."""
    name = str(text.name)
    if (
        not holds_predictions
        or "test" in split_name(name)
        or not (normalize_values(factorize_column(text)[0]) == "-1").any()
    ):
        return [RoleCandidate(name, f"The column {name} holds the folds", {"split": name}, is_proposed=True)]
    return [
        RoleCandidate(
            name, f"The column {name} holds the folds, and -1 marks rows that are not tested", {"split": name}
        ),
        RoleCandidate(name, f"In the column {name}, -1 marks the test rows", {"split": f"{name}=-1"}),
    ]


def resolve_split_column(cells: pd.DataFrame, path: Path, holds_predictions: bool = False) -> str | None:
    """Find the split column. Subsets take precedence over folds, which may only divide the training set.

    Training rows would inflate the score of predictions, so with `holds_predictions` a possible split is an error.
    """
    candidates = [
        candidate for _, text in cells.items() if (candidate := _propose_subset_column(text, holds_predictions))
    ]
    if not candidates:
        for name in list_fold_columns(cells):
            candidates += _propose_fold_column(cells[name], holds_predictions)
    if not candidates:
        return None

    def is_equivalent(first: str, second: str) -> bool:
        return np.array_equal(read_split_column(cells[first], path), read_split_column(cells[second], path))

    return resolve_role(f"which column of {path} is the split", [*candidates, _NO_SPLIT], is_equivalent).value


def reject_memorized_rows(cells: pd.DataFrame, labels: np.ndarray, is_correct: np.ndarray, path: Path) -> None:
    """Raise `UserError` if the predictions are almost perfect for one value of a column, as for training rows."""
    for name, text in cells.items():
        if text.head(1_000).nunique() > len(SUBSETS) or not 1 < text.nunique() <= len(SUBSETS):
            continue
        for value in text.unique():
            has_value = (text == value).to_numpy()
            inside, outside = is_correct[has_value], is_correct[~has_value]
            is_memorized = inside.mean() >= MEMORIZED_ACCURACY and np.ptp(labels[has_value])
            # With no correct prediction outside, the column only marks the errors.
            if not is_memorized or not 0 < outside.mean() < inside.mean() - MIN_MEMORIZED_LEAD:
                continue
            counts = [[part.sum(), (~part).sum()] for part in (inside, outside)]
            if stats.fisher_exact(counts).pvalue < MEMORIZED_P_VALUE:
                resolve_role(
                    f"whether {path} holds training rows, as its accuracy is {format_percentage(inside.mean())} under "
                    f"one value of the column {name} and {format_percentage(outside.mean())} otherwise",
                    [_make_test_value_candidate(str(name)), _NO_SPLIT],
                )


def read_split_column(text: pd.Series, path: Path) -> np.ndarray:
    """Return each sample's fold, from a column of subset names, booleans or fold numbers with no missing value."""
    uniques, codes = factorize_column(text)
    values, subsets, words = normalize_values(uniques), _parse_subsets(uniques), split_name(str(text.name))
    is_boolean = set(values) <= _TRUE_TOKENS | _FALSE_TOKENS and not _FOLD_NAME.fullmatch(words)
    if subsets.notna().any():
        hint = f'Correct it, or name the value of the test rows, as in --split "{text.name}=VALUE"'
        reject_cells(path, uniques[subsets.isna()], f"which is none of train, validation and test. {hint}")
    elif is_boolean and (match := re.search("train|test|val|hold", words)):
        is_tested = values.isin(_FALSE_TOKENS if match[0] == "train" else _TRUE_TOKENS)
        subsets = is_tested.map({True: "test", False: "train"})
    elif 2 < values.nunique() <= MAX_FOLD_COUNT or (values.nunique() == 2 and "fold" in words):
        # As in scikit-learn's PredefinedSplit, the fold -1 is never tested.
        return np.asarray(pd.factorize(values.mask(values == "-1"), sort=True)[0][codes])
    else:
        raise UserError(
            f"{path}: the column {text.name} does not say which rows are the test set. "
            f'Name their value, as in --split "{text.name}=VALUE", or number from 3 to {MAX_FOLD_COUNT} folds.'
        )
    if (folds := convert_subset_names(subsets)) is None:
        raise UserError(f"{path}: the column {text.name} needs both training rows and test rows.")
    return np.asarray(folds[codes])
