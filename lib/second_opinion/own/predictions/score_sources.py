"""Find the columns of a predictions table that may hold scores, and read them on a common scale."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from second_opinion.own.class_order import Order
from second_opinion.own.ingestion.table_sources import TableSource
from second_opinion.own.predictions import names
from second_opinion.readers import cell_text
from second_opinion.readers.cells import reject_cells
from second_opinion.readers.schema import read_number_column

PROBABILITIES, PERCENTAGES = "probabilities", "percentages"
LOGITS, MARGINS, UNSCALED = "logits (converted by a softmax)", "logits or margins", "unscaled scores"
SAMPLED_ROW_COUNT = 500  # the rows from which a column is inferred to be numeric


@dataclass(frozen=True)
class ScoreSource:
    """One column of scores, or one for each class. `named_classes` are the classes that their names state."""

    columns: tuple[str, ...]
    named_classes: Order = ()
    is_proposed: bool = True


def _read_score_column(source: TableSource, text: pd.Series) -> np.ndarray:
    scores = read_number_column(source.table, text, source.path)
    reject_cells(source.path, text[np.isnan(scores)], "but every prediction needs a score")
    return scores


def read_scores(source: TableSource, cells: pd.DataFrame) -> tuple[np.ndarray, str]:
    """Return the values of `cells`, as probabilities where their scale allows, and the name of that scale."""
    scores = np.column_stack([_read_score_column(source, text) for _, text in cells.items()])
    low, high = scores.min(), scores.max()
    has_percent_sign = cells.iloc[:SAMPLED_ROW_COUNT, 0].str.contains("%", regex=False).any()
    if scores.shape[1] > 1:
        is_percentage = np.allclose(scores.sum(axis=1), 100, atol=scores.shape[1])
    else:
        is_percentage = high > 1 and (names.is_percentage_name(cells.columns[0]) or bool(np.mean(scores > 50) > 0.02))
    if low >= 0 and high <= 100 and (has_percent_sign or is_percentage):
        return scores / 100, PERCENTAGES
    if low >= 0 and high <= 1:
        return scores, PROBABILITIES
    if scores.shape[1] > 1:
        return special.softmax(scores, axis=1), LOGITS
    # A regression on 0 and 1 slightly overshoots them, and its threshold is 0.5.
    may_be_regression = low > -1 and high < 2 and 0 < scores.mean() < 1 and not names.is_logit_name(cells.columns[0])
    return scores, MARGINS if low < 0 < high and not may_be_regression else UNSCALED


def _sample_numbers(text: pd.Series) -> pd.Series | None:
    """Return the approximate values of a sample of rows, or None if the column is not numeric."""
    sampled = cell_text.drop_missing(text.iloc[:: len(text) // SAMPLED_ROW_COUNT + 1])
    parsed = pd.to_numeric(sampled.str.replace(",", ".").str.rstrip("% "), errors="coerce")
    return parsed.dropna() if parsed.notna().mean() > 0.5 else None


def _group_by_affix(columns: Sequence[str], tokens: Sequence[str]) -> dict[str, dict[int, str]]:
    """Map each prefix or suffix of a token in the column names to the column for each token index."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        name = names.normalize_name(column)
        for index, token in enumerate(map(names.normalize_name, tokens)):
            if name.endswith(token):
                groups[name.removesuffix(token).strip()][index] = column
            elif name.startswith(f"{token} "):
                groups[name.removeprefix(token).strip()][index] = column
    return groups


def _is_distribution(sampled: pd.DataFrame) -> bool:
    """Return whether rows sum to 1 or to 100, allowing for rounding. One-hot columns do not count."""
    totals, tolerance = sampled.sum(axis=1), 0.01 * sampled.shape[1]
    sums_to_one = any(np.allclose(totals / scale, 1, atol=tolerance) for scale in (1, 100))
    return sums_to_one and not sampled.isin([0, 1]).all(axis=None)


def find_score_sources(cells: pd.DataFrame, class_names: Sequence[str]) -> list[ScoreSource]:
    """List the sets of columns that may be the model's scores. Per-class columns take precedence."""
    sampled = {str(name): parsed for name, text in cells.items() if (parsed := _sample_numbers(text)) is not None}
    class_count, columns = len(class_names), list(sampled)

    def is_distribution(group: Sequence[str]) -> bool:
        return _is_distribution(pd.DataFrame({column: sampled[column] for column in group}).dropna())

    sources: dict[frozenset[str], ScoreSource] = {}
    numberings = [[str(start + index) for index in range(class_count)] for start in (0, 1)]
    for tokens in (class_names, *numberings):
        for affix, group in _group_by_affix(columns, tokens).items():
            if len(set(group.values())) < class_count:
                continue
            members = tuple(group[index] for index in range(class_count))
            is_named = names.is_score_name(affix) or (not affix and not tokens[0].isdigit())
            if (is_complete := is_distribution(members)) or is_named:
                # Further columns of the same kind may be for classes that the labels lack.
                siblings = [name for name in columns if affix and names.normalize_name(name).startswith(f"{affix} ")]
                is_proposed = is_complete or set(siblings) <= set(members)
                named_classes = tuple(range(class_count)) if tokens is class_names else ()
                sources.setdefault(frozenset(members), ScoreSource(members, named_classes, is_proposed))
    if sources:
        return list(sources.values())

    named_class_by_column = {
        column: (index,)
        for affix, group in _group_by_affix(columns, class_names).items()
        for index, column in group.items()
        if names.is_score_name(affix)
    }
    proposed = [name for name in columns if names.is_score_name(name) or name in named_class_by_column]
    share_prefix = len({names.normalize_name(name).partition(" ")[0] for name in proposed}) == 1
    if len(proposed) == class_count and ((class_count > 2 and share_prefix) or is_distribution(proposed)):
        return [ScoreSource(tuple(proposed))]
    fractions = [name for name, parsed in sampled.items() if parsed.between(0, 1).all() and (parsed % 1).any()]
    return [ScoreSource((name,), named_class_by_column.get(name, ()), bool(proposed)) for name in proposed or fractions]
