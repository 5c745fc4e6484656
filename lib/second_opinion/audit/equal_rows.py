"""Distinguish copied rows from rows that are equal by chance."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats


class EqualRows(NamedTuple):
    """The copied rows of a table."""

    pairs: np.ndarray  # shape (n, 2): the positions of the first occurrence and of the copy
    is_certain: bool  # whether there are at least ten times as many as chance gives
    detectable_fraction: float  # the fraction of rows that are rare enough for a copy to be detected


def find_equal_rows(table: pd.DataFrame) -> EqualRows:
    """Find the rows that are equal more often than chance explains.

    A row is eligible only if its values are jointly rare enough to be unique. Missing values add no information and
    binary columns little, because both are correlated. Columns are not independent, so the chance rate is also
    estimated from near misses: a chance match comes with many rows that differ in one column, and a copy does not.
    """
    codes = [pd.factorize(column.to_numpy())[0].astype(np.int32) + 1 for _, column in table.items()]  # NaN is 0
    salts = np.random.default_rng(0).integers(2**63, size=len(codes), dtype=np.uint64) | np.uint64(1)
    hashes = _hash_rows(codes, salts)
    row_codes = pd.factorize(hashes)[0]
    first_occurrences = np.flatnonzero(np.diff(np.maximum.accumulate(row_codes), prepend=-1))[row_codes]
    is_repeat = first_occurrences != np.arange(len(table))
    if is_repeat.any():
        column_indices = _select_independent_columns(codes, np.flatnonzero(~is_repeat))
        codes, salts = [codes[i] for i in column_indices], salts[column_indices]
        hashes = _hash_rows(codes, salts)
    independent_matches = len(table) * np.exp(-sum(map(_compute_information, codes), np.zeros(len(table))))
    eligible_fraction = float(np.mean(independent_matches < 0.01))
    if (is_repeat & (independent_matches < 0.01)).any():
        expected_matches = np.maximum(
            independent_matches,
            _estimate_matches_from_near_misses(codes, salts, hashes, np.bincount(row_codes)[row_codes]),
        )

        def count_repeats(max_expected_matches: float) -> tuple[np.ndarray, float]:
            is_eligible = independent_matches < max_expected_matches
            return np.flatnonzero(is_repeat & is_eligible), np.minimum(expected_matches[is_eligible] / 2, 1).sum()

        # The stricter threshold finds copies in a table that also has a block of similar rows, such as imputed ones.
        for repeats, chance_count in map(count_repeats, (0.01, 1e-6)):
            if len(repeats) >= 3 * chance_count and stats.poisson.sf(len(repeats) - 1, chance_count) < 1e-3:
                lenient_repeats, lenient_chance_count = count_repeats(0.3)
                # With many copies, the matches among less rare rows are copies too.
                if len(lenient_repeats) >= 10 * lenient_chance_count:
                    repeats, chance_count = lenient_repeats, lenient_chance_count
                is_certain = bool(len(repeats) >= 10 * chance_count)
                return EqualRows(np.c_[first_occurrences[repeats], repeats], is_certain, eligible_fraction)
        eligible_fraction = float(np.mean(expected_matches < 0.01)) if chance_count < 1 else 0.0
    return EqualRows(np.empty((0, 2), int), True, eligible_fraction)


def _hash_rows(codes: list[np.ndarray], salts: np.ndarray) -> np.ndarray:
    """Hash each row as a sum over its columns, so that one column's term can be subtracted."""
    return sum(map(_hash_column, codes, salts), np.zeros(len(codes[0]), np.uint64))


def _hash_column(codes: np.ndarray, salt: np.uint64) -> np.ndarray:
    return np.asarray(pd.util.hash_array(np.arange(codes.max() + 1)) * salt)[codes]


def _compute_information(codes: np.ndarray) -> np.ndarray:
    """Return the self-information of each value, in nats."""
    counts = np.bincount(codes)
    information = -np.log(np.maximum(counts, 1) / max(counts[1:].sum(), 1))
    if len(counts) <= 3:
        information = np.minimum(information, np.log(2))
    information[0] = 0
    return np.asarray(information[codes])


def _select_independent_columns(codes: list[np.ndarray], rows: np.ndarray) -> list[int]:
    """Return the columns that no finer column determines, as age determines an age band."""
    sampled = [pd.factorize(column[rows[:: len(rows) // 3_000 + 1]])[0] for column in codes]
    selected: list[int] = []
    for i in sorted(range(len(codes)), key=lambda i: -sampled[i].max()):
        # A nearly unique column determines every other, so it does not count.
        finer_columns = [sampled[j] for j in selected[:30] if sampled[j].max() < len(sampled[j]) / 3]
        level_count = sampled[i].max() + 1
        if not any(len(pd.unique(finer * level_count + sampled[i])) == finer.max() + 1 for finer in finer_columns):
            selected.append(i)
    return selected


def _estimate_matches_from_near_misses(
    codes: list[np.ndarray], salts: np.ndarray, hashes: np.ndarray, equal_counts: np.ndarray
) -> np.ndarray:
    """Estimate each row's expected chance matches from the rows that differ from it in one column."""
    expected = np.zeros(len(hashes))
    for column, salt in zip(codes, salts, strict=True):
        other_codes = pd.factorize(hashes - _hash_column(column, salt))[0]
        frequency = (np.bincount(column) / len(column))[column]
        odds = np.where(frequency < 0.5, frequency / np.maximum(1 - frequency, 0.5), 1)
        expected = np.maximum(expected, (np.bincount(other_codes)[other_codes] - equal_counts) * odds)
    return expected
