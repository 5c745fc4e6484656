"""Detect patients without a named id column: a column, or a substring of an id, whose repeats are one person.

Rows of one person agree on personal features, such as age, sex or voice measurements. Rows of one ward or postcode
do not. Agreement is measured relative to rows with the *adjacent* value, so a column that is only correlated with
others, as age is with an age band, does not pass.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from second_opinion.own.ingestion import patient_ids
from second_opinion.readers.column_kinds import split_name

Substitution = tuple[str, str]  # a pattern and its replacement

MIN_PATIENT_COUNT, MIN_REPEAT_COUNT = 10, 20
MAX_FEATURE_COUNT = 60
_PERSONAL_NAME = re.compile(
    r"\b(age|edad|idade|alter|sex[oe]?|gender|geschlecht|male|female|dob|birth\w*|born|height)\b"
)
_SITE_NAME = re.compile(
    r"\b(ward|unit|bed|room|site|hospital|clinic|cent(re|er)|department|doctor|physician|provider|scanner|batch"
    r"|post ?code|postal|zip|city|town|county|district|region|state|country|municipality)\b"
)
_DELIMITER = r"[ _./:#-]"
_ID_SUBSTITUTIONS = (
    (rf"{_DELIMITER}+[^ _./:#-]*$", ""),  # drop the last token
    (rf"({_DELIMITER}+[^ _./:#-]*){{2}}$", ""),  # drop the last two tokens
    (rf"{_DELIMITER}.*", ""),  # keep the first token
    (rf"^[^ _./:#-]*{_DELIMITER}+", ""),  # drop the first token
    (r"(\d)[a-z]+\d*$", r"\1"),  # drop a visit suffix, as in 17b or P17V2
    (r"^(\d{3,})\d$", r"\1"),
    (r"^(\d{3,})\d\d$", r"\1"),
)


@dataclass
class DetectedPatients:
    """Each sample's patient id, or "", and the `column` of which the ids are the values or substrings."""

    column: str
    is_substring: bool
    ids: pd.Series


def detect_patients(
    candidates: pd.DataFrame,
    identifiers: Collection[str],
    features: pd.DataFrame,
    nominal: Collection[str],
    labels: pd.Series,
) -> DetectedPatients | None:
    """Return the coarsest grouping by a text column of `candidates` whose groups are persons, judged by `features`.

    For the candidates in `identifiers`, substrings are tested too. `nominal` names the unordered features.
    """
    rows = np.random.default_rng(0).permutation(len(candidates))[: max(10_000, len(candidates) // 50)]
    tester = _GroupingTester(features.iloc[rows, :MAX_FEATURE_COUNT], nominal, labels.iloc[rows])
    groupings = []
    for name, text in candidates.items():
        if _SITE_NAME.search(split_name(str(name))) or _is_personal_name(str(name)):
            continue
        for substitution, codes in _list_groupings(text.iloc[rows], use_substrings=name in identifiers):
            if tester.are_persons(codes, str(name), is_identifier=name in identifiers):
                groupings.append((codes.max(), str(name), substitution))
    if not groupings:
        return None
    _, name, substitution = min(groupings, key=lambda grouping: grouping[0])
    ids = patient_ids.normalize_ids(_apply_substitution(candidates[name], substitution))
    return DetectedPatients(name, substitution is not None, ids)


def detect_by_fingerprint(
    features: pd.DataFrame, nominal: Collection[str], labels: pd.Series
) -> DetectedPatients | None:
    """Detect patients without any id, by two columns on which far more rows are equal than nearly equal."""
    rows = np.random.default_rng(0).permutation(len(features))[:10_000]
    sample = features.iloc[rows, :MAX_FEATURE_COUNT]
    ranks = {str(name): pd.factorize(column, sort=True)[0] for name, column in sample[~sample.duplicated()].items()}
    names = [
        name
        for name, codes in ranks.items()
        if MIN_PATIENT_COUNT <= codes.max() <= len(codes) - MIN_REPEAT_COUNT and name not in nominal
    ]
    names.sort(key=lambda name: not _is_personal_name(name))
    for first, second in combinations(names[:8], 2):
        if _have_excess_matches(ranks[first], ranks[second]):
            pair = [first, second]
            codes = features[pair].groupby(pair).ngroup().fillna(-1).to_numpy(int)
            tester = _GroupingTester(sample.drop(columns=pair), nominal, labels.iloc[rows])
            if tester.are_persons(codes[rows], "", is_identifier=True):
                ids = pd.Series(codes).astype(str).where(codes >= 0, "")
                return DetectedPatients(f"{first} and {second}", False, ids)
    return None


def _is_personal_name(name: str) -> bool:
    return bool(_PERSONAL_NAME.search(split_name(name)))


def _have_excess_matches(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare the row pairs that match on both ranks with those that are off by one. By chance they are as common."""
    is_present, stride = (first >= 0) & (second >= 0), second.max() + 2
    keys, counts = np.unique(first[is_present] * stride + second[is_present], return_counts=True)
    is_recoding = len(keys) < 1.25 * min(first.max(), second.max())
    if (counts > 1).sum() < MIN_REPEAT_COUNT or is_recoding:
        return False
    exact_count, count_by_key = counts @ (counts - 1) / 2, pd.Series(counts, keys)
    near_counts = [counts @ count_by_key.reindex(keys + step, fill_value=0).to_numpy() / 2 for step in (1, stride)]
    return bool(exact_count > 5 * max(near_counts))


def _apply_substitution(text: pd.Series, substitution: Substitution | None) -> pd.Series:
    return text.str.lower().str.replace(*substitution, regex=True) if substitution else text


def _list_groupings(text: pd.Series, use_substrings: bool) -> Iterator[tuple[Substitution | None, np.ndarray]]:
    """Yield each distinct grouping with enough groups, as codes in the order of the values. A missing value is -1."""
    group_counts = set()
    for substitution in (None, *_ID_SUBSTITUTIONS) if use_substrings else (None,):
        codes, values = pd.factorize(_apply_substitution(text, substitution))
        if MIN_PATIENT_COUNT <= len(values) <= len(text) - MIN_REPEAT_COUNT and len(values) not in group_counts:
            group_counts.add(len(values))
            ranks = np.lexsort([values.to_numpy(str), values.str.len()]).argsort()
            yield substitution, np.where(values == "", -1, ranks)[codes]


class _GroupingTester:
    """Tests groupings against the features and labels of a sample of rows, which must be in random order."""

    def __init__(self, features: pd.DataFrame, nominal: Collection[str], labels: pd.Series) -> None:
        self.names, self.labels = np.array(list(map(str, features)), str), pd.factorize(labels)[0]
        self.is_ordinal = np.array(
            [name not in nominal and column.nunique() > 10 for name, column in features.items()], bool
        )
        self.ranks = features.rank(pct=True).to_numpy(np.float32)

    def are_persons(self, codes: np.ndarray, column_name: str, is_identifier: bool) -> bool:
        """Compare rows with another row of their own group, of the adjacent group, and of a random group."""
        order = np.flatnonzero(codes >= 0)
        order = order[codes[order].argsort(kind="stable")]
        groups = pd.factorize(codes[order])[0]
        sizes, starts = np.bincount(groups), np.flatnonzero(np.diff(groups, prepend=-1))
        groups_per_class = np.bincount(self.labels[order[starts]], minlength=self.labels.max() + 1)
        if sizes.max() > len(codes) / 5 or groups_per_class.min() < patient_ids.MIN_PATIENTS_PER_CLASS:
            return False
        positions = np.flatnonzero(groups[1:] == groups[:-1])
        if len(self.names) > 3:  # duplicate rows agree on every feature, so they are no evidence
            first, second = self.ranks[order[positions]], self.ranks[order[positions + 1]]
            positions = positions[((first != second) & ~np.isnan(first + second)).any(axis=1)]
        if len(positions) < MIN_REPEAT_COUNT:
            return False
        positions, rng = positions[:: len(positions) // 1_000 + 1], np.random.default_rng(0)
        next_groups, rows = (groups[positions] + 1) % len(sizes), order[positions]
        partners = (
            order[positions + 1],
            order[starts[next_groups] + rng.integers(sizes[next_groups])],
            rng.choice(order, len(positions)),
        )

        within_mismatches, adjacent_mismatches, random_mismatches = (
            int((self.labels[rows] != self.labels[partner_rows]).sum()) for partner_rows in partners
        )
        has_constant_label = random_mismatches >= 5 and within_mismatches <= random_mismatches / 10
        within, adjacent, _ = distances = [self._measure_distances(rows, partner_rows) for partner_rows in partners]
        with np.errstate(invalid="ignore", divide="ignore"):
            within_mean, adjacent_mean, random_mean = (
                np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0) for values in distances
            )
            agreement = 1 - within_mean / adjacent_mean
        is_informative = (
            ((adjacent > 0).sum(axis=0) >= 8)
            & (adjacent_mean >= random_mean / 4)
            & (self.names != column_name)
            & ((~np.isnan(within)).sum(axis=0) >= MIN_REPEAT_COUNT)
        )
        return _is_agreement_sufficient(
            agreement[is_informative],
            np.array(list(map(_is_personal_name, self.names[is_informative])), bool),
            has_constant_label,
            is_unsorted_identifier=is_identifier and adjacent_mismatches >= random_mismatches / 4,
        )

    def _measure_distances(self, rows: np.ndarray, partner_rows: np.ndarray) -> np.ndarray:
        """Return, by pair and feature, the squared rank difference, or 0 or 1 for a feature that is not ordinal."""
        differences = np.abs(self.ranks[rows] - self.ranks[partner_rows])
        return np.where(self.is_ordinal, differences**2, np.ceil(differences))


def _is_agreement_sufficient(
    agreement: np.ndarray, is_personal: np.ndarray, has_constant_label: bool, is_unsorted_identifier: bool
) -> bool:
    """`agreement` is 1 for a feature that is constant within groups, and 0 for one that varies as between groups."""
    constant_count = int((agreement >= 0.9).sum())
    median = np.median(agreement) if len(agreement) >= 3 else 0
    if is_personal.any():
        return agreement[is_personal].max() >= 0.7 and (constant_count + has_constant_label >= 2 or median >= 0.6)
    if has_constant_label:
        return constant_count >= 2 or median >= 0.3 or is_unsorted_identifier
    return median >= 0.6
